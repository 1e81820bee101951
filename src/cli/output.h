/* Reports, as text and as JSON. */
#pragma once

#include "check/report.h"

#include <jansson.h>

void print_report(const struct report *report);
json_t *report_to_json(const struct report *report);
/* Prints the value and lets go of it. */
void print_json(json_t *value, bool one_line);
/* For text that may not be valid UTF-8. */
json_t *json_text(const char *text);
