/* One-line messages on standard error. */
#pragma once

enum { EXIT_BAD_INPUT = 2 };

void complain(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* Returns the status, unless the standard output could not be written. */
int flush_output(int status);
