/*
 * A worker takes the steps of one process's script, with a thread for each recorded thread. This
 * folder has all that is the same for every API, and backend.h lists what it asks of one.
 *
 * One lock guards all of its state. It is let go during naps, and around transfers and polls where
 * the provider is thread-safe, so that calls which overlapped can overlap again.
 */
#pragma once

#include "base/index.h"
#include "base/time.h"
#include "interpose/api/hooks.h"
#include "replay/board.h"
#include "replay/worker/lookahead.h"

#include <pthread.h>
#include <sys/uio.h>

/* Of buffers in flight, and of the memory that peers touch. */
#define MAX_MEMORY (UINT64_C(16) << 30)

/* Of a buffer that is made ready ahead. Filling more would be a long gap between two polls. */
#define MAX_PREPARED (UINT64_C(4) << 20)

enum { MAX_POLLINGS = 32, MAX_PIECES = 8, MAX_BATCH = 64 };

/* The backend's own. */
struct object;
struct operation;

/* How many entries of one sort have come, and how many of those the script has waited for. */
struct entry_count {
	uint64_t seen, awaited;
};

/* A call that the program kept making, in vain, until a recorded time. */
struct polling {
	struct object *queue; /* NULL for a refused post */
	enum call call;
	uint64_t count, site;
	int64_t until, interval;
};

/* The neighbour that was furthest behind at the last look, and the horizon without it. */
struct rival {
	const struct thread_cell *cell;
	int64_t slack, horizon_of_rest;
};

struct worker_thread {
	struct lookahead ahead;
	const struct step *step;
	struct thread_cell *cell;
	struct pulse_cell *pulse;

	struct polling pollings[MAX_POLLINGS];
	unsigned polling_count;
	struct polling ended[MAX_POLLINGS]; /* the last on each queue */
	unsigned ended_count;
	struct object *upcoming;   /* the queue that the next step reads */
	struct operation *refused; /* a post that the program never got accepted */
	struct operation *early;   /* and one that is accepted_later, until its own step */

	int64_t time;	 /* the recorded one that it has come to */
	int64_t wanted;	 /* and the one that it waits for */
	int64_t told;	 /* to its neighbours, as reached */
	int64_t lag;	 /* real time less recorded time */
	int64_t horizon; /* all others are known to have come this far */
	struct rival rival;
	int64_t last_look; /* at the clock */
	int64_t patience, time_to_send;
	_Atomic bool at_last_call; /* that never returned to the program */
	/* The watcher's own: its beats and moves, and since when they are the same. */
	uint64_t signs_of_life;
	int64_t still_since;
};

struct worker {
	const char *scratch;
	const struct script *script;
	struct tape *tape;
	struct board board;
	const struct hooks *hooks;
	pthread_mutex_t lock;
	bool threaded, concurrent;
	unsigned crowd; /* threads on this machine for each CPU; or zero, if all can spin */
	_Atomic unsigned in_provider;

	struct map objects;
	struct list queues;
	unsigned char *arena;
	uint64_t messages_sent, error_completions;
	int64_t blocked_until;
	bool got_more; /* than the program ever did */
	uint64_t paid;
	bool relieved; /* everybody has what it was owed, so the program would wait no longer */
};

extern struct worker worker;

/* main.c */
_Noreturn void worker_stop(enum outcome outcome, struct phrase message);
_Noreturn void worker_diverge(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* For a call that the backend has no case for. */
_Noreturn void worker_refuse(const struct record *record);
/* Diverges if a call that succeeded in the recording has failed. */
void worker_require(const struct record *record, int64_t result);
/* Whether this is the very failure that ended the program, which a limit can bring earlier. */
bool worker_fails_as_program(const struct record *record, int64_t result);
/* For the completion of a post that `is_owed`. */
void worker_note_paid(void);
/* It is removed from shared memory when this worker has ended. */
void worker_note_file(const char *name);
/* Lists a recorded value that this machine does not allow: "path_mtu 4096 to 1024". */
void worker_adapt(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
void worker_obey_halt(void);
/* After the last step of all its threads. */
_Noreturn void worker_finish(void);
/* Instead, and without the lock. */
_Noreturn void worker_end_in_call(void);
void provider_enter(void);
void provider_leave(void);
/* The site of the next calls, and the label of the next payload. */
void recorder_label(uint64_t site, uint64_t label);

/* threads.c */
void threads_prepare(void);
_Noreturn void threads_run(void);
/* Before a call that never returned to the program. */
void threads_note_last_call(struct worker_thread *thread);

/* steps.c */
void steps_take(struct worker_thread *thread);
/* For a wait step: polls its queue once, as the program did. */
void step_poll(const struct worker_thread *thread, struct object *queue);
/* Waits for one more entry, or until it is too late for one. False if none came. */
bool step_await_entry(struct worker_thread *thread, struct object *queue, struct entry_count *count,
		      int64_t longest, const bool *too_late);
/* Ends the replay if the wait was required. */
void step_wait_failed(const struct step *step);
_Noreturn void step_never_accepted(const struct step *step);

/* objects.c: the backend's objects, by their numbers on the tape */
struct object *objects_await(struct worker_thread *thread, uint64_t id);
void objects_put(uint64_t id, struct object *object);

/* peers.c: names and extents on the board */
void peers_publish_name(uint32_t slot, const void *name, size_t size);
const struct name_cell *peers_await_name(struct worker_thread *thread, uint32_t slot);
/* Peers give its bytes by their addresses here, or else by their offsets. */
void peers_publish_extent(const struct extent *extent, uint64_t key, bool by_address);
/* The address and key for the provider, which are wrong in the way that the recorded ones were. */
struct target peers_aim(struct worker_thread *thread, struct remote_address address);
uint64_t peers_pointer(struct worker_thread *thread, struct remote_address address);
/* Before a call step takes an endpoint or a region away from them. */
void peers_await_last_effect(struct worker_thread *thread);

/* payloads.c */
static inline bool carries_payload(enum call call)
{
	return call_table[call].action == ACTION_SEND || call_table[call].action == ACTION_WRITE;
}

/* Returns the label, which recorded bytes do not have. */
uint64_t payload_fill(const struct step *step, unsigned char *payload, size_t len);
/* If the message of the step at hand announces a write. It may have to wait for the peer. */
void payload_add_pointer(struct worker_thread *thread, unsigned char *payload, size_t len);
/* Called after a post: changes its buffer, as the program did. */
void payload_spoil(unsigned char *payload, size_t len);
/* Cuts a buffer as the recorded one was cut, as far as the limit allows. Returns how many. */
size_t payload_pieces(const struct post_record *record, size_t limit, unsigned char *buffer,
		      struct iovec pieces[MAX_PIECES]);
/* Buffers are kept for later in sizes of two to this power. */
unsigned buffer_class(uint64_t len);
/* For a fatal registration: untouched memory as large as all that the program wanted. */
struct iovec buffer_for_fatal_call(const struct step *step);

/* inspect.c */
void inspect_message(const unsigned char *bytes, size_t len, bool knows_length, size_t prefix);
/* For a read that gave no completion, at which the recorder would have summed it. */
void inspect_read(const unsigned char *bytes, size_t len, uint64_t remote_addr);
/* For the first element of what an atomic brought. */
void inspect_fetched(uint64_t label, const void *result, size_t size);
/* Watches the flags that peers may have set by now. */
void inspect_flagged(const struct worker_thread *thread);
void inspect_written(uint64_t data);
void inspect_write(const struct write_check *check);
/* For a check with a lead. False if it is left for its own time. */
bool inspect_write_if_right(const struct write_check *check);

/* rails.c: how well an adapter of this machine stands in for a recorded one; the best is last. */
enum rail_fit { RAIL_UNFIT, RAIL_SHARED, RAIL_FREE, RAIL_NAMESAKE, RAIL_SAME };

enum rail_fit rail_fit(const char *recorded, const char *candidate);
void rail_take(const char *recorded, const char *here);
