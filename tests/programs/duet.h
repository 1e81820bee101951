/*
 * Two processes with a QP each, on rxe0 and rxe1. They meet through shared memory, so that only a
 * test's own traffic is on the tapes. Exit status: 0 behaved, 1 saw a failure, 2 could not set up.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY_SIZE = 1 << 20, QKEY = 0x11111111, ALL_RIGHTS = 15, INLINE_SIZE = 64 };

struct score {
	enum ibv_qp_type type; /* RC by default */
	bool extended, shared_receives, channel;
	uint64_t cq_fields;
	uint32_t depth, cq_size;
	/* Changes what one side gives to ibv_modify_qp. */
	void (*tune)(struct ibv_qp_attr *attr);
};

struct card {
	union ibv_gid gid;
	uint32_t qpn, rkey;
	uint64_t memory;
};

extern struct duet {
	bool leads;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	unsigned char *memory;
	struct card other;
	struct ibv_wc last;
} duet;

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))
_Noreturn void give_up(const char *what);

void duet_start(struct score score);
void meet(void);
/* Gives the other side's value. */
uint64_t trade(uint64_t value);
double seconds(void);

struct ibv_sge element(size_t offset, size_t len);
void post_receive(uint64_t id, size_t offset, size_t len);
/* A signalled request for the other side, whose memory it addresses at the same offset. */
struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *source);
int post(struct ibv_send_wr *chain);
void transmit(enum ibv_wr_opcode opcode, size_t offset, size_t len);
/* Whether so many good completions came in time. */
bool complete_within(int count, double limit);
bool complete(int count);

void fill(size_t offset, size_t len, unsigned seed);
bool holds(size_t offset, size_t len, unsigned seed);

struct piece {
	const char *name;
	bool (*play)(void); /* true if all went well */
};

/* For programs that are run as PROGRAM NAME. The list ends with a NULL name. */
_Noreturn void play_piece(const struct piece *pieces, int count, char **arguments);
