/* Acts out the faults of FABTAPE_FAULT between the recorder and the provider of verbs. */
#pragma once

#include "interpose/faults.h"
#include "interpose/verbs/shadow.h"

int misbehave_transmit(struct verbs_shadow *qp, struct ibv_send_wr *chain,
		       struct ibv_send_wr **bad);
/* For a request of the recorder's own, which no fault hits. */
int misbehave_pass(struct verbs_shadow *qp, const struct ibv_send_wr *wr);
int misbehave_poll(struct verbs_shadow *cq, int count, struct ibv_wc *entries);
void misbehave_forget_qp(const struct verbs_shadow *qp);
