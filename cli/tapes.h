/* What the commands that read tapes share. */
#pragma once

#include "check/report.h"
#include "cli/arguments.h"
#include "format/tapeset.h"

/* Opens the arguments that are left, or exits. It names the files that it cannot read. */
void open_tapes(int count, char **arguments, struct tapeset *set);
void open_more_tapes(char *path, struct tapeset *set);
/* For commands without findings: says on standard error what is missing from the tapes. */
void warn_of_gaps(const struct tapeset *set);

enum finding_kind finding_option(const char *name);
/* The first of that kind, or with FINDING_KIND_COUNT the first that is worth keeping, if any. */
struct finding *choose_finding(const struct report *report, enum finding_kind kind);

/* For the commands that replay. */
/* clang-format off */
#define REPLAY_OPTIONS \
	{"provider", required_argument, NULL, 'P'}, {"device", required_argument, NULL, 'd'}, \
	{"port", required_argument, NULL, 'i'}, {"gid-index", required_argument, NULL, 'g'}, \
	{"pace", required_argument, NULL, 'p'}, {"fault", required_argument, NULL, 'f'}, \
	{"finding", required_argument, NULL, 'k'}
/* clang-format on */
struct replay_request;
void take_replay_option(struct replay_request *request, int option);
