/*
 * Some misuse corrupts the provider's own state, after which anything can fail. No operation links
 * it to the errors that follow, so that is settled here, once all rules have spoken.
 */
#pragma once

#include "check/report.h"

/* Such a finding becomes an error and leads, and its consequences no longer blame the provider. */
void consequences_settle(struct report *report, const struct model *model);
/* By `run` of a process: whether it ended badly, and shows no cause. The caller frees them. */
bool *runs_needing_guesses(const struct report *report, const struct model *model);
