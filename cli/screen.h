#pragma once
/* Reports as text. */

#include <stdio.h>

#include "check/report.h"

/* As much as fits one screen of which some rows are taken. The likeliest cause is always there. */
void print_report(FILE *out, const struct report *report, int taken_rows);
void print_whole_report(FILE *out, const struct report *report);
