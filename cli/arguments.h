/* Options and their values. All of these exit on a mistake, and name it. */
#pragma once

#include "base/text.h"

#include <getopt.h>

/* For every command that reads tapes. next_option takes it, and open_tapes obeys it. */
enum { OPTION_RUN = 256 };
#define RUN_OPTION \
	{ \
		"run", required_argument, NULL, OPTION_RUN \
	}

/* From one, or zero for all. */
extern size_t chosen_run;

/* getopt_long, which itself handles --help and mistakes. Options end with -1. */
int next_option(int count, char **arguments, const char *letters, const struct option *options);
uint64_t number_option(const char *name, const char *text, uint64_t least, uint64_t most);
/* Bytes, with k, M or G for powers of 1000, or KiB, MiB or GiB. */
uint64_t size_option(const char *name, const char *text);
/* Adds one --fault to those given so far. */
void add_fault(struct phrase *faults, const char *fault);
