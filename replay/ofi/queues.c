/* Polls queues, and waits for what the program was seen to get from them. */
#include "replay/ofi/backend.h"

#include <sys/param.h>

enum { LONGEST_BLOCK_MS = 60000 };

static bool has_flags(const struct object *cq)
{
	return cq->entry_size > sizeof(struct fi_cq_entry);
}

static void take_message(struct object *cq, struct operation *operation,
			 const struct fi_cq_tagged_entry *entry)
{
	const struct fi_info *info = operation->endpoint->info;
	const struct buffer *buffer = &operation->buffer;
	size_t offset = operation->multi ? (uintptr_t)entry->buf - (uintptr_t)buffer->bytes : 0;
	size_t len = has_flags(cq) ? entry->len : buffer->len;

	if (offset <= buffer->len && !(operation->post.flags & FI_DISCARD))
		inspect_message(buffer->bytes + offset, MIN(len, buffer->len - offset),
				has_flags(cq),
				info->mode & FI_MSG_PREFIX ? info->ep_attr->msg_prefix_size : 0);
}

static void take_entry(struct object *cq, const struct fi_cq_tagged_entry *entry, int error)
{
	struct operation *operation = context_operation(entry->op_context);
	bool remote = entry->flags & FI_REMOTE_WRITE;
	bool incoming = operation && receives(operation) && !(operation->post.flags & FI_PEEK);
	bool message =
		incoming && !ofi_only_releases(entry->flags, entry->len, (uintptr_t)entry->buf);

	if (remote && !error)
		inspect_written(entry->data);
	else if (message && !error)
		take_message(cq, operation, entry);
	cq->messages.seen += remote || message;
	cq->strays.seen += !operation && !remote;
	worker.error_completions += error && error != FI_ENOMSG;
	if (!operation)
		return;
	operation->failed = error;
	posts_complete(operation, message && has_flags(cq) && !error ? entry->len : SIZE_MAX,
		       entry->flags & FI_MULTI_RECV);
}

static void poll_cq(struct object *cq, enum call call, size_t count)
{
	struct fid_cq *fid = (struct fid_cq *)cq->fid;
	struct fi_cq_tagged_entry entries[MAX_BATCH];
	ROOMY(struct fi_cq_err_entry) room = {0};
	struct fi_cq_err_entry *error = &room.value;
	fi_addr_t sources[MAX_BATCH];
	bool from =
		call == CALL_CQ_READFROM || call == CALL_CQ_SREADFROM || call == CALL_CQ_ENTRY_FROM;

	provider_enter();

	ssize_t result = from ? fi_cq_readfrom(fid, entries, count, sources)
			      : fi_cq_read(fid, entries, count);
	bool failed = result == -FI_EAVAIL && !cq->leaves_error && fi_cq_readerr(fid, error, 0) > 0;

	provider_leave();
	for (ssize_t i = 0; count && i < result; i++) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(entries, cq->entry_size, (size_t)i);

		take_entry(cq, &entry, 0);
	}
	if (failed) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(error, sizeof(entry), 0);

		if (ofi_only_lacks_source(error->err, error->flags))
			take_entry(cq, &entry, 0);
		else
			take_entry(cq, &entry, error->err ? abs(error->err) : FI_EOTHER);
	}
	posts_repost_released();
}

static void poll_counter(struct object *counter, enum call call, uint64_t awaited)
{
	struct fid_cntr *fid = (struct fid_cntr *)counter->fid;
	/* Only this call puts on the tape what the program waited for. */
	bool waits = call == CALL_CNTR_WAIT && awaited && counter->can_block;

	if (call == CALL_CNTR_READERR)
		counter->errors = fi_cntr_readerr(fid);
	else if (!waits)
		counter->value = fi_cntr_read(fid);
	else if (!fi_cntr_wait(fid, awaited, 0))
		counter->met = MAX(counter->met, awaited);
	if (call == CALL_CNTR_READ && counter->awaited_in_vain)
		counter->met = MAX(counter->met, counter->value);
}

static void poll_one(struct object *queue, enum call call, uint64_t count)
{
	if (!queue->fid)
		return;
	if (queue->kind == OBJECT_CQ)
		poll_cq(queue, call, MIN(count, MAX_BATCH));
	else if (queue->kind == OBJECT_EQ)
		connections_poll(queue);
	else if (queue->kind == OBJECT_COUNTER)
		poll_counter(queue, call, count);
}

void backend_poll(struct object *queue, enum call call, uint64_t count)
{
	void *contexts[MAX_BATCH];

	/* This only asks whether the program may block, and later steps say what came. */
	if (call == CALL_TRYWAIT)
		count = 0;

	if (queue->kind == OBJECT_POLL && queue->fid)
		fi_poll((struct fid_poll *)queue->fid, contexts,
			(int)MIN(MAX(count, 1), MAX_BATCH));
	else if (queue->kind == OBJECT_WAIT || queue->kind == OBJECT_POLL)
		vector_each(member, &queue->members)
			poll_one(*member, CALL_CQ_READ, 0);
	else
		poll_one(queue, call, count);
}

void backend_poll_once(struct object *queue)
{
	if (!queue->unready)
		backend_poll(queue, CALL_CQ_READ, 1);
}

void backend_poll_all(void)
{
	/* By number, because the list can change while a poll has let go of the lock. */
	for (size_t index = 0; index < worker.queues.count; index++) {
		size_t left = index;

		list_each(queue, &worker.queues, struct object, link) {
			if (!left--) {
				if (!queue->unready)
					poll_one(queue, CALL_CQ_READ, MAX_BATCH);
				break;
			}
		}
	}
}

struct object *backend_queue(struct worker_thread *thread)
{
	const struct step *step = thread->step;

	addresses_catch_up();

	struct object *queue = step->queue ? object_find(thread, step->queue) : NULL;

	if (!queue)
		return NULL;
	if (step->kind == STEP_POLL && step->until - OPTIONAL > worker.script->waits_matter_from) {
		addresses_await_all();
		queue->awaited_in_vain = true;
		vector_each(member, &queue->members)
			(*member)->awaited_in_vain = true;
	}
	queue->leaves_error = step->kind == STEP_POLL && step->record->result == -FI_EAVAIL;
	return queue;
}

bool backend_prepare_block(struct object *queue)
{
	return queue->can_block && queue->fid && (worker.concurrent || !worker.threaded);
}

bool backend_block(struct object *queue, const struct poll_record *record)
{
	struct fi_cq_tagged_entry entry;
	struct fi_eq_cm_entry event;
	uint32_t type;
	void *fid = queue->fid;

	if (queue->kind == OBJECT_CQ && record->head.call == CALL_CQ_SREADFROM)
		return fi_cq_sreadfrom(fid, &entry, 1, &(fi_addr_t){0}, NULL, LONGEST_BLOCK_MS) >=
		       0;
	if (queue->kind == OBJECT_WAIT)
		return fi_wait(fid, LONGEST_BLOCK_MS) >= 0;
	if (queue->kind == OBJECT_CQ)
		return fi_cq_sread(fid, &entry, 1, NULL, LONGEST_BLOCK_MS) >= 0;
	if (queue->kind == OBJECT_EQ)
		return fi_eq_sread(fid, &type, &event, sizeof(event), LONGEST_BLOCK_MS, 0) >= 0;
	return fi_cntr_wait(fid, record->value, LONGEST_BLOCK_MS) >= 0;
}

static int64_t longest_for(const struct worker_thread *thread)
{
	return thread->step->wait.required ? REQUIRED : OPTIONAL;
}

static bool await_count(struct worker_thread *thread, struct object *counter)
{
	const struct step *step = thread->step;
	const uint64_t *count = step->wait.failed ? &counter->errors : &counter->value;

	if (!step->wait.failed)
		counter->program_got = MAX(counter->program_got, step->wait.count);
	return AWAIT(thread, longest_for(thread), poll_one(counter, step->record->call, 0),
		     *count >= step->wait.count);
}

static bool await_operation(struct worker_thread *thread, struct object *cq)
{
	struct operation *operation = posts_take_awaited(thread->step->wait.operation);

	/* The thread that posts it has been left behind. */
	if (!operation)
		return true;

	bool done = AWAIT(thread, longest_for(thread), step_poll(thread, cq), operation->done);

	posts_let_go(operation);
	return done;
}

static bool await(struct worker_thread *thread, struct object *queue)
{
	const struct wait_step *wait = &thread->step->wait;

	switch (wait->what) {
	case AWAIT_OPERATION:
		return queue->kind != OBJECT_CQ || await_operation(thread, queue);
	case AWAIT_MESSAGE:
	case AWAIT_STRAY:
		return queue->kind != OBJECT_CQ ||
		       step_await_entry(thread, queue,
					wait->what == AWAIT_STRAY ? &queue->strays
								  : &queue->messages,
					longest_for(thread), NULL);
	case AWAIT_COUNT:
		return queue->kind != OBJECT_COUNTER || await_count(thread, queue);
	case AWAIT_EVENT:
		connections_await(thread, as_event(thread->step->record));
		break;
	case AWAIT_RELEASE:
		break;
	}
	return true;
}

void backend_wait(struct worker_thread *thread)
{
	const struct step *step = thread->step;
	struct object *queue = backend_queue(thread);

	if (call_table[step->record->call].action == ACTION_COMPLETION &&
	    as_completion(step->record)->flags & FI_MULTI_RECV && !step->wait.cancelled)
		posts_note_release(as_completion(step->record)->context);
	if (queue && !await(thread, queue))
		step_wait_failed(step);
}

static bool has_more(struct entry_count count)
{
	return count.seen > count.awaited;
}

/* A replay polls more than the program did, and so reads entries and events that nobody wanted. */
static bool got_what_was_missing(const struct object *queue)
{
	return queue->awaited_in_vain &&
	       (has_more(queue->messages) || has_more(queue->events[FI_CONNECTED]) ||
		has_more(queue->events[FI_SHUTDOWN]));
}

bool queues_have_unawaited(void)
{
	map_each(slot, &worker.objects) {
		const struct object *queue = slot->value;

		if (got_what_was_missing(queue) || queue->met > queue->program_got)
			return true;
	}
	return false;
}
