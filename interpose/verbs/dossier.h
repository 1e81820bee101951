/*
 * What we know of a verbs object. The objects have no room for it, so it is found by their address.
 * One without a dossier is not the program's, as when libfabric made it, and its calls pass by.
 */
#pragma once

#include "interpose/api/verbs.h"
#include "runtime/pending_queue.h"

struct device_dossier {
	struct ibv_context_ops ops;
	struct verbs_context extended; /* as far as the library has it */
	_Atomic uint64_t recorded_ports;
};

struct region_dossier {
	int rights;
	uint64_t iova;
	uintptr_t start; /* zero unless it is host memory */
};

struct cq_dossier {
	uint64_t fields;
	struct dossier *_Atomic sole_qp; /* if it never had another */
	unsigned qp_count;
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	int (*poll)(struct ibv_cq *cq, int count, struct ibv_wc *entries);
	bool has_datagrams, has_connections, imitated;
	struct ibv_wc current; /* while a fault stands in for the provider */
};

struct qp_dossier {
	struct dossier *send_cq, *recv_cq, *srq;
	uint32_t pd;
	uint64_t send_ops;
	bool signals_all;
	struct pending_queue transmits, receives;
	struct builder *builder;
	/* For faults: the signalled requests that were posted, and those that have completed. */
	uint64_t signalled, reaped;
};

struct dossier {
	_Atomic uintptr_t key;
	struct dossier *_Atomic next;
	void *object;
	uint32_t id;
	/* Of an SRQ, and of a CQ whose entries do not name their QP. */
	struct pending_table pending;
	union {
		struct device_dossier *device;
		struct region_dossier region;
		struct cq_dossier cq;
		struct qp_dossier qp;
	};
};

enum { DOSSIER_BUCKETS = 16384 };

extern struct dossier *_Atomic dossier_buckets[DOSSIER_BUCKETS];

static inline struct dossier *_Atomic *dossier_bucket(uintptr_t key)
{
	return &dossier_buckets[key * 0x9e3779b97f4a7c15 >> 50];
}

struct dossier *dossier_search(uintptr_t key);

static inline struct dossier *dossier_by_key(uintptr_t key)
{
	struct dossier *first = *dossier_bucket(key);

	return first && first->key == key ? first : dossier_search(key);
}

static inline struct dossier *dossier_of(const void *object)
{
	return object ? dossier_by_key((uintptr_t)object) : NULL;
}

static inline uint32_t dossier_id(const void *object)
{
	const struct dossier *dossier = dossier_of(object);

	return dossier ? dossier->id : 0;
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

/* A blank dossier under the key. NULL, and the end of the recording, if there is no memory. */
struct dossier *dossier_create(uintptr_t key, void *object, uint32_t id);
/* Its memory stays readable, for a thread that is still looking. */
void dossier_destroy(struct dossier *dossier);
