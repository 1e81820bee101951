/*
 * A write leaves no trace at its target, but the message that announces it names the place. So the
 * recorder sums the memory that a received message points to, before the program sees the message,
 * and a few more times soon after. Looks follow their completion on the tape.
 *
 * The program did not ask for any of this. A look reads only resident pages, and looks take at most
 * half of a thread's time. One that is left out goes on the tape without a length.
 */
#pragma once

#include "format/sums.h"
#include "runtime/thread.h"

/* The data is the completion's, or zero. */
void look_behind_message(struct thread *thread, const struct payload *message, uint64_t data);
/* For a write that gave its target a completion, with what that completion says. */
void look_behind_write(struct thread *thread, uint64_t domain, uintptr_t buf, uint64_t len,
		       uint64_t data);

void look_again(struct thread *thread, int64_t now);

extern _Atomic bool data_gives_lengths;

static inline void look_note_write(struct thread *thread, uint64_t len)
{
	thread->looks.last_write = len;
}

/* The processes of a job do alike, so our own messages show what CQ data means. */
static inline void look_note_data(const struct thread *thread, uint64_t data)
{
	if (data > LOOK_PIECE && data == thread->looks.last_write && !data_gives_lengths)
		data_gives_lengths = true;
}
