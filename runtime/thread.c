#include "runtime/thread.h"

#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/module.h"
#include "runtime/periodic.h"
#include "runtime/progress.h"
#include "runtime/readable.h"
#include "runtime/rotation.h"
#include "runtime/space.h"
#include "runtime/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* A few dozen nanoseconds of work, by which the next poll is late. */
enum { SLICE_SIZE = 768 };

_Thread_local struct thread *this_thread;
_Atomic unsigned thread_count;
struct libraries traced_libraries;

static struct thread *_Atomic threads;
static pthread_key_t exit_key;
static pthread_once_t exit_key_made = PTHREAD_ONCE_INIT;

/* NULL for beside the tape, unless `fabtape record` keeps a folder for rings. */
static const char *ring_folder(void)
{
	const char *folder = recorder.options.ring_folder;

	return *folder && !access(folder, W_OK) ? folder : NULL;
}

static void ring_path(char path[PATH_MAX], uint32_t thread)
{
	const char *folder = ring_folder();

	if (folder)
		snprintf(path, PATH_MAX, "%s%s.%u" RING_SUFFIX, folder, strrchr(recorder.stem, '/'),
			 thread);
	else
		snprintf(path, PATH_MAX, "%s.%u" RING_SUFFIX, recorder.stem, thread);
}

/* Blocks are allocated now, because a store to a hole in a full file system raises SIGBUS. */
static struct ring *map_ring(int file)
{
	if (!system_allows_file_size(sizeof(struct ring)))
		return NULL;
	errno = posix_fallocate(file, 0, sizeof(struct ring));
	if (errno) {
		space_note_failure();
		return NULL;
	}

	void *ring = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (ring == MAP_FAILED)
		return NULL;
	/* The mapping keeps the lock, which tells readers that this process lives. */
	flock(file, LOCK_EX);
	madvise(ring, sizeof(struct ring), MADV_DONTFORK);
	return ring;
}

static struct ring *create_ring(uint32_t thread)
{
	char path[PATH_MAX];

	if (!space_for_ring(ring_folder(), thread))
		return NULL;
	ring_path(path, thread);

	int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (file < 0)
		return NULL;

	struct ring *ring = map_ring(file);
	int error = errno;

	close(file);
	if (!ring) {
		unlink(path);
		errno = error;
		return NULL;
	}
	ring->identity = recorder.identity;

	ring->thread = thread;
	memcpy(ring->magic, RING_MAGIC, sizeof(ring->magic));
	return ring;
}

/* Every ring starts with a pause, which also gives a time to a first poll that never returns. */
static void start_chunk(struct thread *thread, int64_t start, int64_t progressed)
{
	packer_start(&thread->encoder.packer);

	struct notice_record *pause = record_start(thread->ring->records, CALL_PAUSE, start);

	pause->head.span = clock_ticks() - start;
	pause->progressed = (uint64_t)progressed;
	thread_commit(thread, &pause->head);
}

static struct thread *create_thread(void)
{
	struct thread *thread = system_allocate(sizeof(*thread));

	if (!thread) {
		errno = ENOMEM;
		recorder_give_up("cannot start recording a thread");
		return NULL;
	}
	if (recorder_start(&thread->encoder, &thread->spare))
		thread->ring = thread->mapped_ring = create_ring(++thread_count);
	if (!thread->ring) {
		recorder_give_up(*recorder.options.ring_folder
					 ? "cannot create a ring on the node and beside the tape"
					 : "cannot create a ring beside the tape");
		system_free(thread, sizeof(*thread));
		return NULL;
	}
	thread->number = thread->ring->thread;
	start_chunk(thread, clock_ticks(), 0);
	thread->next_look = INT64_MAX;
	thread->next = threads;
	while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
		;
	return thread;
}

/* The next new thread goes on in the same ring, so short threads cost no files. */
static void vacate(void *value)
{
	struct thread *thread = value;

	if (thread != this_thread)
		return;
	this_thread = NULL;
	thread->inside = false;
	thread->fold_count = 0;
	thread->ring->inside = 0;
	thread->vacant = true;
}

static void make_exit_key(void)
{
	pthread_key_create(&exit_key, vacate);
}

static struct thread *find_thread(void)
{
	PRESERVE_CALLER_STATE;
	struct thread *thread = threads;

	while (thread && !atomic_exchange(&thread->vacant, false))
		thread = thread->next;
	thread = thread ? thread : create_thread();
	if (thread)
		periodic_start(thread);
	return thread;
}

static void find_interrupter(void *thread)
{
	((struct thread *)thread)->interrupter = find_thread();
}

static struct thread *interrupt(struct thread *thread)
{
	while (thread && thread->inside) {
		if (!thread->interrupter)
			aside_run(find_interrupter, thread);
		thread = thread->interrupter;
	}
	if (thread)
		thread->inside = true;
	return thread;
}

static void adopt_thread(void *adopted)
{
	struct thread *thread = find_thread();

	if (thread) {
		pthread_once(&exit_key_made, make_exit_key);
		pthread_setspecific(exit_key, thread);
		thread->inside = true;
	}
	this_thread = *(struct thread **)adopted = thread;
}

SIDE_PATH struct thread *thread_enter_slowly(uintptr_t return_address)
{
	struct thread *adopted;

	if (recorder.stopped)
		return NULL;
	if (!this_thread) {
		aside_run(adopt_thread, &adopted);
		return adopted;
	}
	/* A library's tail call returns to our wrapper. Anything else interrupted a call. */
	return module_is_ours(return_address) || traced_libraries.embedded ? NULL
									   : interrupt(this_thread);
}

/* Records hold fields that the program left unset. Valgrind trusts what the kernel has written. */
static void define_records(struct ring *ring)
{
	if (recorder.under_valgrind)
		memory_copy_safely(ring->records, (uintptr_t)ring->records, ring->used);
}

static void flush(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct thread *thread = argument;
	struct ring *ring = thread->ring;
	int64_t start = clock_ticks();

	define_records(ring);

	struct bytes records = {ring->records, thread->used};
	int64_t progressed = recorder.options.watcher ? last_progress(records) : 0;

	if (recorder.stopped) {
		thread->ring = &thread->spare;
	} else if (!rotation_append(&thread->encoder, ring->thread, ring->sequence, records)) {
		recorder_give_up("cannot write to the tape");
		thread->ring = &thread->spare;
	}
	/* In this order, no moment shows the old records under the new sequence. */
	thread_set_used(thread, 0);
	thread->ring->sequence++;
	start_chunk(thread, start, progressed);
}

SIDE_PATH void thread_flush(struct thread *thread)
{
	aside_run(flush, thread);
}

void thread_pack_slice(struct thread *thread, const struct record *open)
{
	struct packer *packer = &thread->encoder.packer;
	size_t final = (size_t)((const unsigned char *)open - thread->ring->records);

	if (packer->taken < final && !recorder.under_valgrind)
		packer_take(packer, &recorder.layout,
			    (struct bytes){thread->ring->records, sizeof(thread->ring->records)},
			    MIN(final, packer->taken + SLICE_SIZE));
}

SIDE_PATH void *thread_start_record(struct thread *thread, enum call call, size_t extra)
{
	void *room = thread_reserve(thread, (size_t)call_shape(call)->words * 8 + extra);

	return record_start(room, call, clock_ticks());
}

uint32_t threads_busy(void)
{
	uint32_t busy = 0;

	for (struct thread *thread = threads; thread; thread = thread->next)
		busy |= thread->mapped_ring->busy;
	return busy;
}

bool threads_drain(struct encoder *encoder, void *scratch, bool ending)
{
	for (struct thread *thread = threads; thread; thread = thread->next) {
		define_records(thread->mapped_ring);
		if (!recorder_append(ring_encode(thread->mapped_ring, ending, encoder,
						 &recorder.layout, scratch)))
			return false;
	}
	return true;
}

void threads_remove_rings(void)
{
	char path[PATH_MAX];

	for (struct thread *thread = threads; thread; thread = thread->next) {
		if (thread->mapped_ring->flags & RING_ABANDONED && !recorder.trouble_is_on_tape)
			continue; /* it may hold the only sign of the trouble */
		ring_path(path, thread->mapped_ring->thread);
		unlink(path);
	}
}

void threads_note_ending(enum ending how, int status)
{
	for (struct thread *thread = threads; thread; thread = thread->next)
		thread->mapped_ring->ending = ring_ending(how, status);
}

void threads_abandon(void)
{
	for (struct thread *thread = threads; thread; thread = thread->next)
		thread->mapped_ring->flags |= RING_ABANDONED;
}

void threads_forget(void)
{
	struct thread *thread = this_thread;

	/* A fork from inside a call returns to a wrapper that still writes to the ring. */
	if (thread && thread->inside)
		(void)mmap(thread->mapped_ring, sizeof(struct ring), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	this_thread = NULL;
	threads = NULL;
	thread_count = 0;
}
