/* A failure is its kind, its cause, and the calls that it is about, by their roles. */
#pragma once

#include "check/report.h"

/* In whichever process and round. */
bool is_same_failure(const struct finding *a, const struct finding *b);
/* The most severe finding of the same failure, or NULL. */
struct finding *report_find_same(const struct report *report, const struct finding *finding);
/*
 * For tapes that were cut from those of the finding: the same failure, as severe, with no other
 * blame, and with the posts that its evidence names. Or NULL.
 */
struct finding *report_find_like(const struct report *report, const struct finding *finding);
/* An error, or a warning of wrong data that a replay can turn into one. */
bool is_to_be_reproduced(const struct finding *recorded);
bool ends_have_traded_places(const struct report *recorded, const struct report *replayed);
/* It is the provider's, or will be if it comes back with a replay's own buffers. */
bool may_convict_provider(const struct finding *finding);
/*
 * Gives the findings of a replay the blame and the weight of the recording, unless the replay
 * itself is new evidence. One under an injected fault is none.
 */
void report_carry_blame(struct report *replayed, const struct report *recorded, bool injected);
