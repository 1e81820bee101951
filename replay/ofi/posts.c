/* The life of the replay's own operations. */
#include "base/pool.h"
#include "format/atomic.h"
#include "replay/ofi/backend.h"

#include <sys/param.h>

/* Nothing says when a silent operation is over, so its buffer is kept for this long. */
#define MAX_RETIRED_BYTES (UINT64_C(1) << 30)
enum { MAX_RETIRED = 65536 };

/* By their recorded contexts, for fi_cancel. Only that call moves them from the list to the index.
 */
static struct index by_context;
static struct list not_indexed;
static struct map unawaited;	  /* by their numbers in the script */
static struct map claims;	  /* peeks that hold a message, by recorded context */
static struct map multi_receives; /* their endpoints, by recorded context */
static struct list retired, released;
static uint64_t retired_bytes;
static struct pool spare;

static void set_in_flight(struct operation *operation, bool in_flight)
{
	((struct context *)operation->post.context)->operation = in_flight ? operation : NULL;
}

static void discard(struct operation *operation)
{
	context_give_back(operation->context);
	pool_give(&spare, operation);
}

static void destroy(struct operation *operation)
{
	set_in_flight(operation, false);
	if (operation->by_context.list == &not_indexed)
		list_unlink(&operation->by_context);
	else if (linked(&operation->by_context))
		index_remove(&by_context, &operation->by_context);
	buffer_give_back(&operation->buffer, SIZE_MAX);
	if (operation->lender)
		discard(operation->lender);
	discard(operation);
}

static void inspect_if_fetched(const struct operation *operation)
{
	if (call_has(operation->post.call, TRAIT_FETCHES))
		inspect_fetched(operation->label, operation->operands[1].addr,
				MIN(atomic_of(&operation->record).size, operation->record.len));
}

static void inspect_if_read(const struct operation *operation)
{
	inspect_if_fetched(operation);
	if (call_table[operation->post.call].action == ACTION_READ)
		inspect_read(operation->buffer.bytes, operation->buffer.len,
			     operation->targets->addr);
}

static void retire(struct operation *operation)
{
	list_append(&retired, &operation->retired);
	retired_bytes += operation->buffer.len;
	while (retired.count > MAX_RETIRED || retired_bytes > MAX_RETIRED_BYTES) {
		struct operation *oldest = list_first(&retired, struct operation, retired);

		list_unlink(&oldest->retired);
		retired_bytes -= oldest->buffer.len;
		inspect_if_read(oldest);
		destroy(oldest);
	}
}

void backend_finish(void)
{
	list_each(operation, &retired, struct operation, retired)
		inspect_if_read(operation);
}

static ssize_t issue(struct operation *operation)
{
	struct fid_ep *ep = (struct fid_ep *)operation->endpoint->fid;

	if (!ep)
		return -FI_EOPBADSTATE;

	struct transfer_tables tables = {ep->msg, ep->tagged, ep->rma, ep->atomic};

	set_in_flight(operation, true);
	recorder_label(operation->record.head.site, operation->label);
	provider_enter();

	ssize_t result = post_issue(&tables, ep, &operation->post);

	provider_leave();
	return result;
}

bool backend_try(struct operation *operation)
{
	return issue(operation) != -FI_EAGAIN;
}

static void spoil(const struct operation *operation)
{
	if (operation->buffer_changes && operation->buffer.bytes)
		payload_spoil(operation->buffer.bytes, operation->buffer.len);
}

void backend_try_early(struct worker_thread *thread)
{
	struct operation *operation = thread->early;

	operation->posting = true;
	if (operation->accepted || issue(operation))
		return;
	operation->accepted = true;
	spoil(operation);
}

/* A program that is refused must poll, so this is never more than it would have done. */
static ssize_t issue_or_poll(struct operation *operation)
{
	struct object *cq = operation->endpoint->cq[receives(operation)];
	ssize_t result = issue(operation);

	if (result == -FI_EAGAIN && cq)
		backend_poll(cq, CALL_CQ_READ, 1);
	return result;
}

static void post_until_accepted(struct worker_thread *thread, struct operation *operation)
{
	ssize_t result = -FI_EAGAIN;

	if (!AWAIT(thread, REQUIRED, result = issue_or_poll(operation), result != -FI_EAGAIN))
		step_never_accepted(thread->step);
	worker_require(thread->step->record, result);
}

static struct operation *prepare(struct object *endpoint, const struct step *step)
{
	struct operation *operation = pool_take(&spare, sizeof(*operation));

	operation->context = context_take();
	operation->endpoint = endpoint;
	operation->number = step->post.operation;
	operation->buffer_changes = step->post.buffer_changes;
	operation->is_owed = step->post.is_owed;
	compose_locally(operation, step);
	operation->multi = receives(operation) && operation->record.flags & FI_MULTI_RECV;
	return operation;
}

struct operation *backend_prepare(const struct step *step)
{
	const struct post_record *record = as_post(step->record);
	struct object *endpoint = map_get(&worker.objects, record->object);

	return endpoint && endpoint->kind == OBJECT_ENDPOINT && endpoint->fid &&
			       !(record->flags & FI_MULTI_RECV) && record->len <= MAX_PREPARED
		       ? prepare(endpoint, step)
		       : NULL;
}

static struct operation *create(struct worker_thread *thread, struct object *endpoint)
{
	struct operation *operation = lookahead_prepared(&thread->ahead);

	if (thread->early && thread->early->number == thread->step->post.operation) {
		operation = thread->early;
		thread->early = NULL;
	}
	if (!operation)
		operation = prepare(endpoint, thread->step);
	if (!operation->accepted)
		compose_for_peer(thread, operation);
	return operation;
}

static void keep_for_wait(struct operation *operation)
{
	operation->awaited = true;
	map_put(&unawaited, operation->number, operation);
}

static void peek_on(struct operation *operation, struct object *cq)
{
	if (!operation->done) {
		backend_poll(cq, CALL_CQ_READ, 1);
		return;
	}
	operation->done = false;
	if (issue(operation))
		operation->done = true;
}

/* A peek must find a message if the program's did, and must not take one if it did not. */
static void peek(struct worker_thread *thread, struct operation *operation,
		 const struct post_record *record)
{
	struct object *cq = operation->endpoint->cq[true];
	bool found = thread->step->post.finds_message;

	if (!found)
		operation->post.flags &= ~(FI_CLAIM | FI_DISCARD);
	keep_for_wait(operation);
	post_until_accepted(thread, operation);
	if (!found || !cq)
		return;
	if (!AWAIT(thread, REQUIRED, peek_on(operation, cq), operation->done && !operation->failed))
		worker_stop(OUTCOME_GAVE_UP, phrase("a peek never found its message"));
	if ((record->flags & (FI_CLAIM | FI_DISCARD)) == FI_CLAIM) {
		operation->lends_context = true;
		map_put(&claims, record->context, operation);
	}
}

static void borrow_context(struct operation *operation)
{
	struct operation *lender = map_remove(&claims, operation->record.context);

	if (!lender)
		worker_diverge("the tape claims a message that no peek has found");
	/* It is freed with the borrower, unless its own completion is yet to be awaited. */
	operation->lender = lender->awaited ? NULL : lender;
	operation->post.context = lender->context;
}

static struct object *endpoint_of(struct worker_thread *thread)
{
	struct object *endpoint = object_find(thread, as_post(thread->step->record)->object);

	if (endpoint->kind != OBJECT_ENDPOINT)
		worker_diverge("the tape posts to an object that is no endpoint");
	addresses_catch_up();
	return endpoint;
}

struct operation *backend_compose(struct worker_thread *thread)
{
	return create(thread, endpoint_of(thread));
}

/* Each call posts one operation. */
void backend_flush(struct worker_thread *thread)
{
	(void)thread;
}

/*
 * Multi-receive buffers are ours to post again, when this provider releases them. So a recorded
 * post counts only if it gave the program more of them than it had had before.
 */
static bool is_posted_already(struct object *endpoint, const struct post_record *record)
{
	if (!(record->flags & FI_MULTI_RECV) ||
	    call_table[record->head.call].action != ACTION_RECEIVE)
		return false;
	map_put(&multi_receives, record->context, endpoint);
	if (++endpoint->program_buffers <= endpoint->own_buffers)
		return true;
	endpoint->own_buffers++;
	return false;
}

void posts_note_release(uint64_t context)
{
	struct object *endpoint = map_get(&multi_receives, context);

	if (endpoint && endpoint->program_buffers)
		endpoint->program_buffers--;
}

void backend_post(struct worker_thread *thread)
{
	const struct post_record *record = as_post(thread->step->record);
	struct object *endpoint = endpoint_of(thread);

	if (is_posted_already(endpoint, record))
		return;

	struct operation *operation = create(thread, endpoint);
	bool completes = thread->step->post.completes,
	     injected = call_has(operation->post.call, TRAIT_SILENT);

	if (receives(operation) && record->flags & FI_PEEK) {
		peek(thread, operation, record);
		return;
	}
	if (receives(operation) && record->flags & FI_CLAIM)
		borrow_context(operation);
	if (completes && !receives(operation))
		keep_for_wait(operation);
	if (!injected)
		list_append(&not_indexed, &operation->by_context);
	/* Another thread may complete it at once, and must not free it under us. */
	operation->posting = true;
	if (!operation->accepted) {
		post_until_accepted(thread, operation);
		spoil(operation);
	}
	operation->posting = false;
	if (injected || (operation->done && !operation->awaited && !operation->multi))
		destroy(operation);
	else if (!completes && !operation->multi && !operation->done)
		retire(operation);
}

void posts_cancel(struct worker_thread *thread, const struct control_record *record)
{
	struct object *endpoint = object_find(thread, record->object);

	list_each_safe(operation, &not_indexed, struct operation, by_context) {
		list_unlink(&operation->by_context);
		index_add(&by_context, operation->record.context, &operation->by_context);
	}
	list_each(operation, index_find(&by_context, record->context), struct operation,
		  by_context) {
		if (!operation->done && !operation->cancelled &&
		    endpoint->kind == OBJECT_ENDPOINT) {
			operation->cancelled = true;
			endpoint->own_buffers -= operation->multi;
			endpoint->program_buffers -= operation->multi && endpoint->program_buffers;
			fi_cancel(endpoint->fid, operation->post.context);
			return;
		}
	}
}

struct operation *posts_take_awaited(uint64_t number)
{
	return map_remove(&unawaited, number);
}

void posts_let_go(struct operation *operation)
{
	operation->awaited = false;
	if (operation->done && !operation->posting && !operation->lends_context)
		destroy(operation);
}

void posts_complete(struct operation *operation, size_t dirty, bool gives_back)
{
	if (operation->multi) {
		if (gives_back && !operation->cancelled && !linked(&operation->retired))
			list_append(&released, &operation->retired);
		return;
	}
	if (operation->is_owed && !operation->failed)
		worker_note_paid();
	if (!operation->failed && !operation->done)
		inspect_if_fetched(operation);
	operation->done = true;
	if (operation->post.flags & FI_PEEK || linked(&operation->retired))
		return;
	set_in_flight(operation, false);
	buffer_give_back(&operation->buffer, dirty);
	if (!operation->awaited && !operation->posting)
		destroy(operation);
}

void posts_repost_released(void)
{
	for (struct operation *operation;
	     (operation = list_first(&released, struct operation, retired));) {
		list_unlink(&operation->retired);
		if (issue(operation) == -FI_EAGAIN) {
			list_append(&released, &operation->retired);
			return;
		}
	}
}

bool posts_have_unawaited(void)
{
	map_each(slot, &unawaited)
		if (((const struct operation *)slot->value)->done)
			return true;
	return false;
}
