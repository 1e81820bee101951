/*
 * What a tape may say about an environment variable.
 *
 * Tapes go to strangers, so a value is kept only if it is known to be harmless: a number, a size or
 * a switch, or plain words in a variable that is known to tune. The recorder asks before it writes,
 * and what passes a tape's settings on asks again, because older recorders kept more. Nothing here
 * allocates.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Stands for a value that is not kept. No value that is kept looks like it. */
#define SETTING_WITHHELD "(set)"

enum keeping { KEEP_NOTHING, KEEP_NAME, KEEP_VALUE };

/* Neither text needs a NUL. */
enum keeping setting_keeping(const char *name, size_t name_length, const char *value,
			     size_t value_length);
/* For a setting of a tape: its value, SETTING_WITHHELD, or NULL if even its name stays out. */
const char *setting_shown(const char *name, const char *value);
bool setting_is_withheld(const char *value);
