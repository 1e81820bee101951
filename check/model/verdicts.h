/* What a pair of a send and an arrival says about the payload and the completion. */
#pragma once

#include "check/model/model.h"

enum difference { DIFFERS_IN_LENGTH = 1, DIFFERS_IN_TAG = 2, DIFFERS_IN_DATA = 4 };

unsigned envelope_differences(const struct arrival *arrival, const struct operation *send);

/* For a pair in which nothing is known to differ. */
void verdict_on_agreement(struct arrival *arrival);
/* For a pair that was doubted until the horizon. */
void verdict_on_doubt(struct model *model, struct arrival *arrival);
/* Takes the exact place, and whose bytes stand there, from a replay's inspection. */
void mismatch_refine(const struct model *model, struct mismatch *mismatch,
		     const struct inspection_record *inspection);
