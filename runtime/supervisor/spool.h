/*
 * Carries rings from a node's own storage to the output folder, for `fabtape record`. A mapped file
 * is slow and stale on a network file system, and batch users cannot log in to collect it from the
 * node.
 */
#pragma once

#include <stdint.h>

#include "base/room.h"
#include "base/vector.h"

struct spool {
	const char *output;
	char *local; /* NULL if the rings lie beside the tapes */
	int lock;
	int64_t last_round;
	struct allowance allowance;
	VECTOR(char *) delivered;
};

/* The parent of the local folder may be empty: then there is one only if the output needs it. */
void spool_start(struct spool *spool, const char *output, const char *parent);
void spool_flush_if_due(struct spool *spool);
void spool_flush(struct spool *spool);
/* Delivers once more, and removes the local folder. */
void spool_finish(struct spool *spool);
