/* What the worker asks of each API's folder. The step at hand is that of the thread. */
#pragma once

#include "replay/worker/pacing.h"

void backend_load(void);
void backend_call(struct worker_thread *thread);
/* Makes the call that never returned, or whose failure ended the program. */
void backend_fatal_call(struct worker_thread *thread);

/* For a post step that is yet to come: does what needs no wait and no peer. May give NULL. */
struct operation *backend_prepare(const struct step *step);
void backend_post(struct worker_thread *thread);
/* Posts what waited for the rest of a list, which the failed post at hand has ended. */
void backend_flush(struct worker_thread *thread);
/* For a post that the program never got accepted: makes it, and tries it. False if refused. */
struct operation *backend_compose(struct worker_thread *thread);
bool backend_try(struct operation *operation);
/* Tries the thread's early post, unless it has been accepted. */
void backend_try_early(struct worker_thread *thread);

/* What a poll step reads, or NULL if a replay does without it. */
struct object *backend_queue(struct worker_thread *thread);
void backend_poll(struct object *queue, enum call call, uint64_t count);
/* Reads one entry, if the queue can be polled yet. */
void backend_poll_once(struct object *queue);
void backend_poll_all(void);
/* Makes the queue ready for backend_block, or says that it cannot be. */
bool backend_prepare_block(struct object *queue);
/* Is called without the lock. True if something came. */
bool backend_block(struct object *queue, const struct poll_record *record);
void backend_wait(struct worker_thread *thread);

/* Whether something has come that no step waited for. */
bool backend_has_unawaited(void);
/* Looks at what silent reads have brought. */
void backend_finish(void);
