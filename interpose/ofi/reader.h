/*
 * An endpoint of the recorder's own, with its own CQ, through which it reads a peer's memory. So
 * its reads give the program no completion and no count, take no slot of its queues, and when they
 * fail break only a connection of ours. It shares the program's domain and AV.
 */
#pragma once

#include "interpose/ofi/shadow.h"

/* How long a peer may leave one read unanswered. It is not waited for again until it answers. */
#define READER_PATIENCE (250 * MILLISECOND)

struct reading_back {
	fi_addr_t peer;
	uint64_t key, addr, len;
	/* Is called while it waits, since the peer may be waiting for us. */
	void (*drive)(const struct shadow *endpoint);
	const struct shadow *endpoint;
};

/* A copy of a domain's attributes, fit for readers; NULL if it can have none. */
struct fi_info *reader_info_make(const struct fi_info *info);
void reader_info_free(struct fi_info *info);

/* One that could not be opened fails all reads. NULL if there is no memory. */
struct reader *reader_open(const struct shadow *av, struct fi_info *info);
void reader_close(struct reader *reader);
/* False if the range could not be read. */
bool reader_sum(struct reader *reader, const struct reading_back *request, uint32_t *blocks);
