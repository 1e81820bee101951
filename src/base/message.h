/* One-line messages on standard error. */
#pragma once

enum { EXIT_BAD_INPUT = 2 };

void complain(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
