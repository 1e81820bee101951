/* The records that belong to the next call of their thread. */
#pragma once

#include "base/vector.h"
#include "format/calls.h"

/* All zeros is none. */
struct details {
	struct info_record *info;
	VECTOR(unsigned char) bytes;
};

/* Call it after each record has been dealt with: it keeps a detail, and forgets after a call. */
void details_follow(struct details *details, const struct record *record);
/* The payload's bytes, if they were recorded and are this many; else NULL. */
const unsigned char *details_payload(const struct details *details, uint64_t len);
void details_free(struct details *details);
