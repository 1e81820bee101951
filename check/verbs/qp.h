/*
 * A QP or an SRQ is an endpoint, a PD its domain, and a channel a set of queues. A QP's name is its
 * number with each address of its port.
 */
#pragma once

#include "check/model/model.h"
#include "format/verbs.h"

enum { MAX_PORTS = 8 };

/* Sets the number of an SRQ for XRC apart. That is followed as a QP that only receives. */
#define NUMBER_OF_SRQ (UINT64_C(1) << 32)

/* The details of objects. */
struct device {
	struct device_record limits;
	struct port_record ports[MAX_PORTS]; /* less their strings */
	uint64_t told_lids[MAX_PORTS]; /* what the program was told, and so gives to its peers */
	/* The latest call to destroy something of it that never returned. */
	struct origin stuck;
	struct control_record stuck_call;
	size_t gid_count;
	struct port_gid {
		uint64_t port, index;
		unsigned char gid[GID_SIZE];
	} gids[];
};

/* Where a connected QP or an address handle leads. */
struct route {
	bool global;
	uint64_t lid;
	/* Of the port that it starts from. Subnets often share the default prefix, so the rail
	 * counts too. */
	uint64_t subnet, rail;
	unsigned char gid[GID_SIZE], own_gid[GID_SIZE];
};

/* Of a CQ that has a channel. */
struct cq {
	const struct object *channel;
	struct origin armed, woken; /* the latest of each, at the time when it returned */
	uint64_t arms, events;
};

/* The latest calls on a QP that failed, with its state then. A reset leaves them. */
struct qp_failures {
	uint64_t state_at_modify, state_at_post;
	struct origin post;
	int64_t result;
	uint64_t inline_bytes, elements;
};

struct qp {
	struct pair_record made;
	struct path_record settings; /* all that was set since the last reset, less the strings */
	struct route route;
	struct origin connected;
	struct qp_failures failures;
};

static inline const struct qp *qp_of(const struct object *object)
{
	return work_queue_of(object) ? object->details : NULL;
}

static inline const struct device *device_of(const struct object *object)
{
	return object->grant.device ? object->grant.device->details : NULL;
}

/* NULL if the tape does not describe it. */
static inline const struct port_record *port_of(const struct device *device, uint64_t port)
{
	return device && port < MAX_PORTS && device->ports[port].head.size ? &device->ports[port]
									   : NULL;
}

static inline const struct port_record *qp_port(const struct object *qp)
{
	return port_of(device_of(qp), qp_of(qp)->settings.port);
}
