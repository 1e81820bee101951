/* Which recorded variables may be set again. */
#pragma once

#include "format/tape.h"

/* Whether it tunes a provider at all. */
bool is_tuning(const struct setting *setting);
bool is_safe_tuning(const struct setting *setting);
