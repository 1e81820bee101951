/*
 * record --readback. A read of ours follows each write and read of the program on its reliable QP,
 * and a fence keeps the next request behind it.
 *
 * The program sees none of that. The send queue has twice the slots that it is told of. Where its
 * request is signalled, ours is in its place, and the entry is rewritten. So a CQ gets no more
 * entries and events than before, and a completion still frees the target to close its region.
 */
#pragma once

#include "interpose/verbs/shadow.h"
#include "runtime/thread.h"

/* What peers may write, their recorders may read back. For a region, and for a QP. */
static inline int readback_rights(int rights)
{
	return recorder.options.readback && rights & IBV_ACCESS_REMOTE_WRITE
		       ? rights | IBV_ACCESS_REMOTE_READ
		       : rights;
}

/* Whether a QP with these attributes can read back. */
bool readback_suits(const struct ibv_context *context, const struct ibv_qp_init_attr *attr);
/* For a QP that was made without sq_sig_all, and with so many slots in all. */
void readback_start(struct verbs_shadow *qp, uint32_t slots);
/* Its queue is empty again; or it is gone. */
void readback_reset(struct verbs_shadow *qp);
void readback_end(struct verbs_shadow *qp);
/* A window's key may lack the right to read, and the processes of a job do alike. */
void readback_note_window(void);

/* The requests have consecutive tickets from this one, or none if it is zero. */
int readback_transmit(struct verbs_shadow *qp, struct ibv_send_wr *chain, struct ibv_send_wr **bad,
		      uint64_t ticket);
/* Takes our entries out, and returns how many are left. The thread may be NULL. */
int readback_filter(struct thread *thread, const struct verbs_shadow *cq, int count,
		    struct ibv_wc *entries);
/* The program may have seen a peer's data in the region, whose read-back is still to come. */
void readback_before_deregistering(int rights, size_t len);
