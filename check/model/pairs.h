/*
 * Verbs. A QP or an SRQ is an endpoint, a PD its domain, and a channel a set of queues. A QP's name
 * is its number with each address of its port.
 */
#pragma once

#include "check/model/model.h"
#include "format/verbs.h"

enum { MAX_PORTS = 8 };

struct device {
	struct device_record limits;
	struct port_record *ports[MAX_PORTS];
	uint64_t told_lids[MAX_PORTS]; /* what the program was told, and so gives to its peers */
};

/* Where a connected QP or an address handle leads. */
struct route {
	bool global;
	uint64_t lid;
	unsigned char gid[GID_SIZE], own_gid[GID_SIZE];
};

struct pair {
	struct pair_record made;
	struct path_record settings; /* all that was set since the last reset, less the strings */
	struct route route;
	struct origin connected;
	struct list transmits; /* open, in the order of their posts */
	struct origin first_error;
	bool drained; /* the program put it in the error state */
	uint64_t reads, flushed, resets;
};

void pairs_open(struct model *model, const struct record *record);
void pairs_note_port(struct model *model, const struct port_record *record);
void pairs_modify(struct model *model, const struct path_record *record);
void pairs_event(struct model *model, const struct async_record *record);
/* Fills in what only a work request has. */
void pairs_describe(struct model *model, struct operation *operation,
		    const struct request_record *record);
/* The operation that the entry ends, or NULL. The unsignalled ones before it end here too. */
struct operation *pairs_complete(struct model *model, struct object *qp, const struct object *queue,
				 const struct completion_record *entry);

/* The QP of a completion, if it is one of verbs and names one. */
struct object *pair_of_entry(const struct process *process, const struct completion_record *entry);
/* The QP that a connected one names, alive or not. */
struct object *pair_peer(const struct object *qp);
const struct port_record *pair_port(const struct object *qp);
/* Whether it can no longer carry traffic. */
bool pair_is_down(const struct object *endpoint);

static inline struct pair *pair_of(const struct object *object)
{
	return object && object->kind == KIND_ENDPOINT ? object->endpoint->pair : NULL;
}
