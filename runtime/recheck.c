#include "runtime/recheck.h"

#include "base/speed.h"
#include "runtime/readable.h"
#include "runtime/signals.h"

#include <sys/param.h>

enum {
	/* The allowance: 8 MB at once, and 200 MB more each second. */
	BYTES_PER_MILLISECOND = 200 * 1000,
	BURST_MILLISECONDS = 40,
	/* However short a source is, it costs as many bytes; and more if it takes a system call. */
	LEAST_CHARGE = 1024,
	KERNEL_CHARGE = 32 * 1024,
	/* The head of a source this long costs little beside its first sum. */
	LONG_SOURCE = 8 * 1024,
	/* The first block of a write may be a single byte. */
	WRITE_HEAD_BLOCKS = 2,
	/* The pauses grow with a wait, so that one of hours does not fill the tape. */
	PAUSES_PER_WAIT = 4,
};

/* When the thread's allowance will have paid for so many bytes more. */
static int64_t paid_at(const struct thread *thread, int64_t now, uint64_t bytes)
{
	int64_t charge = (int64_t)MIN(MAX(bytes, LEAST_CHARGE), UINT32_MAX);

	return MAX(thread->rechecks_paid, now - BURST_MILLISECONDS * tape_clock.millisecond) +
	       charge * tape_clock.millisecond / BYTES_PER_MILLISECOND;
}

static bool spend(struct thread *thread, int64_t now, uint64_t bytes)
{
	if (recorder.options.thorough)
		return true;

	int64_t paid = paid_at(thread, now, bytes);

	if (paid <= now)
		thread->rechecks_paid = paid;
	return paid <= now;
}

HOT_PATH bool recheck_is_wanted(const struct thread *thread, int64_t now, uint64_t len)
{
	return recorder.options.recheck ||
	       (len && (len >= LONG_SOURCE || paid_at(thread, now, len) <= now));
}

uint32_t recheck_head_sum(const struct post_record *post, bool remote)
{
	struct bytes bytes = record_bytes(post, post->blocks);
	const uint32_t *blocks = (const uint32_t *)bytes.data;

	if (bytes.size < WRITE_HEAD_BLOCKS * sizeof(*blocks))
		return 0;
	return remote ? blocks[0] + blocks[1] : blocks[0];
}

static uint64_t head_length(struct placement placement, uint64_t len)
{
	if (!placement.remote)
		return MESSAGE_FIRST_BLOCK;

	uint64_t block = range_block_size(len);

	return WRITE_HEAD_BLOCKS * block - placement.addr % block;
}

/* The blocks of a range add up alike however it is cut. They lie behind the record. */
static uint32_t add_up_blocks(const struct record *record, size_t count)
{
	const uint32_t *blocks = (const uint32_t *)((const char *)record + record->size);
	uint32_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += blocks[i];
	return total;
}

struct second_sum {
	enum source_state state;
	uint32_t sum;
	uint64_t len;
};

static ALWAYS_INLINE struct second_sum sum_again(struct thread *thread, struct record *record,
						 const struct pending *source,
						 const struct payload *whole)
{
	struct placement placement = {source->kind == PENDING_WRITE, source->addr};
	struct payload part = *whole;
	int64_t now = record->time;

	/* A pager may have taken the pages since, and a read would wait for it. */
	if (!sum_known(source->sum) || atomic_load_explicit(&has_pager, memory_order_relaxed))
		return (struct second_sum){.state = NOT_SUMMED_AGAIN};

	bool asks_kernel = !signals_catch_faults(now);
	bool all = spend(thread, now, whole->len + (asks_kernel ? KERNEL_CHARGE : 0));

	if (!all && (asks_kernel || whole->len < LONG_SOURCE))
		return (struct second_sum){.state = NOT_SUMMED_AGAIN};
	if (!all)
		part.len = head_length(placement, whole->len);

	uint32_t sum = payload_readable(&part) ? payload_sum_only(thread, record, &part, placement)
					       : SUM_UNREADABLE;

	if (!sum_known(sum))
		return (struct second_sum){.state = NO_LONGER_READABLE};

	uint32_t found = all || !placement.remote
				 ? sum
				 : add_up_blocks(record, payload_block_count(&part, placement));

	return (struct second_sum){found == (all ? source->sum : source->head_sum) ? STILL_AS_POSTED
										   : NOT_AS_POSTED,
				   sum, part.len};
}

HOT_PATH void recheck_source(struct thread *thread, struct completion_record *record,
			     const struct pending *source, const struct payload *whole)
{
	if (recorder.options.recheck) {
		if (payload_readable(whole))
			record->source_sum = payload_sum_only(
				thread, &record->head, whole,
				(struct placement){source->kind == PENDING_WRITE, source->addr});
		return;
	}

	struct second_sum second = sum_again(thread, &record->head, source, whole);

	if (!sum_known(second.sum))
		return;
	/* A sum does not compress, so it is left out where it says nothing new. */
	record->summed = second.len;
	record->sum = second.state == STILL_AS_POSTED ? SUM_OFF : second.sum;
}

bool recheck_takes_turn(const struct thread *thread, struct pending_table *table)
{
	int64_t now = thread->last_active,
		pause = MAX(QUIET_MILLISECONDS * tape_clock.millisecond,
			    (now - thread->last_progress) / PAUSES_PER_WAIT);

	if (now - atomic_load_explicit(&table->sources_summed, memory_order_relaxed) < pause)
		return false;
	atomic_store_explicit(&table->sources_summed, now, memory_order_relaxed);
	return true;
}

struct source_record *recheck_open_source(struct thread *thread, const struct pending *source)
{
	struct source_record *record = thread_start_record(thread, CALL_SOURCE, BLOCKS_ROOM);

	record->context = source->context;
	record->buf = (uintptr_t)source->segments->iov_base;
	record->state =
		sum_again(thread, &record->head, source,
			  &(struct payload){source->segments, source->segment_count, source->skip,
					    source->len - MIN(source->len, source->skip), NULL})
			.state;
	return record;
}
