/* The options that `record` and `wrap` share. Each becomes a variable of the recorder. */
#pragma once

#include "cli/arguments.h"

/* clang-format off */
#define RECORDER_OPTIONS \
	{"payload", required_argument, NULL, 'p'}, {"stacks", required_argument, NULL, 's'}, \
	{"recheck", no_argument, NULL, 'r'}, {"fault", required_argument, NULL, 'f'}, \
	{"last", required_argument, NULL, 'l'}, {"rings", required_argument, NULL, 'R'}, \
	{"all-traffic", no_argument, NULL, 'A'}, {"hang-after", required_argument, NULL, 'H'}, \
	{"readback", no_argument, NULL, 'B'}
/* clang-format on */

void take_recorder_option(int option);
/* Exits on a mistake in a variable. */
void verify_recorder_options(void);
