/*
 * A write leaves no trace at its target, but the message that announces it names the place. So the
 * recorder sums the memory that a received message points to, before the program sees the message,
 * and a few more times soon after. Looks follow their completion on the tape.
 *
 * A write with data names no place, but its target may have asked for it with a short write that
 * did. Then the look goes there.
 *
 * The program did not ask for any of this. A look reads only resident pages, and looks take at most
 * half of a thread's time. One that is left out goes on the tape without a length. Later looks wait
 * for a poll in vain, or for the thread's next sample.
 */
#pragma once

#include "format/sums.h"
#include "runtime/regions.h"
#include "runtime/thread.h"

static inline bool look_is_wanted(void)
{
	return atomic_load_explicit(&writable_region_count, memory_order_relaxed) &&
	       recorder.options.payload != PAYLOAD_NONE;
}

/* Of a message's completion: its time, and its CQ data or zero. */
struct announcing {
	int64_t time;
	uint64_t data;
	bool has_data;
};

void look_behind_message(struct thread *thread, const struct payload *message,
			 struct announcing completion);
void look_behind_short_message(struct thread *thread, struct iovec message,
			       struct announcing completion);
/* What the completion of a peer's write says. Whatever it does not is zero. */
struct written_entry {
	uint64_t domain, endpoint;
	uintptr_t buf;
	uint64_t len, data;
};

void look_behind_write(struct thread *thread, struct written_entry entry);
void look_note_short_write(struct thread *thread, uint64_t endpoint, const struct payload *source);

void look_again(struct thread *thread, int64_t now);

extern _Atomic bool data_gives_lengths;

/* The source is NULL if it cannot be read. */
static inline void look_note_write(struct thread *thread, uint64_t endpoint, uint64_t len,
				   const struct payload *source)
{
	enum { LONGEST_OFFER = 512, MOST_UNANSWERED = 1024 };

	thread->looks.last_write = len;
	if (source && len >= sizeof(uintptr_t) && len <= LONGEST_OFFER &&
	    thread->looks.unanswered < MOST_UNANSWERED)
		look_note_short_write(thread, endpoint, source);
}

/* The processes of a job do alike, so our own messages show what CQ data means. */
static inline void look_note_data(const struct thread *thread, uint64_t data)
{
	if (data > LOOK_PIECE && data == thread->looks.last_write && !data_gives_lengths)
		data_gives_lengths = true;
}
