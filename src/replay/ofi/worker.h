/*
 * A worker replays one process's tape, with a thread for each recorded thread.
 *
 * One lock guards all of its state. It is let go during naps, and around transfers and polls where
 * the provider is thread-safe, so that calls which overlapped can overlap again.
 */
#pragma once

#include "api/hooks.h"
#include "api/ofi/post.h"
#include "base/index.h"
#include "base/time.h"
#include "format/details.h"
#include "format/stream.h"
#include "replay/board.h"

#include <pthread.h>

enum { MAX_HABITS = 32, MAX_PIECES = 8 };

/* What the replay has seen, and how much of that the script has used up. */
struct ledger {
	uint64_t seen, used;
};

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

struct object {
	uint64_t id;
	enum object_kind kind;
	struct fid *fid; /* NULL once it is closed */
	struct object *parent, *domain;
	const struct fi_info *info; /* as granted now */
	struct link link;	    /* among the queues */

	/* An endpoint. */
	struct object *av, *cq[2];
	bool selective[2], shared_receives;
	uint64_t op_flags[2];
	unsigned program_buffers, own_buffers; /* multi-receives that are posted */
	uint32_t name_slot;
	bool named;
	VECTOR(struct object *) held_back; /* the queues that it is bound to, until it is enabled */

	/* An AV. */
	struct map addresses;
	unsigned lane_bits;

	/* A queue. */
	size_t entry_size;
	bool can_block, unreliable;
	unsigned unready; /* endpoints that are bound to it and not enabled; polling those can crash
			   */
	struct ledger messages, strays, events[FI_JOIN_COMPLETE + 1], event_errors;
	uint64_t value, errors;
	VECTOR(struct object *) members;

	/* A region: one for each of its windows. */
	VECTOR(struct fid_mr *) parts;
	size_t first_window;
};

struct buffer {
	unsigned char *bytes;
	size_t len;
	struct fid_mr *mr;
	void *desc;
};

struct operation {
	struct fi_context2 context;
	struct object *endpoint;
	struct post_record record; /* without its strings */
	struct buffer buffer;
	struct post post;
	struct iovec iov[MAX_PIECES];
	void *desc[MAX_PIECES];
	struct fi_rma_iov targets[MAX_PIECES];
	struct atomic_post atomic;
	struct fi_ioc operands[2];
	uint64_t label;
	bool signalled, multi, posting, awaited, cancelled, done, failed;
	/* A peek lends its context to the receive that claims its message. */
	bool lends_context;
	struct operation *lender;
	struct link unawaited, by_context, retired;
};

/* Something that the program kept doing, in vain, until a recorded time. */
struct habit {
	struct object *queue;
	enum call call;
	uint64_t count, site;
	int64_t until, interval;
};

/* A recorded thread. */
struct player {
	pthread_t thread;
	struct cursor cursor;
	struct thread_cell *cell;
	const struct note *note, *notes_end;
	struct details details;
	struct habit habits[MAX_HABITS];
	unsigned habit_count;
	/* The habits that ended last, and the queue that the next step reads. */
	struct habit former[MAX_HABITS];
	struct object *upcoming;
	unsigned former_count;
	struct operation *hopeless;
	bool audits;

	int64_t position; /* in recorded time */
	int64_t lag;	  /* real time less recorded time */
	int64_t horizon;  /* all others are known to have come this far */
	int64_t patience;
};

struct worker {
	const struct plan *plan;
	struct tape *tape;
	struct board board;
	const struct hooks *hooks;
	pthread_mutex_t lock;
	bool threaded, concurrent;
	bool crowded; /* there are more threads to replay than CPUs to spin on */
	_Atomic unsigned in_provider;

	struct map objects;
	struct list queues;
	unsigned char *arena;
	uint64_t messages_sent, error_completions;
	int64_t blocked_until;
	bool surprised; /* something came that the program never got */
};

extern struct worker worker;

/* main.c */
_Noreturn void worker_stop(enum outcome outcome, struct phrase message);
_Noreturn void worker_diverge(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* Diverges if a call that succeeded in the recording has failed. */
void worker_require(const struct record *record, int64_t result);
void worker_obey_halt(void);
void worker_published(void);
void provider_enter(void);
void provider_leave(void);

/* script.c */
void script_play(struct player *player);
/* The note about the current record, or a blank one. */
const struct note *script_note(struct player *player);
void script_mark(uint64_t site, uint64_t label);

/* objects.c */
struct object *object_find(struct player *player, uint64_t id);
struct object *object_add(uint64_t id, enum object_kind kind, void *fid, struct object *parent);
void objects_open(struct player *player, const struct open_record *record);

/* control.c */
void objects_bind(struct player *player, const struct control_record *record);
void objects_control(struct player *player, const struct control_record *record);
void objects_close(struct player *player, const struct control_record *record);

void objects_mark_ready(struct object *endpoint);
void objects_remove_files(void);

/* providers.c */
void providers_load(void);
/* What a provider here grants for what was recorded. Diverges if none does. */
struct fi_info *providers_match(const struct info_record *recorded, const char *provider);

/* addresses.c */
void addresses_publish(struct object *endpoint);
void addresses_insert(struct player *player, const struct address_record *record);
void addresses_remove(struct player *player, const struct address_record *record);
void addresses_catch_up(void);
/* False if the address is of a process that has no tape. */
bool addresses_translate(struct player *player, const struct object *endpoint, uint64_t peer,
			 fi_addr_t *address);
const struct name_cell *addresses_await(struct player *player, uint32_t slot);

/* connections.c */
void connections_play(struct player *player, const struct address_record *record);
void connections_poll(struct object *eq);
void connections_await(struct player *player, const struct event_record *record);
struct fi_info *connections_take_request(struct player *player, uint64_t caller);

/* regions.c */
void regions_register(struct player *player, const struct region_record *record);
void regions_publish(const struct object *region);
const struct window_cell *regions_await(struct player *player, uint32_t slot);
uint64_t regions_fresh_key(void);

/* buffers.c: zeroed, and registered where the provider wants that */
struct buffer buffer_take(const struct object *endpoint, size_t len);
void buffer_give_back(struct buffer *buffer, size_t dirty);

/* posts.c */
void posts_play(struct player *player, const struct post_record *record);
void posts_cancel(struct player *player, const struct control_record *record);
bool posts_try(struct operation *operation);
/* The operation that a recorded completion ended, if it is one that is awaited by name. */
struct operation *posts_take_awaited(const struct object *cq, uint64_t context, uint64_t flags);
struct operation *posts_find(const void *context);
void posts_complete(struct operation *operation, size_t dirty, bool gives_back);
void posts_let_go(struct operation *operation);
/* The program got a multi-receive buffer back. */
void posts_note_release(uint64_t context);
void posts_repost_released(void);
void posts_inspect_retired(void);
/* Whether a transmit has completed that never did in the recording. */
bool posts_hold_surprises(void);

/* queues.c */
void queues_poll(struct object *queue, enum call call, uint64_t count);
void queues_poll_all(void);
bool queues_hold_surprises(void);
void queues_play_poll(struct player *player, const struct poll_record *record);
void queues_await(struct player *player, const struct completion_record *record);

/* inspect.c */
void inspect_message(const unsigned char *bytes, size_t len, bool knows_length, size_t prefix);
/* For a read that gave no completion, at which the recorder would have summed it. */
void inspect_read(const struct operation *read);
void inspect_written(uint64_t data);
/* The recorded time of the next audit, and the audit itself. */
int64_t audit_due(void);
bool audits_left(void);
void audit_next(void);
