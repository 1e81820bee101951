/* Acts out the faults of FABTAPE_FAULT between the recorder and the provider of verbs. */
#pragma once

#include "interpose/faults.h"
#include "interpose/verbs/dossier.h"

int misbehave_transmit(struct dossier *qp, struct ibv_send_wr *chain, struct ibv_send_wr **bad);
int misbehave_poll(struct dossier *cq, int count, struct ibv_wc *entries);
void misbehave_forget_qp(const struct dossier *qp);
