/* Polls queues, and waits for what the program was seen to get from them. */
#include "replay/ofi/backend.h"

#include <sys/param.h>

enum { MAX_BATCH = 64, LONGEST_BLOCK_MS = 60000 };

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
	struct operation *operation = posts_find(entry->op_context);
	bool remote = entry->flags & FI_REMOTE_WRITE;
	bool incoming = operation && call_table[operation->post.call].action == ACTION_RECEIVE &&
			!(operation->post.flags & FI_PEEK);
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
	struct fi_cq_err_entry error = {0};
	fi_addr_t sources[MAX_BATCH];
	bool from =
		call == CALL_CQ_READFROM || call == CALL_CQ_SREADFROM || call == CALL_CQ_ENTRY_FROM;

	provider_enter();

	ssize_t result = from ? fi_cq_readfrom(fid, entries, count, sources)
			      : fi_cq_read(fid, entries, count);
	bool failed = result == -FI_EAVAIL && fi_cq_readerr(fid, &error, 0) > 0;

	provider_leave();
	for (ssize_t i = 0; count && i < result; i++) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(entries, cq->entry_size, (size_t)i);

		take_entry(cq, &entry, 0);
	}
	if (failed) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(&error, sizeof(entry), 0);

		take_entry(cq, &entry, error.err ? abs(error.err) : FI_EOTHER);
	}
	posts_repost_released();
}

static void poll_counter(struct object *counter, enum call call)
{
	struct fid_cntr *fid = (struct fid_cntr *)counter->fid;

	if (call == CALL_CNTR_READERR)
		counter->errors = fi_cntr_readerr(fid);
	else
		counter->value = fi_cntr_read(fid);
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
		poll_counter(queue, call);
}

void queues_poll(struct object *queue, enum call call, uint64_t count)
{
	void *contexts[MAX_BATCH];

	if (queue->kind == OBJECT_POLL && queue->fid)
		fi_poll((struct fid_poll *)queue->fid, contexts,
			(int)MIN(MAX(count, 1), MAX_BATCH));
	else if (queue->kind == OBJECT_WAIT || queue->kind == OBJECT_POLL)
		vector_each(member, &queue->members)
			poll_one(*member, CALL_CQ_READ, 0);
	else
		poll_one(queue, call, count);
}

void queues_nudge(struct object *queue)
{
	if (!queue->unready)
		queues_poll(queue, CALL_CQ_READ, 1);
}

void queues_poll_all(void)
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

static void await_count(struct player *player, struct object *counter, enum call call,
			uint64_t value)
{
	bool errors = call == CALL_CNTR_READERR;

	if (!AWAIT(player, errors ? OPTIONAL : REQUIRED, poll_one(counter, call, 0),
		   (errors ? counter->errors : counter->value) >= value) &&
	    !errors)
		worker_stop(OUTCOME_GAVE_UP, phrase("a counter never came to its recorded value"));
}

/* As the program did. The process is killed in the call, unless this time it returns. */
static void block(struct player *player, struct object *queue, const struct poll_record *record)
{
	struct fi_cq_tagged_entry entry;
	struct fi_eq_cm_entry event;
	uint32_t type;
	void *fid = queue->fid;
	ssize_t result;

	worker.blocked_until = time_now() + MAX(worker.plan->end - record->head.time, 0);
	player->cell->reached = INT64_MAX;
	pthread_mutex_unlock(&worker.lock);
	if (queue->kind == OBJECT_CQ)
		result = fi_cq_sread(fid, &entry, 1, NULL, LONGEST_BLOCK_MS);
	else if (queue->kind == OBJECT_EQ)
		result = fi_eq_sread(fid, &type, &event, sizeof(event), LONGEST_BLOCK_MS, 0);
	else
		result = fi_cntr_wait(fid, record->value, LONGEST_BLOCK_MS);
	pthread_mutex_lock(&worker.lock);
	worker.surprised |= result >= 0;
}

void queues_play_poll(struct player *player, const struct poll_record *record)
{
	const struct record *head = &record->head;
	struct object *queue = record->object ? object_find(player, record->object) : NULL;
	int64_t span = record_unfinished(head) ? MAX(worker.plan->end - head->time, 0) : head->span;
	bool blocks = call_has(head->call, TRAIT_BLOCKS);
	/* These found something or were told to wait, and the next records say what came of it. */
	uint64_t count =
		head->call == CALL_TRYWAIT || head->call == CALL_CQ_READERR ? 0 : record->count;

	if (!queue)
		return;
	if (record_unfinished(head) && blocks && worker.plan->hung && queue->can_block &&
	    queue->kind != OBJECT_WAIT && (worker.concurrent || !worker.threaded)) {
		block(player, queue, record);
		return;
	}
	if (head->call == CALL_CNTR_READ || head->call == CALL_CNTR_READERR)
		await_count(player, queue, head->call,
			    queue->kind == OBJECT_COUNTER ? record->value : 0);
	queues_poll(queue, head->call, count);
	pacing_add_habit(
		player,
		(struct habit){queue, head->call, count, head->site, head->time + span,
			       blocks ? 0 : span / (int64_t)(head->repeats % INT32_MAX + 1)});
	if (head->call == CALL_CNTR_WAIT && !head->result && queue->kind == OBJECT_COUNTER) {
		pacing_take_turn(player, head->time + span);
		await_count(player, queue, head->call, record->value);
	}
}

static void await_by_count(struct player *player, struct object *cq, struct ledger *ledger,
			   const struct completion_record *record, bool required)
{
	if (AWAIT(player, required ? REQUIRED : OPTIONAL,
		  poll_one(cq, record->head.call, MAX(record->count, 1)),
		  ledger->seen > ledger->used))
		ledger->used++;
	else if (required)
		worker_stop(OUTCOME_GAVE_UP, phrase("the message of %.6f s never came",
						    (double)record->head.time / SECOND));
}

/* Transmits are awaited by name. Messages are awaited by count, whichever receive they go to. */
void queues_await(struct player *player, const struct completion_record *record)
{
	struct object *cq = object_find(player, record->object);
	bool stray = script_note(player)->flags & NOTE_STRAY ||
		     (record->flags & (FI_SEND | FI_WRITE | FI_READ) &&
		      !(record->flags & (FI_RECV | FI_REMOTE_WRITE)));

	if (record->flags & FI_MULTI_RECV && record_error(record->err) != FI_ECANCELED)
		posts_note_release(record->context);
	if (cq->kind != OBJECT_CQ ||
	    (ofi_only_releases(record->flags, record->len, record->buf) && !record->err))
		return;

	struct operation *operation = posts_take_awaited(cq, record->context, record->flags);

	if (!operation) {
		await_by_count(player, cq, stray ? &cq->strays : &cq->messages, record,
			       !stray && !record->err && !cq->unreliable);
		return;
	}
	/* What failed may rightly hang on a provider that does not notice the failure. */
	if (!AWAIT(player, record->err ? OPTIONAL : REQUIRED,
		   poll_one(cq, record->head.call, MAX(record->count, 1)), operation->done) &&
	    !record->err)
		worker_stop(OUTCOME_GAVE_UP, phrase("the %s of %.6f s never completed",
						    call_table[operation->post.call].name,
						    (double)operation->record.head.time / SECOND));
	posts_let_go(operation);
}

bool queues_hold_surprises(void)
{
	map_each(slot, &worker.objects) {
		const struct object *queue = slot->value;

		if (queue->messages.seen > queue->messages.used)
			return true;
	}
	return false;
}
