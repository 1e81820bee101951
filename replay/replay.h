/* Replays a recording, has the same checker judge the new tapes, and compares the two. */
#pragma once

#include "check/report.h"
#include "replay/cluster/tasks.h"
#include "replay/platform.h"

/* In order of weight: of several rounds, the weightiest is reported. */
enum replay_verdict { REPLAY_CLEAN, REPLAY_DIVERGED, REPLAY_DIFFERENT, REPLAY_REPRODUCED };

struct replay_request {
	const char *shim, *output;
	struct meeting meeting;
	struct round_options options;
	uint64_t rounds;
	enum finding_kind finding; /* FINDING_KIND_COUNT: any error of the recording */
};

struct replay_result {
	enum replay_verdict verdict;
	struct report recorded, replayed;
	struct platform recorded_on, replayed_on;
	struct round_result round;
	struct phrase settings; /* the tuning variables that were taken from the tapes */
	struct phrase left_out; /* the names of those that were not */
	uint64_t rounds, reproductions;
};

struct replay {
	const struct replay_request *request;
	struct leader leader;
	char scratch[256];
};

/*
 * For task 0. The other tasks are kept until replay_end, so the launcher lets it report first. An
 * interrupt stops the workers, and ends the command only there.
 */
void replay_lead(struct replay *replay, const struct replay_request *request, struct tapeset *set,
		 struct replay_result *result);
void replay_end(struct replay *replay, struct replay_result *result);
bool replay_follow(const struct replay_request *request, struct phrase *error);

const char *replay_verdict_name(enum replay_verdict verdict);
