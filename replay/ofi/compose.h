/* Turns a recorded post into one for this provider, with a fresh buffer, address and key. */
#pragma once

#include "replay/ofi/backend.h"

void compose(struct player *player, struct operation *operation, const struct post_record *record);
