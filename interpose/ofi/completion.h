/* Records completions, with the checksums of the data that they bring. */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

/* Where entries carry flags, receives and transmits that share a context can be told apart. */
enum side { SIDE_RECEIVE, SIDE_READ, SIDE_OTHER };

static inline bool cq_has_flags(const struct shadow *cq)
{
	return cq->entry_size > sizeof(struct fi_cq_entry);
}

struct cq_entries {
	const void *entries;
	const fi_addr_t *sources;
	size_t count, asked;
};

void record_completions(struct thread *thread, enum call call, struct shadow *cq,
			const struct cq_entries *polled);
void record_error_completion(struct thread *thread, struct shadow *cq,
			     const struct fi_cq_err_entry *entry);
/* After a poll in vain, by a thread that is waiting; see runtime/recheck.h. */
void record_open_sources(struct thread *thread, struct shadow *cq);
