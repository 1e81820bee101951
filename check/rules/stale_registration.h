/*
 * An adapter keeps to the pages that a buffer had when it was registered. Once the program has
 * other pages there, the two no longer see the same bytes, and no fault of the provider is needed.
 */
#pragma once

#include "check/rules/rules.h"

/* The registrations that can explain a mismatch. Either may be NULL. */
struct suspects {
	const struct object *source, *destination;
};

struct suspects stale_registrations(const struct model *model, const struct mismatch *mismatch);
/* Adds them to the evidence, and gives the advice. */
void tell_stale_registrations(struct inquiry *inquiry, struct finding *finding,
			      struct suspects suspects);
