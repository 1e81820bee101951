#include "runtime/readable.h"

#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/device_memory.h"
#include "runtime/recorder.h"
#include "runtime/resident.h"
#include "runtime/signals.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	PROBE_BATCH = 64,
	/* malloc maps and unmaps blocks of this size, and one system call costs little beside them.
	 */
	VOLATILE_SIZE = 128 * 1024,
};

_Atomic uintptr_t readable_pages[READABLE_SLOTS];
_Atomic bool has_pager;

/* The compiler's own pair saves three words, and no sanitizer of the program stands in its way. */
#ifdef __x86_64__
#define MARK_WAY_OUT(attempt) __builtin_setjmp((void **)(attempt).way_out)
#define TAKE_WAY_OUT(attempt) __builtin_longjmp((void **)(attempt).way_out, 1)
#else
#define MARK_WAY_OUT(attempt) _setjmp((attempt).way_out)
#define TAKE_WAY_OUT(attempt) _longjmp((attempt).way_out, 1)
#endif

struct attempt {
	struct guarded_read read;
	struct guarded_read *outer;
	void *room;
	jmp_buf way_out;
};

struct probe {
	struct iovec pages[PROBE_BATCH];
	char bytes[PROBE_BATCH];
	size_t count;
};

_Static_assert(sizeof(struct probe) <= ASIDE_ROOM, "a probe fits a borrowed room");

static size_t read_own_memory(struct iovec to, const struct iovec *from, size_t count)
{
	int error = errno;
	ssize_t size = process_vm_readv(recorder.pid, &to, 1, from, count, 0);

	errno = error;
	return size < 0 ? 0 : (size_t)size;
}

size_t memory_copy_safely(void *to, uintptr_t from, size_t size)
{
	return read_own_memory((struct iovec){to, size}, &(struct iovec){(void *)from, size}, 1);
}

void memory_forget(uintptr_t start, size_t size)
{
	size_t pages = MIN(howmany(start % PAGE_SIZE_4K + MIN(size, SIZE_MAX / 2), PAGE_SIZE_4K),
			   READABLE_SLOTS);

	for (uintptr_t page = start >> PAGE_SHIFT_4K; pages--; page++)
		if (readable_pages[page % READABLE_SLOTS])
			atomic_store_explicit(&readable_pages[page % READABLE_SLOTS], 0,
					      memory_order_relaxed);
}

static bool run_probe(struct probe *probe)
{
	size_t count = probe->count;

	probe->count = 0;
	if (count &&
	    read_own_memory((struct iovec){probe->bytes, count}, probe->pages, count) != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		uintptr_t page = (uintptr_t)probe->pages[i].iov_base >> PAGE_SHIFT_4K;

		atomic_store_explicit(&readable_pages[page % READABLE_SLOTS], page + 1,
				      memory_order_relaxed);
	}
	return true;
}

/* The probe is borrowed for the first page that needs it. */
static bool add_to_probe(struct probe **borrowed, uintptr_t page)
{
	if (!*borrowed && (*borrowed = aside_borrow()))
		(*borrowed)->count = 0;

	struct probe *probe = *borrowed;

	if (!probe)
		return false;
	probe->pages[probe->count++] = (struct iovec){(void *)(page << PAGE_SHIFT_4K), 1};
	return probe->count < PROBE_BATCH || run_probe(probe);
}

static bool range_readable(struct probe **probe, struct iovec range)
{
	uintptr_t start = (uintptr_t)range.iov_base;
	uintptr_t first = start >> PAGE_SHIFT_4K,
		  last = (start + range.iov_len - 1) >> PAGE_SHIFT_4K;
	bool ask_again = range.iov_len >= VOLATILE_SIZE, is_ordinary = false;

	if (start + range.iov_len < start)
		return false;
	for (uintptr_t page = first; page <= last; page++) {
		if (page_known_readable(page) && !(ask_again && (page == first || page == last)))
			continue;
		/* A probe would move managed memory to the host. */
		if (!is_ordinary && may_be_device_memory(start, range.iov_len)) {
			memory_forget(start, range.iov_len);
			return false;
		}
		is_ordinary = true;
		if (!add_to_probe(probe, page))
			return false;
	}
	return true;
}

SIDE_PATH bool payload_readable_slowly(const struct payload *payload)
{
	struct payload rest = *payload;
	struct probe *probe = NULL;
	bool readable = true;

	for (struct iovec piece; readable && (piece = payload_take(&rest, SIZE_MAX)).iov_len;)
		readable = range_readable(&probe, piece);
	readable = readable && (!probe || run_probe(probe));
	aside_give_back(probe);
	return readable;
}

static bool was_read_before(uintptr_t start, size_t len)
{
	bool known = !atomic_load_explicit(&has_pager, memory_order_relaxed);

	for (uintptr_t at = start & -PAGE_SIZE_4K; known && at < start + len; at += PAGE_SIZE_4K)
		known = page_known_readable(at >> PAGE_SHIFT_4K);
	return known;
}

SIDE_PATH void payload_cut_slowly(struct payload *payload)
{
	struct payload rest = *payload;

	payload->len = 0;
	for (struct iovec piece; (piece = payload_take(&rest, SIZE_MAX)).iov_len;) {
		uintptr_t start = (uintptr_t)piece.iov_base;
		size_t len = piece.iov_len < VOLATILE_SIZE && was_read_before(start, piece.iov_len)
				     ? piece.iov_len
				     : resident_in_cache(start, piece.iov_len);

		payload->len += len;
		if (len < piece.iov_len)
			break;
	}
}

static SIDE_PATH _Noreturn void abandon(void)
{
	struct attempt *attempt = (struct attempt *)signal_state.read;

	signal_state.read = attempt->outer;
	for (size_t i = 0; i < attempt->read.count; i++)
		memory_forget((uintptr_t)attempt->read.segments[i].iov_base,
			      attempt->read.segments[i].iov_len);
	TAKE_WAY_OUT(*attempt);
}

static inline void begin(struct attempt *attempt, const struct iovec *segments, size_t count)
{
	attempt->read = (struct guarded_read){segments, count, abandon};
	attempt->outer = signal_state.read;
	atomic_signal_fence(memory_order_seq_cst);
	signal_state.read = &attempt->read;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void end(const struct attempt *attempt)
{
	atomic_signal_fence(memory_order_seq_cst);
	signal_state.read = attempt->outer;
}

static const void *fetch(const void *from, size_t size)
{
	void *room = ((struct attempt *)signal_state.read)->room;

	if (memory_copy_safely(room, (uintptr_t)from, size) != size)
		abandon();
	return room;
}

SIDE_PATH bool memory_read(void *room, int64_t now, const struct payload *payload,
			   void (*use)(const struct payload *payload, void *argument),
			   void *argument)
{
	struct attempt attempt;

	attempt.room = room;
	if (MARK_WAY_OUT(attempt))
		return false;
	begin(&attempt, payload->segments, payload->count);
	if (__builtin_expect(signals_catch_faults(now), true))
		use(payload, argument);
	else
		use(&(struct payload){payload->segments, payload->count, payload->skip,
				      payload->len, fetch},
		    argument);
	end(&attempt);
	return true;
}

SIDE_PATH HOT_PATH uint32_t memory_sum(const void *data, size_t size)
{
	struct iovec segment = {(void *)data, size};
	struct attempt attempt;

	if (MARK_WAY_OUT(attempt))
		return SUM_UNREADABLE;
	begin(&attempt, &segment, 1);

	uint32_t sum = sum_bytes(segment.iov_base, segment.iov_len);

	end(&attempt);
	return sum;
}
