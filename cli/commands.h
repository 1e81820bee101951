/*
 * A command gets its own arguments, with its name first, and returns the exit status. Its help and
 * its manual page come from help/NAME.txt.
 */
#pragma once

/* clang-format off */
/* These run on compute nodes, so `fabtape` has them and needs only libc. */
#define NODE_COMMANDS(X) X(record) X(wrap)
/* It hands these to fabtape-tools, which needs more libraries. */
#define TOOL_COMMANDS(X) \
	X(check) X(replay) X(bundle) X(shrink) X(repro) X(view) X(stat) X(diff) X(dump) X(export) \
	X(selftest)

#define X(name) int name##_command(int count, char **arguments);
NODE_COMMANDS(X)
TOOL_COMMANDS(X)
#undef X
/* clang-format on */
