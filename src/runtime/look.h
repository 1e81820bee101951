/*
 * A write leaves no trace at its target, but the message that announces it names the place. So the
 * recorder sums the memory that a received message points to, before the program sees the message,
 * and a few more times soon after. Looks follow their completion on the tape.
 */
#pragma once

#include "format/sums.h"
#include "runtime/thread.h"

/* The data is the completion's, or zero; it is taken as the length where that fits. */
void look_behind_message(struct thread *thread, const struct payload *message, uint64_t data);
/* For a write that gave its target a completion, with what that completion says. */
void look_behind_write(struct thread *thread, uint64_t domain, uintptr_t buf, uint64_t len,
		       uint64_t data);

void look_again(struct thread *thread, int64_t now);
