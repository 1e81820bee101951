/*
 * A recording thread and its ring.
 *
 * A wrapper enters, appends records and leaves. A record is reserved, filled and committed; its
 * result may be patched until the next one is reserved. None of that locks, allocates or makes a
 * system call, except when the ring is full.
 */
#pragma once

#include "format/ring.h"
#include "format/sums.h"
#include "runtime/clock.h"
#include "runtime/recorder.h"
#include "runtime/resident.h"

enum {
	MAX_FOLDS = 32,
	MAX_WATCHED = 8,
	MAX_OFFERED = 64,
	MAX_LIBRARIES = 16,
	LOOK_PIECE = 64 * 1024
};

struct registers {
	uintptr_t sp, fp;
};

/* Where the program called from. The registers last as long as the block that names CALLER. */
struct caller {
	uintptr_t address;
	const struct registers *registers;
};

#if defined __x86_64__ || (defined __aarch64__ && !defined __clang__)
#define CALLER_SP __builtin_dwarf_cfa()
#elif defined __aarch64__ /* where clang's __builtin_dwarf_cfa gives the frame pointer */
#if __has_builtin(__builtin_sponentry)
#define CALLER_SP __builtin_sponentry()
#endif
#endif

#ifdef CALLER_SP
#define HAS_CALLER_REGISTERS true
#define CALLER_REGISTERS \
	(&(struct registers){(uintptr_t)CALLER_SP, *(uintptr_t *)__builtin_frame_address(0)})
#else
#define HAS_CALLER_REGISTERS false
#define CALLER_REGISTERS NULL
#endif

#define CALLER ((struct caller){(uintptr_t)__builtin_return_address(0), CALLER_REGISTERS})

struct fold {
	uint64_t key, detail;
	struct record *record;
	uint64_t timed_repeats;
};

struct watched_range {
	uint64_t region, id, addr, len;
	uintptr_t start;
	uint32_t sum, round;
	uint32_t head_sum; /* of its first bytes, if its message had CQ data of zero */
	bool untouched;
	int64_t first_look, due;
};

/* See look.h. */
struct looks {
	uint64_t count;
	struct watched_range watched[MAX_WATCHED];
	unsigned next_slot;
	int64_t debt, paid; /* nanoseconds that looks are ahead of their share, and as of when */
	int64_t tried_bytes;
	uint64_t untouched_streak;
	uint64_t last_write; /* the length of this thread's own */
	struct mappings mappings;
	struct resident_pages resident;
	/* Its own places that its short writes have named, oldest first, and through what. */
	struct offered_place {
		uintptr_t start;
		uint64_t endpoint;
	} offered[MAX_OFFERED];
	unsigned offered_count, unanswered;
};

/* At the last sample. `sampled` and `summing` are ticks. */
struct usage {
	int64_t sampled, ran, kept_waiting, summing;
	unsigned backoff;
};

struct thread {
	struct ring *ring;
	uint32_t used, number;
	bool inside;
	/* As a replay gives them. */
	uint64_t site;
	const uint64_t *labels;
	size_t label_count;

	/* Trailing records of the ring that still count repeats; see fold.h. */
	unsigned fold_count, next_fold, untimed_left, stride;
	int64_t last_poll;
	int64_t next_stack, stack_interval; /* see poll.h */
	struct fold folds[MAX_FOLDS];

	/* See periodic.h. */
	int64_t last_active, last_progress, next_sample;
	struct usage usage;
	bool progressed;

	uint64_t tickets;      /* see follow_up.h */
	int64_t rechecks_paid; /* see recheck.h */
	int64_t next_look;
	struct looks looks;

	struct thread *next;
	struct thread *interrupter; /* records what a signal handler calls from inside a call */
	struct ring *mapped_ring;
	_Atomic bool vacant;
	/* Too large for the program's stack. */
	struct iovec segments[MAX_SEGMENTS];
	unsigned char piece[LOOK_PIECE];
	struct encoder encoder;
	struct ring spare; /* takes the records that follow trouble */
};

/* Code of the traced libraries, whose calls to their own objects are not the program's. */
struct libraries {
	bool embedded; /* one is part of the program, so an address does not tell whose call it is
			*/
	unsigned count;
	uintptr_t lowest, highest; /* of all their code, which spares most callers the search */
	struct {
		uintptr_t start, size;
	} code[MAX_LIBRARIES];
};

extern struct libraries traced_libraries;
extern _Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));
extern _Atomic unsigned thread_count;

static inline bool is_library_code(uintptr_t address)
{
	if (address < traced_libraries.lowest || address >= traced_libraries.highest)
		return false;
	for (unsigned i = 0; i < traced_libraries.count; i++)
		if (address - traced_libraries.code[i].start < traced_libraries.code[i].size)
			return true;
	return false;
}

struct thread *thread_enter_slowly(uintptr_t return_address);

/* NULL means that the call must go straight on, unrecorded. */
static inline struct thread *thread_enter(struct caller caller)
{
	struct thread *thread = this_thread;

	if (is_library_code(caller.address))
		return NULL;
	if (__builtin_expect(!thread || thread->inside ||
				     atomic_load_explicit(&recorder.stopped, memory_order_relaxed),
			     false))
		return thread_enter_slowly(caller.address);
	thread->inside = true;
	return thread;
}

/* NULL means that the call needs thread_enter. */
static inline struct thread *thread_enter_quickly(uintptr_t return_address)
{
	struct thread *thread = this_thread;

	if (__builtin_expect(
		    !thread || thread->inside ||
			    atomic_load_explicit(&recorder.stopped, memory_order_relaxed) ||
			    is_library_code(return_address),
		    false))
		return NULL;
	thread->inside = true;
	return thread;
}

static inline void thread_leave(struct thread *thread)
{
	thread->inside = false;
}

static inline uint64_t thread_next_label(struct thread *thread)
{
	if (__builtin_expect(!thread->label_count, true))
		return 0;
	thread->label_count--;
	return *thread->labels++;
}

void thread_flush(struct thread *thread);
/* For a thread that waits: packs a few of the records before that one, to shorten the flush. */
void thread_pack_slice(struct thread *thread, const struct record *open);

/* May take a while, so read the clock for a record afterwards. */
static inline void *thread_reserve(struct thread *thread, size_t size)
{
	if (__builtin_expect(thread->used + size > sizeof(thread->ring->records), false))
		thread_flush(thread);

	unsigned char *room = thread->ring->records + thread->used;

	/* A provider's next lock would wait for our stores, were their lines not at hand. */
	__builtin_prefetch(room + 256, 1);
	__builtin_prefetch(room + 320, 1);
	return room;
}

static inline void thread_set_used(struct thread *thread, uint32_t used)
{
	thread->used = used;
	/* A reader of the ring sees the record before it sees the new length. */
	atomic_store_explicit(&thread->ring->used, used, memory_order_release);
}

/* Keeps the folds open, for a record that may yet join one. */
static inline void thread_publish(struct thread *thread, const struct record *record)
{
	thread_set_used(thread, thread->used + record->size);
}

static inline void thread_commit(struct thread *thread, const struct record *record)
{
	thread->fold_count = 0;
	thread_publish(thread, record);
}

/* A cleared record with room for this many bytes of strings. */
void *thread_start_record(struct thread *thread, enum call call, size_t extra);

/* For the recorder: these act on every thread. */
uint32_t threads_busy(void);
bool threads_drain(struct encoder *encoder, void *scratch, bool ending);
void threads_remove_rings(void);
void threads_abandon(void);
void threads_note_ending(enum ending how, int status);
void threads_forget(void);
