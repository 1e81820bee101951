/* What a tape needs of the past when it starts late: the set-up of live objects, and open receives.
 */
#pragma once

#include "format/chunk.h"

/* Takes note of a thread's records, as they leave its ring. */
void checkpoint_follow(uint32_t thread, struct bytes records);
/* Hands over all that is still live, as chunks. False if `write` fails, or memory does. */
bool checkpoint_write(struct encoder *encoder, unsigned threads, bool (*write)(struct bytes chunk));
void checkpoint_forget(void);
