/*
 * How much more may be written in a folder before its disk, or a quota, is nearly used up. Nothing
 * here allocates or locks.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Under the tightest of the limits. */
struct room {
	uint64_t free;	/* bytes */
	uint64_t spare; /* of those, what is not reserved for the job; zero if files run out too */
	int error;	/* ENOSPC or EDQUOT: what a write would meet at that limit */
};

/* The last few records of a tape are worth more than the rest, and may use half of the reserve. */
enum room_use { ROOM_TO_GROW, ROOM_TO_END };

struct room room_in(const char *folder, enum room_use use);

/*
 * On a parallel file system the question goes to many servers, and every rank has it. So an answer
 * grants an allowance, so small that all ranks together cannot use up the room before they ask
 * again. All zeros is none.
 */
struct allowance {
	_Atomic int64_t bytes, expires;
};

bool allowance_covers(struct allowance *allowance, uint64_t bytes);
/* Whether the room has these bytes to spare. If not, errno says why. */
bool allowance_renew(struct allowance *allowance, struct room room, uint64_t bytes);
/* Both of them. */
bool allowance_take(struct allowance *allowance, const char *folder, enum room_use use,
		    uint64_t bytes);
