/* Which recorded variables may be set again. */
#pragma once

#include "format/tape.h"

bool is_safe_tuning(const struct setting *setting);
