/*
 * What we know of a verbs object. The objects have no room for it, so it is found by their address.
 * One without a shadow is not the program's, as when libfabric made it, and its calls pass by.
 */
#pragma once

#include "interpose/api/verbs.h"
#include "runtime/pending_queue.h"

struct device_shadow {
	struct ibv_context_ops ops;
	struct verbs_context extended; /* as far as the library has it */
	_Atomic uint64_t recorded_ports;
	uint8_t ports;
	bool is_soft_roce;
};

struct region_shadow {
	int rights;
	uint64_t iova;
	uintptr_t start; /* zero unless it is host memory */
};

enum { MAX_XRC_QUEUES = 8 };

struct cq_shadow {
	uint64_t fields;
	struct verbs_shadow *_Atomic sole_qp;			 /* if it never had another */
	struct verbs_shadow *_Atomic xrc_queues[MAX_XRC_QUEUES]; /* the SRQs that complete here */
	unsigned qp_count;
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	int (*poll)(struct ibv_cq *cq, int count, struct ibv_wc *entries);
	bool has_datagrams, has_connections, imitated;
	struct ibv_wc current; /* while it is polled in the old way */
};

struct qp_shadow {
	struct verbs_shadow *send_cq, *recv_cq, *srq;
	uint32_t pd;
	uint64_t send_ops;
	bool signals_all, has_own_builders;
	uint8_t port;
	struct pending_queue reads, receives, sources;
	struct builder *builder;
	struct readback *readback; /* or NULL; see readback.h */
	/* For faults: the signalled requests that were posted, and those that have completed. */
	uint64_t signalled, reaped;
};

struct verbs_shadow {
	_Atomic uintptr_t key;
	struct verbs_shadow *_Atomic next;
	void *object;
	uint32_t id;
	/* Those that the program has taken. The object itself counts the acknowledged ones. */
	_Atomic uint32_t events, async_events;
	/* Of an SRQ, and of a CQ whose entries do not name their QP. */
	struct pending_table pending;
	union {
		struct device_shadow *device;
		struct region_shadow region;
		struct cq_shadow cq;
		struct qp_shadow qp;
		struct verbs_shadow *_Atomic *place_in_cq; /* of an SRQ for XRC */
	};
};

enum { VERBS_SHADOW_BUCKETS = 16384 };

extern struct verbs_shadow *_Atomic verbs_shadow_buckets[VERBS_SHADOW_BUCKETS];

static inline struct verbs_shadow *_Atomic *verbs_shadow_bucket(uintptr_t key)
{
	return &verbs_shadow_buckets[key * 0x9e3779b97f4a7c15 >> 50];
}

struct verbs_shadow *verbs_shadow_search(uintptr_t key);

static inline struct verbs_shadow *verbs_shadow_by_key(uintptr_t key)
{
	struct verbs_shadow *first = *verbs_shadow_bucket(key);

	return first && first->key == key ? first : verbs_shadow_search(key);
}

static inline struct verbs_shadow *verbs_shadow_of(const void *object)
{
	return object ? verbs_shadow_by_key((uintptr_t)object) : NULL;
}

static inline uint32_t verbs_shadow_id(const void *object)
{
	const struct verbs_shadow *shadow = verbs_shadow_of(object);

	return shadow ? shadow->id : 0;
}

/* A completion names its QP by number, and a request its region by key. No address is odd. */
static inline uintptr_t key_of_qp(const struct ibv_context *context, uint32_t number)
{
	return ((uintptr_t)context * 0x9e3779b97f4a7c15 ^ (uintptr_t)number << 2) | 3;
}

static inline uintptr_t key_of_lkey(const struct ibv_context *context, uint32_t lkey)
{
	return key_of_qp(context, lkey) ^ 2;
}

/* A blank shadow under the key. NULL, and the end of the recording, if there is no memory. */
struct verbs_shadow *verbs_shadow_create(uintptr_t key, void *object, uint32_t id);
/* Its memory stays readable, for a thread that is still looking. */
void verbs_shadow_destroy(struct verbs_shadow *shadow);
