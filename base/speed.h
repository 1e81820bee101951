/* For the few functions that every recorded call runs through. */
#pragma once

/* All that it calls is compiled into it, for the arguments that it has. */
#define HOT_PATH __attribute__((flatten))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Where a hot path stops. */
#define SIDE_PATH __attribute__((noinline))
