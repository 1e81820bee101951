/*
 * Acts out the faults of FABTAPE_FAULT. This sits between the recorder and the provider, so the
 * tape shows what the program did and saw, and no mark of the fault.
 */
#pragma once

#include "interpose/faults.h"
#include "interpose/ofi/cq.h"

uint64_t misbehave_weaken(uint64_t flags);

struct withheld {
	struct fi_tx_attr *attr;
	uint64_t flags;
};

/* Clears the flags that the provider must not see, for the length of one call. */
struct withheld misbehave_withhold(struct fi_tx_attr *attr);
void misbehave_give_back(struct withheld withheld);

ssize_t misbehave_post(struct shadow *endpoint, const struct post *post);
ssize_t misbehave_read(struct shadow *cq, struct reading reading);
void misbehave_translate_error(struct fi_cq_err_entry *entry);
/* Lets go of what is due in the object's domain. */
void misbehave_progress(const struct shadow *object);
void misbehave_forget(const struct shadow *closed);
