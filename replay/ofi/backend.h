/* The worker's backend for libfabric. */
#pragma once

#include "interpose/api/ofi/post.h"
#include "replay/worker/backend.h"

enum object_kind {
	OBJECT_FABRIC,
	OBJECT_DOMAIN,
	OBJECT_ENDPOINT,
	OBJECT_PASSIVE,
	OBJECT_AV,
	OBJECT_CQ,
	OBJECT_EQ,
	OBJECT_COUNTER,
	OBJECT_WAIT,
	OBJECT_POLL,
	OBJECT_REGION,
	OBJECT_OTHER,
};

/* Of an endpoint's posts. */
struct limits {
	uint64_t inject, pieces[2];
};

struct object {
	uint64_t id;
	enum object_kind kind;
	struct fid *fid; /* NULL once it is closed */
	struct object *parent, *domain;
	const struct fi_info *info; /* as granted now */
	struct limits recorded;	    /* as granted then */
	struct link link;	    /* among the queues */

	/* An endpoint. */
	struct object *av, *cq[2];

	unsigned program_buffers, own_buffers; /* multi-receives that are posted */
	uint32_t name_slot;
	bool named, is_enabled;
	VECTOR(struct object *)
	bound_queues; /* the queues that it is bound to, until it is enabled */

	/* A domain; or an endpoint, where regions are bound to those. */
	struct pool *pool;
	bool binds_regions; /* the program did */

	/* An AV. */
	struct map addresses, by_name;
	unsigned lane_bits;

	/* A queue. */
	size_t entry_size;
	bool can_block;
	bool awaited_in_vain; /* by the program, in its last wait */
	bool leaves_error;    /* the program was told of one, and has not read it */
	unsigned unready; /* endpoints that are bound to it and not enabled; polling those can crash
			   */
	struct entry_count messages, strays, events[FI_JOIN_COMPLETE + 1], event_errors;
	uint64_t value, errors;
	uint64_t met,
		program_got; /* the highest value that a wait got here, and in the recording */
	VECTOR(struct object *) members;

	/* A region: one for each of its extents. */
	VECTOR(struct fid_mr *) parts;
	const struct extent *extents;
	bool is_bound_by_us;
};

struct buffer {
	unsigned char *bytes;
	size_t len;
	struct pool *pool;
	void *desc;
	bool zeroed; /* when it was taken; a payload needs none of that */
};

struct context {
	struct fi_context2 providers;
	struct operation *operation; /* while it is in flight */
	struct context *next;
};

struct operation {
	struct context *context;
	struct object *endpoint;
	struct post_record record; /* without its strings */
	struct buffer buffer;
	struct post post;
	struct iovec iov[MAX_PIECES];
	void *desc[MAX_PIECES];
	struct fi_rma_iov targets[MAX_TARGETS];
	struct atomic_post atomic;
	struct fi_ioc operands[2];
	uint64_t number, label;
	bool multi, posting, awaited, cancelled, done, failed, is_owed, buffer_changes;
	bool accepted; /* before its own step */
	/* A peek lends its context to the receive that claims its message. */
	bool lends_context;
	struct operation *lender;
	struct link by_context, retired;
};

/* objects.c */
struct object *object_find(struct worker_thread *thread, uint64_t id);
struct object *object_add(uint64_t id, enum object_kind kind, void *fid, struct object *parent);
void objects_open(struct worker_thread *thread, const struct open_record *record);

/* control.c */
void objects_bind(struct worker_thread *thread, const struct control_record *record);
void objects_control(struct worker_thread *thread, const struct control_record *record);
void objects_close(struct worker_thread *thread, const struct control_record *record);

void objects_mark_ready(struct object *endpoint);

/* providers.c */
/* What a provider here grants for what was recorded. Diverges if none does. */
struct fi_info *providers_match(const struct info_record *recorded, const char *provider,
				uint32_t version);

/* addresses.c */
void addresses_publish(struct object *endpoint);
void addresses_insert(struct worker_thread *thread, const struct address_record *record);
void addresses_remove(struct worker_thread *thread, const struct address_record *record);
void addresses_catch_up(void);
/* For a second in all. A wait that lasts to the end must know the peers that the program knew. */
void addresses_await_all(void);
/* False if the address is of a process that has no tape. */
bool addresses_translate(struct worker_thread *thread, const struct object *endpoint, uint64_t peer,
			 fi_addr_t *address);
/* FI_ADDR_UNSPEC if its AV lacks that name. */
fi_addr_t addresses_of_name(struct worker_thread *thread, const struct object *endpoint,
			    uint32_t slot);

/* For a call that never returned: the tape does not say which address it was given. */
void addresses_change_any(struct worker_thread *thread, const struct address_record *record);

/* connections.c */
void connections_call(struct worker_thread *thread, const struct address_record *record);
void connections_poll(struct object *eq);
void connections_await(struct worker_thread *thread, const struct event_record *record);
struct fi_info *connections_take_request(struct worker_thread *thread, uint64_t caller);

/* regions.c */
void regions_register(struct worker_thread *thread, const struct region_record *record);
void regions_bind_waiting(struct object *endpoint);
void regions_publish(const struct object *region);
void regions_register_fatal(struct worker_thread *thread, const struct region_record *record);
/* Memory of the replay's own, under a key that the program has not asked for. */
int regions_register_own(const struct object *domain, struct iovec memory, struct fid_mr **mr);

/* buffers.c: registered where the provider wants that */
/* Before the object is closed. */
void buffers_withdraw(struct object *owner);
struct buffer buffer_take(struct object *endpoint, size_t len, bool zeroed);
void buffer_give_back(struct buffer *buffer, size_t dirty);

/* contexts.c */
struct context *context_take(void);
void context_give_back(struct context *context);
/* For whatever a completion names. NULL if no operation in flight has it. */
struct operation *context_operation(const void *context);

/* compose.c: a recorded post as one for this provider, with a fresh buffer, address and key */
void compose_locally(struct operation *operation, const struct step *step);
/* The rest, when its step is at hand. */
void compose_for_peer(struct worker_thread *thread, struct operation *operation);

/* posts.c */

void posts_cancel(struct worker_thread *thread, const struct control_record *record);
/* By its number in the script. NULL if it was not posted to be awaited. */
struct operation *posts_take_awaited(uint64_t number);
void posts_complete(struct operation *operation, size_t dirty, bool gives_back);
void posts_let_go(struct operation *operation);
/* The program got a multi-receive buffer back. */
void posts_note_release(uint64_t context);
void posts_repost_released(void);
/* Whether a transmit has completed that never did in the recording. */
bool posts_have_unawaited(void);

/* queues.c */
bool queues_have_unawaited(void);

static inline bool receives(const struct operation *operation)
{
	return call_table[operation->post.call].action == ACTION_RECEIVE;
}
