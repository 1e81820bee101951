/* The worker's backend for verbs. */
#pragma once

#include "interpose/api/verbs.h"
#include "replay/worker/backend.h"

enum { BUFFER_CLASSES = 33 };

enum object_kind {
	OBJECT_DEVICE,
	OBJECT_PD,
	OBJECT_REGION,
	OBJECT_CHANNEL,
	OBJECT_CQ,
	OBJECT_SRQ,
	OBJECT_QP
};

/* The port that stands in for all those of a recorded device. */
struct device {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_port_attr port;
	uint8_t port_number, gid_index;
	bool global;
	union ibv_gid gid;
};

/* A QP's name on the board. */
struct address {
	union ibv_gid gid;
	uint32_t qpn;
	uint16_t lid;
	uint8_t mtu, read_depth;
};

struct buffer {
	unsigned char *bytes;
	uint32_t lkey, len;
};

struct object {
	enum object_kind kind;
	union {
		void *real; /* NULL once it is destroyed */
		struct ibv_pd *pd;
		struct ibv_comp_channel *channel;
		struct ibv_cq *cq;
		struct ibv_srq *srq;
		struct ibv_qp *qp;
	};
	struct device *device;
	struct object *domain;
	bool extended;

	/* A PD. */
	VECTOR(struct buffer) spare[BUFFER_CLASSES];
	struct map handles; /* by the slot of a name */

	/* A region: one for each of its extents. */
	VECTOR(struct ibv_mr *) parts;

	/* A QP, or a CQ for the entries that named no QP: transmits, then receives. */
	struct entry_count entries[2], errors;
	struct link link; /* among the queues */

	/* A QP or an SRQ. */
	struct object *send_cq, *recv_cq;
	struct ibv_qp_cap capacity;
	uint64_t send_ops; /* a bit for each opcode that has a builder */
	uint8_t read_depth;
	bool leads_nowhere;
	bool broken, spared; /* it has failed; or it has not, where the recorded one did */
	struct list posted[2];
};

struct operation {
	uint64_t serial, label, site;
	enum call call;
	bool signalled;
	struct object *owner;
	struct buffer buffer;
	struct ibv_sge elements[MAX_PIECES];
	union {
		struct ibv_send_wr transmit;
		struct ibv_recv_wr receive;
	};
	struct link link;
};

/* devices.c */
struct device *device_open(const struct device_record *record);
struct ibv_ah_attr device_route(const struct device *device, const struct address *to);

/* objects.c */
struct object *object_find(struct worker_thread *thread, uint64_t id, enum object_kind kind);
struct object *object_add(uint64_t id, enum object_kind kind, void *real,
			  const struct record *record, struct object *parent);

/* pairs.c */
void pairs_create(struct worker_thread *thread, const struct pair_record *record);
void pairs_modify(struct worker_thread *thread, const struct path_record *record);
void pairs_destroy(struct object *qp);
struct object *pairs_by_number(const struct device *device, uint32_t number);
void pairs_address(struct worker_thread *thread, const struct object *qp,
		   struct ibv_send_wr *datagram);

/* buffers.c: zeroed and registered */
struct buffer buffer_take(struct object *pd, uint64_t len);
void buffer_give_back(struct object *pd, struct buffer buffer, size_t dirty);

/* posts.c */

struct operation *posts_find(uint64_t wr_id);
/* Ends the operation, and the unsignalled transmits before it. */
void posts_complete(struct operation *operation, size_t dirty, bool succeeded);
void posts_forget(struct object *owner);

static inline bool is_receive(const struct operation *operation)
{
	return call_table[operation->call].action == ACTION_RECEIVE;
}
