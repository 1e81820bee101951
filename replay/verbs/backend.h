/* The worker's backend for verbs. */
#pragma once

#include "interpose/api/verbs.h"
#include "replay/worker/backend.h"

enum { BUFFER_CLASSES = 33, MAX_GIDS = 256, PUBLISHED_GIDS = 32, NO_QPS_NUMBER = 0xfffffe };

enum object_kind {
	OBJECT_DEVICE,
	OBJECT_PD,
	OBJECT_REGION,
	OBJECT_CHANNEL,
	OBJECT_CQ,
	OBJECT_SRQ,
	OBJECT_QP,
	OBJECT_EVENT_CHANNEL,
	OBJECT_ID
};

/* The port that stands in for all those of a recorded device. */
struct device {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_port_attr port;
	uint8_t port_number, gid_index;
	uint8_t index_by_family[2]; /* IPv6, then IPv4 */
	union ibv_gid gids[MAX_GIDS];
	struct ibv_xrcd *xrc_domain; /* or NULL */

	/* Less their strings. The port is all zeros if the program used none. */
	struct device_record recorded;
	struct port_record recorded_port;
	bool is_recorded_port;
};

/* One limit, on the recorded machine and on this one. */
struct limit {
	uint64_t recorded, here;
};

#define LIMIT(device, field, member) \
	((struct limit){(device)->recorded.field, (uint64_t)(device)->limits.member})

/* A QP's name on the board. */
struct address {
	union ibv_gid gid, by_family[2];
	uint32_t gid_hashes[PUBLISHED_GIDS];
	uint32_t qpn;
	uint16_t lid;
	struct limit mtu, read_depth;
};

_Static_assert(sizeof(struct address) <= ENDPOINT_NAME_SIZE, "a name has room on the board");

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
	struct map handles; /* by their peer and route */

	/* A region: one for each of its extents. */
	VECTOR(struct ibv_mr *) parts;

	/* A QP, or a CQ for the entries that named no QP: transmits, then receives. */
	struct entry_count entries[2], errors;
	struct link link; /* among the queues */

	/* A CQ: a step is about to poll it; and the recorded time at which that polling ends. */
	bool is_due;
	int64_t polled_until;
	unsigned waiters;

	/* A CQ, a QP or an SRQ: the events that were taken, and are not acknowledged yet. */
	uint64_t notices, async_events;
	struct ibv_async_event async_event;

	/* A QP or an SRQ. */
	struct object *send_cq, *recv_cq;
	struct ibv_qp_cap capacity;
	uint64_t send_ops; /* a bit for each opcode that has a builder */
	struct limit peers_read_depth;
	void *manager_id; /* if librdmacm made it */
	bool leads_nowhere, stands_in_for_xrc;
	bool broken, spared; /* it has failed; or it has not, where the recorded one did */
	struct list posted[2];
};

struct operation {
	uint64_t serial, label, site;
	enum call call;
	bool signalled;
	bool was_invalid; /* its post failed, and not for want of room */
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
struct device *device_open(struct worker_thread *thread);
uint8_t device_fit_port(const struct device *device, uint8_t recorded);
/* The recorded value, even a faulty one, unless only this machine is too small for it. */
uint64_t limit_fit(const struct record *record, const char *name, uint64_t value,
		   struct limit limit);
/* For a size, which a device may grant beyond the limit that it has for requests. */
uint32_t limit_fit_size(const struct record *record, const char *name, uint64_t value,
			struct limit limit);

/* routes.c */
bool gid_is_ipv4(const union ibv_gid *gid);
struct address routes_address(const struct device *device, uint32_t number);
/* Without a peer, it is that of no QP of this device. */
struct address routes_await_peer(struct worker_thread *thread, const struct device *device);
struct ibv_ah_attr routes_fit(const struct device *device, const struct path_record *record,
			      const struct address *to);
void routes_open(struct worker_thread *thread, const struct path_record *record);
void routes_close(uint64_t id);
void routes_aim_datagram(struct worker_thread *thread, const struct object *qp,
			 struct ibv_send_wr *datagram);

/* objects.c */
struct object *object_find(struct worker_thread *thread, uint64_t id, enum object_kind kind);
struct object *object_put(uint64_t id, enum object_kind kind, void *real);
struct object *object_add(uint64_t id, enum object_kind kind, void *real,
			  const struct record *record, struct object *parent);
void objects_destroy(struct worker_thread *thread, struct object *object,
		     const struct control_record *record);

static inline int64_t result_of_making(const void *made)
{
	return made ? 0 : errno ? -errno : -EIO;
}

/* pairs.c */
void pairs_create(struct worker_thread *thread, const struct pair_record *record);
void pairs_modify(struct worker_thread *thread, const struct path_record *record);
void pairs_forget(struct object *qp);
struct object *pairs_by_number(const struct device *device, uint32_t number);

/* xrc.c */
void xrc_fit_queue(struct device *device, struct ibv_cq *cq, struct ibv_srq_init_attr_ex *attr);
void xrc_publish_queue(const struct step *step, const struct object *srq);
void xrc_fit_sender(struct device *device, struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *xrc_create_receiver(struct worker_thread *thread, struct device *device);
/* For a QP of RC that stands in. */
void xrc_fit_settings(struct ibv_qp_attr *attr, int *mask);

/* notices.c */
bool notices_take(struct ibv_comp_channel *channel);
void notices_poll_device(struct object *device);
void notices_acknowledge(struct object *object, const struct control_record *closing);

/* cm/, for librdmacm */
void manager_call(struct worker_thread *thread);
/* For nested steps. */
struct ibv_context *manager_context(struct worker_thread *thread, const char *name);
struct ibv_qp *manager_create_qp(struct ibv_qp_init_attr_ex *attr, void **id);
void manager_destroy_qp(void *id);
/* As those of the backend, for an event channel or a synchronous listener. */
void manager_poll(struct object *queue);
bool manager_prepare_block(struct object *queue);
bool manager_block(struct object *queue);
bool manager_has_unawaited(void);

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
