/* All rules, each with an inquiry of its own, following one model. */
#pragma once

#include "check/rules/rules.h"

struct panel {
	struct report *report;
	const struct tapeset *set, *recording;

	struct inquiry inquiries[FINDING_KIND_COUNT];
};

/*
 * A rule hears of each event after the rules whose kinds explain its own. Nothing else about their
 * order matters, and a seed other than zero shuffles it.
 */
void panel_start(struct panel *panel, struct model *model, uint64_t seed);
/* Begins the summaries with the user's call, where a finding is about one of a runtime. */
void panel_name_users_calls(struct panel *panel, const struct model *model);
void panel_free(struct panel *panel);
