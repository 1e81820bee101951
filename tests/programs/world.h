/*
 * A few processes on loopback, each with an endpoint. They meet through shared memory, so that only
 * a test's own traffic is on the tapes. Exit status: 0 behaved, 1 saw a failure, 2 could not set
 * up.
 */
#pragma once

#include "interpose/api/ofi/libfabric.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RANKS = 64, LOG_SIZE = 2048, SHARED_SIZE = 256, PATIENCE_SECONDS = 10 };

struct queue {
	struct fid_cq *cq;
	size_t entry_size;
	int completed, failed;
	struct fi_cq_tagged_entry log[LOG_SIZE];
	struct fi_cq_err_entry error;
};

struct lane {
	struct fid_ep *ep;
	struct queue *tx, *rx;
	fi_addr_t peers[MAX_RANKS];
};

struct setup {
	int ranks; /* two by default */
	uint64_t caps, tx_flags, bind_flags;
	enum fi_ep_type type;
	enum fi_cq_format format;
	enum fi_wait_obj wait;
	enum fi_threading threading;
	int mr_mode;
	size_t contexts;
	/* Runs before the first endpoint is enabled. */
	void (*prepare)(struct fid_ep *ep);
	bool no_endpoint, knows_itself;
};

struct window {
	uint64_t addr, key, pointer;
};

extern struct world {
	int rank, ranks;
	struct setup setup;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct lane main;
	fi_addr_t other; /* the next rank */
} world;

extern struct fi_context2 contexts[LOG_SIZE];

double seconds(void);
long require(long result, const char *what);

#define MUST(call) require((call), #call)
/* Polls the main queues until the condition holds or the time is up. */
#define POLL_UNTIL(condition, limit) \
	for (double end_ = seconds() + (limit); !(condition) && seconds() < end_;) \
	poll_main()
#define POST(call) \
	do { \
		long result_; \
		POLL_UNTIL((result_ = (call)) != -FI_EAGAIN, PATIENCE_SECONDS); \
		require(result_, #call); \
	} while (0)

void world_start(const char *provider, struct setup setup);
_Noreturn void world_end(bool failed);

struct queue *queue_open(struct fid_domain *domain);
bool queue_poll(struct queue *queue);
void queue_await(struct queue *queue, int ended);
void poll_main(void);
/* Every rank opens one, with one queue for both directions unless it is the main one. */
void lane_open(struct lane *lane);
void lane_connect(struct lane *lane, struct fid *named);

void meet_polling(void);
void meet_idle(void);
/* Gives every rank's value to every rank. */
const void *share(const void *value, size_t size, int rank);
/* Registers memory, and returns that of the next rank. */
struct window expose(void *memory, size_t size);
/* One message from rank 0 to rank 1, so that their connection exists. */
void warm_up(void);

void fill(void *buffer, size_t size, unsigned seed);
size_t count_wrong(const void *buffer, size_t size, unsigned seed);

struct scenario {
	const char *name;
	bool (*run)(const char *provider); /* true if it saw a failure */
};

/* For programs that are run as PROGRAM SCENARIO PROVIDER. The list ends with a NULL name. */
_Noreturn void run_scenario(const struct scenario *scenarios, int count, char **arguments);
