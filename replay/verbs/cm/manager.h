/*
 * Makes the calls of librdmacm, where the script has them. The library then opens devices and makes
 * and connects QPs itself, so the nested steps for those only look at what it did.
 */
#pragma once

#include "replay/verbs/backend.h"

#include <rdma/rdma_cma.h>

/* addresses.c: what stands here for the addresses of the step at hand. */
union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Its family is AF_UNSPEC if the call gave none. */
union socket_address addresses_own(struct worker_thread *thread, enum rdma_port_space space);
union socket_address addresses_far(struct worker_thread *thread, enum rdma_port_space space);
void addresses_publish(const struct step *step, struct rdma_cm_id *id);

/* events.c */
/* The id of the next event, which is left for its step. */
struct rdma_cm_id *events_peek(struct worker_thread *thread, struct object *channel);
/* Takes an event that the recording does not have. */
int events_await_status(struct worker_thread *thread, const struct rdma_cm_id *id);
void events_take(struct worker_thread *thread, const struct cm_record *record);
void events_acknowledge(const struct cm_record *record);
/* Those that the program never took must not hold up the destruction of their id. */
void events_drop_early(const struct rdma_cm_id *id);

/* calls.c */
void ids_add(uint64_t number, struct rdma_cm_id *id);
/* Diverges if it has failed and the recorded one did not. */
void ids_judge(const struct record *record, bool had_failed, bool has_failed, const char *how);
