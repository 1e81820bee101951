/* A command gets its own arguments, with its name first, and returns the exit status. */
#pragma once

#include "check/report.h"
#include "format/tapeset.h"

#include <getopt.h>

struct command {
	const char *name, *summary;
	const char *help;
	int (*run)(int count, char **arguments);
};

extern const struct command record_command, check_command, replay_command, dump_command,
	stat_command, diff_command, bundle_command, shrink_command, repro_command, view_command,
	export_command;

/* For every command that reads tapes. next_option takes it, and open_tapes obeys it. */
enum { OPTION_RUN = 256 };
#define RUN_OPTION \
	{ \
		"run", required_argument, NULL, OPTION_RUN \
	}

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

/* getopt_long, which itself handles --help and mistakes. Options end with -1. */
int next_option(const struct command *command, int count, char **arguments, const char *letters,
		const struct option *options);
uint64_t number_option(const char *name, const char *text, uint64_t least, uint64_t most);
/* Bytes, with k, M or G for powers of 1000, or KiB, MiB or GiB. */
uint64_t size_option(const char *name, const char *text);
enum finding_kind finding_option(const char *name);
/* The first of that kind, or with FINDING_KIND_COUNT the first of all, if there is any. */
struct finding *choose_finding(const struct report *report, enum finding_kind kind);
/* Opens the arguments that are left, or exits. */
void open_tapes(const struct command *command, int count, char **arguments, struct tapeset *set);
/* For commands without findings: says on standard error what is missing from the tapes. */
void warn_of_gaps(const struct tapeset *set);
/* Adds one --fault to those given so far, or exits. */
void add_fault(struct phrase *faults, const char *fault);
/* The path of an installed part of fabtape, which the caller frees. */
char *find_part(const char *name);
