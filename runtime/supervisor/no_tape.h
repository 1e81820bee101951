#pragma once

#include "base/text.h"

/* The likeliest reason why running this command left no tape in the folder. */
struct phrase why_no_tape(const char *command, const char *folder);
