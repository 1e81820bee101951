/*
 * record --readback. A write is read back once it is known to be over, and before the program can
 * know that and tell its target: at its completion, or else in its post, which waits for its
 * counter. A read is made again in its post. reader.h says how the program is kept out of it.
 */
#pragma once

#include "interpose/ofi/completion.h"
#include "runtime/follow_up.h"

void readback_adopt(struct shadow *domain, const struct fi_info *info);
void readback_note_enabled(struct shadow *endpoint);
/* Before any object is closed. */
void readback_forget(struct shadow *closing);

/* Our reads must move no counter of a target. These tell whether they might. */
void readback_note_counter(uint64_t bound_for);
void readback_note_wish_to_count(void);

/* For any post, with the flags in force. */
void readback_before_post(const struct shadow *endpoint, const struct post *post, uint64_t flags);
/* For a read or a write that was accepted. The sum is that of a write's source. */
void readback_after_post(struct thread *thread, const struct shadow *endpoint,
			 const struct post *post, struct remote_range range, uint32_t sum);
void readback_after_entries(struct thread *thread, const struct shadow *cq,
			    const struct cq_entries *polled);
void readback_after_error(const struct shadow *cq, const void *context);
