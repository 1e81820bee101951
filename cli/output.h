/* Reports as JSON. */
#pragma once

#include "base/time.h"
#include "check/report.h"

#include <jansson.h>

json_t *report_to_json(const struct report *report);
/* Prints the value and lets go of it. */
void print_json(json_t *value, bool one_line);
/* For text that may not be valid UTF-8. */
json_t *json_text(const char *text);
/* Adds those of `place`, `runtime`, `entry` and `caller` that are known, and returns the object. */
json_t *json_with_place(json_t *object, const struct user_place *place);
/* The same, and `site`. */
json_t *json_with_site(json_t *object, const struct user_place *place);

static inline double json_seconds(int64_t time)
{
	return (double)time / SECOND;
}
