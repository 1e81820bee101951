/*
 * Builds the tapes of a run that never took place.
 *
 * A test says what each process does, in the order in which it happens. There is one true time, and
 * each record takes a microsecond of it. Buffers hold real bytes, so the sums are the recorder's
 * own. A post's call site is its line in the test. Options are designated initializers, and zero
 * asks for a healthy default:
 *
 *	start_ofi(2);
 *	struct post *receive = post_receive(rank[1], .len = 4096);
 *	deliver(post_send(rank[0], rank[1], .len = 4096), receive, .flip = 3000);
 *	expect_findings("error data-mismatch provider");
 *
 * A record that is returned may be changed until its thread makes the next.
 */
#pragma once

#include "expect.h"

#include "base/map.h"
#include "base/time.h"
#include "format/ofi.h"
#include "format/sums.h"
#include "format/verbs.h"
#include "format/writer.h"

#include <signal.h>

#define OPTIONS(type, ...) (&(const struct type){.site = __LINE__, __VA_ARGS__})
/* Long enough to count as waiting in vain. */
#define LONG_WAIT (2 * SECOND)

enum { MAX_RANKS = 64, MAX_TEST_THREADS = 3, KIB = 1024, MIB = KIB * KIB };

/* Hosts and processes */

struct host {
	unsigned number;
	int64_t wall_error; /* of its time of day */
	double drift;	    /* in parts per million */
};

struct process {
	struct host host;
	uint64_t memlock_limit;
	uint64_t launch; /* the `fabtape record` that started it, or zero */
	unsigned thread; /* that makes the next calls, from 1 */
	bool has_no_tape, tape_is_unreadable, has_no_rank, still_runs;
	bool reads_back; /* see record_with_readback */
	bool tape_stops; /* nothing more is recorded, and no ending */

	int64_t start;
	bool ended;
	uint64_t last_object, last_address;
	struct map sites;
	struct record_list threads[MAX_TEST_THREADS];
	struct record *unlisted[MAX_TEST_THREADS];
};

/* An endpoint or a QP, with what it is bound to. It stands for its process too. */
struct endpoint {
	struct process *process;
	const struct api *api;
	uint64_t number; /* its address in every AV, and its QP number */
	uint64_t id, device, domain, av, cq, receive_cq, counter, srq, channel;
	uint64_t eq, listener, lid;
	bool virtual_addresses, gives_no_length, datagrams;
};

/* The first endpoint of each process. */
extern struct endpoint *rank[MAX_RANKS];

/* It has opened nothing yet. Unless it is told otherwise, it exits with 0 at the end. */
struct endpoint *start_process(void);
/* In the same process and domain, and still to be opened. */
struct endpoint *another_endpoint(const struct endpoint *sibling);
struct end_record *exits(struct endpoint *endpoint, int status);
struct end_record *is_killed(struct endpoint *endpoint, int signal);
/* Its handler for SIGTERM is called. */
void is_told_to_stop(struct endpoint *endpoint);
/* Those that have not ended. */
void kill_all(void);
void all_still_run(void);
void has_setting(struct endpoint *endpoint, const char *name, const char *value);
/* As a flight recorder does: only the set-up is kept of what came before. */
void forgets_traffic(struct endpoint *endpoint);

#define RECORD(endpoint, shape, call) ((struct shape##_record *)add_record(endpoint, call))
struct record *add_record(struct endpoint *endpoint, enum call call);
void set_text(void *record, uint64_t *field, const char *text);
uint64_t site_of(struct endpoint *endpoint, int line);
uint64_t new_object(struct endpoint *endpoint);
/* Zeroed memory that lasts as long as the run. */
void *run_allocate(size_t size);

/* Time */

int64_t now(void);
/* Whoever is not polling is away in the program. */
void pass(int64_t duration);
/* Lets no time pass, so that others can act meanwhile. */
struct poll_record *starts_polling(struct endpoint *endpoint, uint64_t queue, int64_t duration);
/* These poll their CQs in vain. */
#define polls(duration, ...) polls_each(duration, (struct endpoint *[]){__VA_ARGS__, NULL})
void polls_each(int64_t duration, struct endpoint *const *endpoints);
/* All that have not ended. */
void all_poll(int64_t duration);

/* libfabric */

struct post;

struct ofi_options {
	int site;
	const char *provider;
	uint64_t type, caps, mode, order, mr_mode, cq_format;
	uint64_t ordered_size; /* the most that `order` holds for, if it has a limit */
	bool manual_progress, selective, counter, receive_cq;
	const struct endpoint *name_of; /* whose address it takes over */
};

/* So many more processes, which know each other's addresses. */
#define start_ofi(count, ...) ofi_start(count, OPTIONS(ofi_options, __VA_ARGS__))
#define open_ofi(endpoint, ...) ofi_open(endpoint, OPTIONS(ofi_options, __VA_ARGS__))
void ofi_start(size_t count, const struct ofi_options *options);
struct endpoint *ofi_open(struct endpoint *endpoint, const struct ofi_options *options);
struct address_record *inserts(struct endpoint *endpoint, const struct endpoint *peer);
/* For FI_EP_MSG. Without `names`, only the request shows who is connected to whom. */
void connects(struct endpoint *client, struct endpoint *server, bool names);
/* The steps of that. Each listener has an address of its own. */
void listens(struct endpoint *server);
void dials(struct endpoint *client, const struct endpoint *server);
void reads_request(struct endpoint *server, const struct endpoint *client);
void accepts(struct endpoint *server, const struct endpoint *client);
void gets_event(struct endpoint *endpoint, uint64_t event);
void gets_event_error(struct endpoint *endpoint, uint64_t error);
/* A new counter of the endpoint, bound with these flags unless they are zero. */
void binds_counter(struct endpoint *endpoint, uint64_t flags);
/* These let the time pass: reading the same value all along, and waiting until the timeout. */
void spins_on_counter(struct endpoint *endpoint, uint64_t value, int64_t duration);
void awaits_counter(struct endpoint *endpoint, uint64_t value, int64_t duration);
void reads_counter(struct endpoint *endpoint, uint64_t value);
/* In fi_cq_sread, for ever. */
void blocks(struct endpoint *endpoint);
void cancels(const struct post *post);
void closes(struct endpoint *endpoint);

/* Verbs */

struct qp_options {
	int site;
	uint64_t type, cq_size, max_send_wr, max_recv_wr;
	bool srq, unconnected, channel;
	const char *device;
	uint64_t subnet, lid, qpn;
	bool roce; /* its port has an IPv6 GID, and then an IPv4 one */
};

/* Two more processes, with a QP each. */
#define start_verbs(...) verbs_start(OPTIONS(qp_options, __VA_ARGS__))
#define open_qp(endpoint, ...) verbs_open(endpoint, OPTIONS(qp_options, __VA_ARGS__))
void verbs_start(const struct qp_options *options);
struct endpoint *verbs_open(struct endpoint *endpoint, const struct qp_options *options);
/* One end, with values that fit those of any other. */
struct path_record *connects_qp(struct endpoint *endpoint, const struct endpoint *peer);
void moves_qp(struct endpoint *endpoint, uint64_t state);
void gets_async_event(struct endpoint *endpoint, uint64_t type, uint64_t object);
/* One of the two GIDs of a port on RoCE. */
uint64_t attach_gid(void *record, const struct endpoint *owner, uint64_t index);
/* `value` is solicited_only. */
struct control_record *arms(struct endpoint *endpoint);
/* In ibv_get_cq_event: it returns at once, or never. */
void takes_event(struct endpoint *endpoint);
void sleeps_on_channel(struct endpoint *endpoint);

/* Memory */

struct buffer {
	uint64_t addr, len;
	unsigned char *bytes;
};

struct region {
	struct endpoint *endpoint;
	struct buffer *buffer;
	uint64_t id, key, remote_start;
};

struct region_options {
	int site;
	struct buffer *buffer;
	uint64_t len, key, id;
	bool read_only;
	bool relaxed; /* on verbs */
};

struct buffer *new_buffer(struct endpoint *endpoint, uint64_t len);
/* Equal seeds give equal bytes. */
void fill(struct buffer *buffer, uint64_t seed);
#define registers(endpoint, ...) region_add(endpoint, OPTIONS(region_options, __VA_ARGS__))
struct region *region_add(struct endpoint *endpoint, const struct region_options *options);
void deregisters(const struct region *region);
/* The recorder sums it in blocks of 512 B, and cuts the leaf at `edge` unless that is zero. */
void takes_snapshot(const struct region *region, enum occasion occasion, uint64_t edge);

/* Transfers, in either API */

struct post_options {
	int site;
	bool inject; /* with a call that gives no completion */
	struct buffer *buffer;
	uint64_t len, seed, context, tag, ignore, data, flags;
	uint64_t offset, key;	     /* in the region, and in place of its key */
	const struct endpoint *from; /* for a directed receive */
	bool unsignalled;
	/* At its completion the recorder sums none of the source, or only so many bytes. */
	bool summed_once;
	uint64_t summed_head;
	bool with_bytes; /* as under --payload full */
};

struct post {
	struct post_options options;
	enum action action;
	struct endpoint *endpoint;
	const struct endpoint *peer;
	struct region *region;
	struct post_record *record;
	unsigned char *sent;
	uint64_t ticket;
	uint64_t filled; /* of a multi-receive buffer */
};

#define POST(action, endpoint, peer, region, ...) \
	post_add(ACTION_##action, endpoint, peer, region, OPTIONS(post_options, __VA_ARGS__))
#define post_send(endpoint, peer, ...) POST(SEND, endpoint, peer, NULL, __VA_ARGS__)
#define post_receive(endpoint, ...) POST(RECEIVE, endpoint, NULL, NULL, __VA_ARGS__)
#define post_write(endpoint, region, ...) POST(WRITE, endpoint, NULL, region, __VA_ARGS__)
#define post_read(endpoint, region, ...) POST(READ, endpoint, NULL, region, __VA_ARGS__)
struct post *post_add(enum action action, struct endpoint *endpoint, const struct endpoint *peer,
		      struct region *region, const struct post_options *given);

/* What goes wrong on the way. */
struct damage {
	int site;
	uint64_t flip;	/* a byte that is changed */
	uint64_t only;	/* so many bytes arrive, and the rest stays as it was */
	bool read_late; /* the source is taken as it is now */
};

/* The program fills it anew, or with a seed of zero clears it. */
void changes_source(struct post *post, uint64_t seed);

/* The recorder looks at it again while the completion is awaited. */
void finds_source(const struct post *post, enum source_state state);

/* The bytes of a write or a read reach their destination, of which no record tells. */
#define land(post, ...) post_land(post, OPTIONS(damage, __VA_ARGS__))
void post_land(struct post *post, const struct damage *damage);
/* The receive completes with this message. */
#define arrive(send, receive, ...) post_arrive(send, receive, OPTIONS(damage, __VA_ARGS__))
struct completion_record *post_arrive(struct post *send, struct post *receive,
				      const struct damage *damage);
/* The send completes, and then the receive. */
#define deliver(send, receive, ...) post_deliver(send, receive, OPTIONS(damage, __VA_ARGS__))
struct completion_record *post_deliver(struct post *send, struct post *receive,
				       const struct damage *damage);
/* A write with data completes at its target. Under verbs that uses up a receive. */
struct completion_record *notify(struct post *write, struct post *receive);
struct completion_record *complete(struct post *post);
/* With an errno, or under verbs a status. */
struct completion_record *fail(struct post *post, uint64_t error);
/* A healthy message from its posts to its completions. */
#define message(from, to, ...) message_add(from, to, OPTIONS(post_options, __VA_ARGS__))
void message_add(struct endpoint *from, struct endpoint *to, const struct post_options *options);
/* The recorder sums the target of a write: in round 0 on a message that points there, or later. */
struct look_record *look_at(const struct post *write, uint64_t round);
/* For all processes that have started. */
void record_with_readback(void);
/* The recorder reads the range of a write or a read as it is now. */
struct range_record *reads_back(const struct post *post);
