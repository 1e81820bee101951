/* Connections that librdmacm makes. */
#pragma once

#include "check/model/connections.h"
#include "check/wording.h"

/* Reasons in the REJ message of InfiniBand and RoCE. iWARP gives a negative errno instead. */
enum { REJECT_TIMEOUT = 4, REJECT_NO_SERVICE = 8, REJECT_BY_CONSUMER = 28, REJECT_ECE = 35 };

/* The details of an id. The records are without their strings, and empty until they come. */
struct cm_id {
	uint64_t port_space;
	bool synchronous, has_route;
	struct cm_record request, started;
};

static inline const struct cm_id *cm_id_of(const struct object *object)
{
	return object && call_has(object->opened.call, TRAIT_CM) ? object->details : NULL;
}

extern const struct connection_wording cm_wording;
