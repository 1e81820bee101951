/* Writes a C program that makes the calls of some tapes, and checks for their failure itself. */
#pragma once

#include <stdio.h>

#include "check/report.h"

bool repro_can_check(const struct finding *finding);
/* The finding may be NULL. Returns the library to link, and exits on what it cannot write. */
const char *repro_write(FILE *out, const struct tapeset *set, const struct report *report,
			struct finding *finding);
