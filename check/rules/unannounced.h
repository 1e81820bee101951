/* The part of data-mismatch for bytes that the target may have stored, and what both parts say. */
#pragma once

#include "check/rules/rules.h"

void report_unannounced(struct inquiry *inquiry, const struct mismatch *mismatch);

const char *nature_adjective(enum nature nature);
void tell_what_stands_there(struct inquiry *inquiry, struct finding *finding,
			    const struct mismatch *mismatch);
struct phrase advice_to_report(const struct operation *operation);
/* A --fault that does the same, or nothing. */
struct phrase imitation_of(const struct mismatch *mismatch);
