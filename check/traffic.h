/*
 * How fast the data moved.
 *
 * A phase is a run of transmits of one kind and about one size by one process. It lasts from its
 * first post until its last operation is over: a message when its receiver sees it, anything else
 * at its completion. Bandwidth is bytes over the length of phases, and so is that of one process.
 */
#pragma once

#include "base/team.h"
#include "check/model/model.h"

enum { LATENCY_BINS = 128, TIME_BINS = 64, KEPT_GAPS = 4, MIN_PHASE_OPERATIONS = 8 };

struct latencies {
	uint64_t count;
	uint32_t bins[LATENCY_BINS];
};

/* Amounts over time, in bins that grow twice as wide whenever they run out. */
struct timeline {
	int64_t start, width;
	unsigned used;
	uint64_t bins[TIME_BINS];
};

struct size_row {
	enum action action;
	uint64_t least, most, operations, bytes;
	int64_t busy;
	struct latencies latencies;
};

/* To one peer, or through one device. */
struct path_row {
	enum action action;
	size_t from, to;
	char *device;
	uint64_t operations, bytes, timed;
	struct period during;
	double latency; /* the sum */
};

/* What all senders, near or far, sent to one process at one size. */
struct target_row {
	const struct size_row *size;
	size_t target;
	bool near;
	struct period during;
	struct latencies latencies;
	struct origin first;
	uint64_t uncertainty; /* of the clocks, summed over its latencies */
};

struct phase {
	struct size_row *row;
	struct origin first;
	const struct object *endpoint, *target;
	uint64_t serial, operations, bytes, open, depth;
	int64_t end;
	struct period gaps[KEPT_GAPS]; /* the longest first */
	struct timeline *progress;     /* once it has enough operations */
};

struct traffic {
	VECTOR(struct size_row *) sizes;
	VECTOR(struct path_row *) peers, devices;
	struct timeline bytes;

	/* These last only as long as the model. Phases are those that were most of their process's
	 * traffic. */
	VECTOR(struct phase) phases;
	VECTOR(struct target_row *) targets;
	struct map size_rows, target_rows[TEAM_MAX];
	bool dropped_phases;
	const struct model *model;
	struct party *parties;
	size_t party_count;
};

/* It starts as zeros, and is complete for those who subscribe after it. */
void traffic_follow(struct traffic *traffic, struct model *model);
void traffic_free(struct traffic *traffic);

/* The busiest first. There may be many, so that is left to whoever shows them. */
void paths_sort(struct path_row **rows, size_t count);
void timeline_add(struct timeline *timeline, int64_t time, uint64_t amount);
/* Zero if there is none. */
int64_t latencies_at(const struct latencies *latencies, double quantile);
const struct size_row *traffic_find_size(const struct traffic *traffic,
					 const struct size_row *like);
const char *action_name(enum action action);

static inline double bytes_per_second(uint64_t bytes, int64_t duration)
{
	return duration > 0 ? (double)bytes * SECOND / (double)duration : 0;
}
