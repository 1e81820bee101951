/*
 * The program keeps the provider's own objects. We point their tables at copies in which our
 * wrappers stand, and keep what we know of each object beside those copies. fid.ops leads there.
 */
#pragma once

#include "base/list.h"
#include "interpose/api/ofi/post.h"
#include "interpose/ofi/av_indexes.h"
#include "runtime/pending_table.h"

/* In a table of wrappers: a slot that moves no data and changes no state, and is not recorded. */
#define PASSED_THROUGH NULL

enum {
	TABLE_WORDS = 24, /* room for slots that later versions add */
	MAX_TABLES = 8,
	MAX_BOUND = 16,
};

enum object_kind {
	OBJECT_FABRIC,
	OBJECT_DOMAIN,
	OBJECT_ENDPOINT,
	OBJECT_PASSIVE,
	OBJECT_SHARED_TX,
	OBJECT_AV,
	OBJECT_CQ,
	OBJECT_EQ,
	OBJECT_COUNTER,
	OBJECT_WAIT,
	OBJECT_POLL,
	OBJECT_REGION,
};

enum direction { TRANSMIT, RECEIVE };

enum counted { COUNTS_SENDS, COUNTS_RECEIVES, COUNTS_WRITES, COUNTS_READS, COUNTED_KINDS };

static inline enum counted counted_as(enum action action)
{
	return action == ACTION_SEND	  ? COUNTS_SENDS
	       : action == ACTION_RECEIVE ? COUNTS_RECEIVES
	       : action == ACTION_WRITE	  ? COUNTS_WRITES
					  : COUNTS_READS;
}

/* What the program has learnt from a counter; see counted.h. */
struct counter {
	_Atomic uint64_t seen;	 /* the highest value */
	_Atomic uint64_t moves;	 /* how often that was news */
	_Atomic uint64_t reaped; /* of its operations, from a CQ */
	_Atomic bool altered;	 /* its value is not just a number of operations */
	bool counts_remote_writes;
	bool counts_unknown;	 /* more than the operations that the next member counts */
	_Atomic uint64_t posted; /* reads, writes and atomics */
	struct counted_reads *reads;
	uint64_t overdue; /* the last value for which a read-back has waited in vain */
};

/* What an endpoint passes on to its contexts and aliases, and a domain to all that it opens. */
struct inherited {
	struct shadow *domain, *av;
	uint64_t op_flags[2];
	bool selective[2];
	struct shadow *cq[2];
	struct counter *counters[COUNTED_KINDS];
	uint32_t prefix, addr_format, mr_mode;
	enum fi_threading threading;
	bool needs_polling; /* nothing lands unless the program makes a call */
	bool has_hmem, connected;
	bool links_providers; /* it is lnx */
};

/* The thread that is in a call which the granted threading lets no other join. */
struct overlap_mark {
	_Atomic uint32_t thread;
};

struct shadow {
	struct link link; /* first, since a leak checker wants a pointer to the start */
	struct fid *fid;
	uint32_t id;
	enum object_kind kind;
	unsigned opens; /* a provider may hand out one object many times, as from a cache */

	/* The provider's tables, in the order of their pointers in the object. */
	union {
		const void *tables[MAX_TABLES];
		struct {
			const struct fi_ops *fid;
			union {
				const struct fi_ops_fabric *fabric;
				const struct fi_ops_domain *domain;
				const struct fi_ops_ep *ep;
				const struct fi_ops_av *av;
				const struct fi_ops_cq *cq;
				const struct fi_ops_eq *eq;
				const struct fi_ops_cntr *cntr;
				const struct fi_ops_wait *wait;
				const struct fi_ops_poll *poll;
			};
			union {
				const struct fi_ops_mr *mr;
				const struct fi_ops_cm *cm;
			};
			const struct fi_ops_msg *msg;
			const struct fi_ops_rma *rma;
			const struct fi_ops_tagged *tagged;
			const struct fi_ops_atomic *atomic;
			const struct fi_ops_collective *collective;
		};
	} real;

	bool is_quick[COUNTED_KINDS]; /* of an endpoint; see quick.h */
	struct inherited inherited;
	struct hooked *hooked;	   /* of a fabric; see hook.h */
	struct readback *readback; /* of a domain; see readback.h */
	_Atomic bool announced;
	struct shadow *bound[MAX_BOUND]; /* until the endpoint is enabled */
	unsigned bound_count;
	bool edited_in_place; /* the table of a domain */
	bool shared_receives; /* a shared receive context, or a CQ or domain that serves one */
	size_t entry_size;    /* of a CQ */
	size_t name_size;     /* of a domain's addresses */
	struct av_indexes indexes;
	struct pending_table pending; /* of a CQ, or of a domain's shared receive contexts */
	struct counter counter;	      /* of a counter; that of a domain moves with all of them */
	_Atomic bool has_triggers, writes_were_counted; /* in a domain */
	struct overlap_mark overlap_marks[2];
	void *copies[][TABLE_WORDS];
};

static inline struct shadow *shadow_of(const void *object)
{
	return owner_of(((const struct fid *)object)->ops, struct shadow, copies);
}

/* NULL for an object that is not ours. */
struct shadow *shadow_find(const struct fid *fid);
uint32_t shadow_id(const void *object);
/* For a pointer that may dangle: runs `visit` if it is a live object, which stays live meanwhile.
 */
void shadow_visit(const struct fid *fid, void (*visit)(struct shadow *shadow, void *argument),
		  void *argument);

/* Takes over a new object, which inherits from its parent, or counts another open of a known one.
 * NULL if there is no memory. */
struct shadow *shadow_create(void *object, enum object_kind kind, const struct shadow *parent);
/* Puts our wrappers in, also where the provider has swapped a table since. */
void shadow_patch(struct shadow *shadow);

/* One open of an object, about to be closed. Unless it was the last, the shadow may go any time. */
struct release {
	struct shadow *last;
	const struct fi_ops *real;
	uint32_t id;
	unsigned opens_left;
};

/* The last gives the object its own tables back, because providers compare them when it closes. */
struct release shadow_release(struct fid *fid, bool by_provider);
/* The close has failed. */
void shadow_retain(struct fid *fid, const struct release *release);
void shadow_destroy(struct shadow *shadow);
/* Wraps the slots of a table that has them. */
void table_wrap(void **table, const void *wrappers);

extern const struct fi_ops fid_wrappers;
extern const struct fi_ops_fabric fabric_wrappers;
extern const struct fi_ops_domain domain_wrappers;
extern const struct fi_ops_mr mr_wrappers;
extern const struct fi_ops_ep ep_wrappers;
extern const struct fi_ops_cm cm_wrappers;
extern const struct fi_ops_msg msg_wrappers;
extern const struct fi_ops_rma rma_wrappers;
extern const struct fi_ops_tagged tagged_wrappers;
extern const struct fi_ops_atomic atomic_wrappers;
extern const struct fi_ops_collective collective_wrappers;
extern const struct fi_ops_av av_wrappers;
extern const struct fi_ops_cq cq_wrappers;
extern const struct fi_ops_eq eq_wrappers;
extern const struct fi_ops_cntr cntr_wrappers;
extern const struct fi_ops_wait wait_wrappers;
extern const struct fi_ops_poll poll_wrappers;

static inline struct transfer_tables shadow_tables(const struct shadow *ep)
{
	return (struct transfer_tables){ep->real.msg, ep->real.tagged, ep->real.rma,
					ep->real.atomic};
}
