/* Puts work requests on the tape, whichever call posts them. */
#pragma once

#include "interpose/verbs/shadow.h"
#include "runtime/thread.h"

/* Reads are apart from the sources of sends and writes, which may have the same wr_id. */
enum side { SIDE_RECEIVE, SIDE_READ, SIDE_SOURCE };

/*
 * Requests are on the tape before the provider gets them, and get their results afterwards. So
 * those of one call must stand together in the ring, and a longer chain is recorded in several
 * batches.
 */
struct batch {
	struct thread *thread;
	struct verbs_shadow *owner; /* a QP or an SRQ */
	const struct ibv_context *context;
	uint64_t site;
	uint32_t mark, count;
};

/* Chains of up to a hundred requests or so never need a second batch. */
enum { BATCH_ROOM = 32 * 1024 };

static inline struct batch batch_start(struct thread *thread, struct verbs_shadow *owner,
				       const struct ibv_context *context, uint64_t site)
{
	thread_reserve(thread, BATCH_ROOM);
	return (struct batch){thread, owner, context, site, thread->used, 0};
}

/* These are false if the batch is full. An empty one takes any request. */
bool batch_add_transmit(struct batch *batch, enum call call, const struct ibv_send_wr *wr);
bool batch_add_receive(struct batch *batch, enum call call, const struct ibv_recv_wr *wr);
/*
 * The short way, for a request that is alone and has one buffer, of at most one block if it is to
 * be summed. These return its record, or NULL if it needs the two above.
 */
struct request_record *batch_add_sole_transmit(struct batch *batch, const struct ibv_send_wr *wr);
struct request_record *batch_add_sole_receive(struct batch *batch, enum call call,
					      const struct ibv_recv_wr *wr);
void batch_finish_sole(struct batch *batch, struct request_record *record, int error);
/* The first requests were accepted. The next got the error, and the rest were not tried. */
void batch_finish(struct batch *batch, uint32_t accepted, int error);

/* Takes an operation's entry from where it waits. `qp` is NULL if the completion names none. */
bool request_take(struct thread *thread, struct verbs_shadow *cq, struct verbs_shadow *qp,
		  enum side side, uint64_t context, struct pending *operation);

/*
 * The same for a receive of one block, whose bytes it gives, or for a source that has nothing more
 * to show. False leaves the entry where it is.
 */
bool request_take_plain(struct thread *thread, struct verbs_shadow *qp, enum side side,
			const struct ibv_wc *wc, struct iovec *bytes);

static inline bool is_signalled(const struct verbs_shadow *qp, unsigned send_flags)
{
	return qp->qp.signals_all || send_flags & IBV_SEND_SIGNALED;
}

static inline size_t wr_length(const struct ibv_send_wr *wr)
{
	size_t len = 0;

	for (int i = 0; i < wr->num_sge; i++)
		len += wr->sg_list[i].length;
	return len;
}

enum call call_of_opcode(enum ibv_wr_opcode opcode);
