/* Brings the clocks of several hosts into agreement with the messages between them. */
#pragma once

#include "format/tapeset.h"

/* Shifts the tapes' timebases, and returns how far two hosts may still be apart. */
int64_t clocks_align(struct tapeset *set);
