/*
 * A worker replays one process's tape, with a thread for each recorded thread. This folder decides
 * when a step is taken, and the backend of an API takes it.
 *
 * One lock guards all of its state. It is let go during naps, and around transfers and polls where
 * the provider is thread-safe, so that calls which overlapped can overlap again.
 */
#pragma once

#include "base/index.h"
#include "base/time.h"
#include "format/details.h"
#include "format/stream.h"
#include "interpose/api/hooks.h"
#include "replay/board.h"

#include <pthread.h>
#include <sys/uio.h>

enum { MAX_HABITS = 32, MAX_PIECES = 8 };

/* What the replay has seen, and how much of that the script has used up. */
struct ledger {
	uint64_t seen, used;
};

/* The backend's own. */
struct object;
struct operation;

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

	int64_t position;  /* in recorded time */
	int64_t lag;	   /* real time less recorded time */
	int64_t horizon;   /* all others are known to have come this far */
	int64_t last_look; /* at the clock */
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
/* For backend_retry: untouched memory as large as all that the program wanted registered. */
struct iovec worker_reserve(struct player *player, const struct region_record *record);
void worker_obey_halt(void);
/* For each record and audit, by its number: what has been read of the plan need not stay in memory.
 */
void worker_passed(uint64_t item);
void worker_published(void);
void provider_enter(void);
void provider_leave(void);

/* script.c */
void script_play(struct player *player);
/* The note about the current record, or a blank one. */
const struct note *script_note(struct player *player);
const struct note *script_note_with(struct player *player, enum note_flag flag);
/* The site of the next calls, and the label of the next payload. */
void script_mark(uint64_t site, uint64_t label);

/* peers.c: what the other processes have put on the board */
const struct name_cell *peers_await_name(struct player *player, uint32_t slot);
const struct window_cell *peers_await_window(struct player *player, uint32_t slot);
/* The first of a region's windows, which stand side by side. */
const struct window *windows_of(uint64_t region, size_t *count);

/* payloads.c. Returns the label, which recorded bytes do not have. */
uint64_t payload_fill(struct player *player, unsigned char *payload, size_t len);

/* Called after a post: changes its buffer, if the program did. */
void payload_spoil(struct player *player, unsigned char *payload, size_t len);

/* inspect.c */
void inspect_message(const unsigned char *bytes, size_t len, bool knows_length, size_t prefix);
/* For a read that gave no completion, at which the recorder would have summed it. */
void inspect_read(const unsigned char *bytes, size_t len, uint64_t remote_addr);
void inspect_written(uint64_t data);
/* The recorded time of the next audit, and the audit itself. */
int64_t audit_due(void);
bool audits_left(void);
void audit_next(void);

/* Each API's folder has these. */
void backend_load(void);
void backend_play(struct player *player, const struct record *record);
/* Makes the call whose failure ended the program. */
void backend_retry(struct player *player, const struct record *record);
/* Whether something has come that the program never got. */
bool backend_holds_surprises(void);
/* Looks at what silent reads have brought. */
void backend_finish(void);
/* Removes what would outlive the process. */
void backend_leave(void);
void queues_poll(struct object *queue, enum call call, uint64_t count);
/* Reads one entry, if the queue can be polled yet. */
void queues_nudge(struct object *queue);
void queues_poll_all(void);
/* Posts again what the program never got accepted. */
bool posts_try(struct operation *operation);
