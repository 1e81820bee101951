/* Acts out the faults of FABTAPE_FAULT between the recorder and the provider of verbs. */
#pragma once

#include "interpose/faults.h"
#include "interpose/verbs/shadow.h"

int misbehave_transmit(struct verbs_shadow *qp, struct ibv_send_wr *chain,
		       struct ibv_send_wr **bad);
int misbehave_poll(struct verbs_shadow *cq, int count, struct ibv_wc *entries);
void misbehave_forget_qp(const struct verbs_shadow *qp);
