/* A command gets its own arguments, with its name first, and returns the exit status. */
#pragma once

#include "format/tapeset.h"

#include <getopt.h>

struct command {
	const char *name, *summary;
	const char *help;
	int (*run)(int count, char **arguments);
};

extern const struct command record_command, check_command, replay_command, dump_command,
	stat_command, diff_command;

/* For every command that reads tapes. next_option takes it, and open_tapes obeys it. */
enum { OPTION_RUN = 256 };
#define RUN_OPTION \
	{ \
		"run", required_argument, NULL, OPTION_RUN \
	}

/* getopt_long, which itself handles --help and mistakes. Options end with -1. */
int next_option(const struct command *command, int count, char **arguments, const char *letters,
		const struct option *options);
uint64_t number_option(const char *name, const char *text, uint64_t least, uint64_t most);
/* Opens the arguments that are left, or exits. */
void open_tapes(const struct command *command, int count, char **arguments, struct tapeset *set);
/* For commands without findings: says on standard error what is missing from the tapes. */
void warn_of_gaps(const struct tapeset *set);
/* Adds one --fault to those given so far, or exits. */
void add_fault(struct phrase *faults, const char *fault);
/* The path of an installed part of fabtape, which the caller frees. */
char *find_part(const char *name);
