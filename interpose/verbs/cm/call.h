/*
 * Recording a call of librdmacm. Its record is on the tape before the library runs. If the library
 * then calls verbs, the result goes into a second record behind those.
 *
 * Once a call has started something, another thread may get its event and destroy the id. So an id
 * with a channel is read before such a call, and never after it.
 */
#pragma once

#include "interpose/verbs/setup.h"

#include <rdma/rdma_cma.h>

#define WRAP_CM(version, ...) WRAP_FROM("librdmacm.so.1", "RDMACM_" version, __VA_ARGS__)

enum { ADDRESS_ROOM = 48 }; /* that of AF_IB is the largest */

struct cm_call {
	struct thread *thread; /* NULL if the call is not recorded */
	uintptr_t return_address;
	uint32_t mark;
	struct cm_record *record; /* the copy below, which the wrapper fills */
	/* The id if it is synchronous, and the event that it held before. */
	struct rdma_cm_id *synchronous;
	const struct rdma_cm_event *held;
	enum rdma_cm_event_type held_type;
	struct {
		struct cm_record record;
		char strings[2 * (NAME_MAX_SIZE + ADDRESS_ROOM)];
	} copy;
};

/* Each returns the record to fill, or NULL if the call is not the program's. */
struct cm_record *cm_call_first(struct cm_call *call, struct caller caller, enum call id);
struct cm_record *cm_call_on(struct cm_call *call, struct caller caller, enum call id,
			     const void *object);
/* For a call that waits for its own event if the id has no channel. */
struct cm_record *cm_call_on_id(struct cm_call *call, struct caller caller, enum call id,
				struct rdma_cm_id *cm_id);

/* Publishes the record; the library may then run. */
void cm_call_begin(struct cm_call *call);
/* False if the call is not recorded. Else the record may get its outputs, until cm_call_end. */
bool cm_call_returned(struct cm_call *call);
/* The result is zero, or else errno tells. An event, if there is one, is recorded behind it. */
int cm_call_end(struct cm_call *call, int result, const struct rdma_cm_event *event);
/* Both, with the event that a synchronous call got. */
int cm_call_finish(struct cm_call *call, int result);

/* Numbers a new channel or id. */
uint32_t cm_adopt(void *object);
uint64_t cm_attach_address(struct cm_record *record, const struct sockaddr *address);
void cm_describe_ends(struct cm_record *record, const struct rdma_cm_id *id);
void cm_describe_param(struct cm_record *record, const struct rdma_conn_param *param);

/* In events.c. */
void cm_record_event(struct thread *thread, uint64_t channel, uint64_t site,
		     const struct rdma_cm_event *event);
