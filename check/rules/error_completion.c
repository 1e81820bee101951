/* The provider reported that an operation, or a connection, failed. */
#include "check/model/connections.h"
#include "check/rules/endings.h"
#include "check/rules/requests.h"
#include "format/hash.h"

#include <sys/param.h>

static const struct {
	enum cause cause;
	enum blame blame;
	const char *advice; /* or NULL for the API's own */
} failures[] = {
	[FAILURE_CANCELLED] = {CAUSE_CANCELLED, BLAME_UNKNOWN, NULL},
	[FAILURE_NO_MESSAGE] = {CAUSE_OTHER_ERROR, BLAME_UNKNOWN, NULL},
	[FAILURE_TRUNCATED] = {CAUSE_TRUNCATED, BLAME_APPLICATION,
			       "Post a receive that holds the whole message."},
	[FAILURE_ACCESS] = {CAUSE_ACCESS_DENIED, BLAME_APPLICATION,
			    "Compare the key, the address and the length with the region."},
	[FAILURE_TIMEOUT] = {CAUSE_TIMED_OUT, BLAME_UNKNOWN, NULL},
	[FAILURE_NOT_READY] = {CAUSE_NOT_READY, BLAME_UNKNOWN, NULL},
	[FAILURE_OTHER] = {CAUSE_OTHER_ERROR, BLAME_UNKNOWN, NULL},
};

/* A program that reads an error and ends well has recovered from it. */
static struct claim claim_of(const struct model *model, enum failure failure, const char *error,
			     bool is_consequence)
{
	bool recovered = !model->process->failed || model->process->tape->running;

	return (struct claim){failures[failure].cause,
			      recovered || is_consequence ? SEVERITY_NOTE : SEVERITY_ERROR,
			      failures[failure].blame, model->now,
			      .key = hash_bytes(error, strlen(error))};
}

static struct phrase advice_for(enum failure failure, const struct api_wording *wording)
{
	const char *advice = failures[failure].advice ? failures[failure].advice
						      : wording->failure_advice[failure];

	return phrase("%s", advice ? advice : wording->failure_advice[FAILURE_OTHER]);
}

static void tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		 const char *error, uint64_t provider_error)
{
	finding_add(finding, "at %s it read the error %s (the provider's own code: %" PRId64 ")",
		    say_moment(model->now).text, error, (int64_t)provider_error);
	finding_add(finding, "%s %s", say_process(inquiry, model->process).text,
		    say_ending(model->process).text);
}

static bool peer_failed_first(const struct inquiry *inquiry, const struct object *queue)
{
	return queue && is_explained(inquiry, subject_of_work_queue(work_queue_peer(queue)));
}

/* It ended badly at once, and had not brought the flush about by ending its own connection. */
static bool flush_was_fatal(const struct model *model, const struct operation *receive)
{
	const struct process *process = model->process;
	const struct connection *connection = receive->endpoint->connection;

	return tape_ended_badly(process->tape) && process->end - model->now < WAITING &&
	       process->told_to_stop > model->now && receive->endpoint->closed > model->now &&
	       !(connection && is_done_by(&connection->shut_down, model->now));
}

/* After its first error, or when the program says so, a work queue flushes all that it holds. */
static bool is_expected(const struct inquiry *inquiry, const struct model *model,
			const struct operation *operation, const struct object *queue,
			enum failure failure)
{
	if (failure == FAILURE_OVERRUN)
		return true; /* that is a queue-overflow */
	if (failure == FAILURE_NO_MESSAGE)
		return !operation || operation->peeks;
	if (failure != FAILURE_CANCELLED)
		return false;
	if (queue &&
	    (work_queue_of(queue)->drained || is_explained(inquiry, subject_of_work_queue(queue)) ||
	     peer_failed_first(inquiry, queue)))
		return true;
	/* Receives are flushed when their endpoint or connection ends. */
	return !operation || operation->cancelled ||
	       (operation->action == ACTION_RECEIVE &&
		(queue || !flush_was_fatal(model, operation)));
}

/* A work queue's flushes are counted when the tapes end, in the latest finding about it. */
static uint64_t flushes_key(const struct object *queue)
{
	return hash_pair(queue->opened.process->index, queue->id);
}

static void remember(struct inquiry *inquiry, uint64_t key, struct finding *finding)
{
	*(struct finding **)map_obtain(&inquiry->memory, key, sizeof(void *)) = finding;
}

static void tell_of_peer(struct inquiry *inquiry, struct finding *finding,
			 const struct model *model, const struct object *queue)
{
	const struct object *peer = work_queue_peer(queue);

	if (peer && !object_alive(peer, model->now))
		finding_add(finding, "%s had destroyed its %s or was gone; it %s",
			    say_process(inquiry, peer->opened.process).text,
			    wording_for(peer)->work_queue, say_ending(peer->opened.process).text);
	else if (peer && work_queue_of(peer)->drained)
		finding_add(finding, "%s had put its %s in the error state",
			    say_process(inquiry, peer->opened.process).text,
			    wording_for(peer)->work_queue);
	remember(inquiry, flushes_key(queue), finding);
}

static const struct object *peer_of(const struct operation *operation)
{
	const struct object *endpoint = operation->endpoint;
	const struct connection *other =
		endpoint->connection ? connection_peer(endpoint->connection) : NULL;

	if (operation->target)
		return operation->target;
	return other ? other->endpoint : endpoint->endpoint->root->endpoint->peer;
}

struct leaving {
	int64_t time;
	struct phrase did;
};

static struct leaving leaving_of(const struct object *peer)
{
	const struct connection *connection = peer->connection;

	if (connection && is_done(&connection->shut_down))
		return (struct leaving){connection->shut_down.time, phrase("ended the connection")};
	return (struct leaving){MIN(peer->closed, peer->opened.process->end),
				phrase(peer->closed == NEVER ? "exited" : "closed its endpoint")};
}

/* The other end, if its process had left as if all were well. It may have been ended later. */
static const struct object *peer_that_left(const struct model *model,
					   const struct operation *operation)
{
	const struct object *peer = peer_of(operation);
	const struct process *process = peer ? peer->opened.process : NULL;

	if (!process || !is_whole(process) || work_queue_of(peer))
		return NULL;

	int64_t left = leaving_of(peer).time;

	if (process->failed && (left >= cut_off_at(process) ||
				(tape_ended_badly(process->tape) && process->end - left < WAITING)))
		return NULL;
	return model_surely_before(model, process, left, model->process, model->now) ? peer : NULL;
}

/* A peer that gives up ends its connections, and its own trouble is the place to start. */
static bool follows_failure(const struct model *model, const struct operation *operation)
{
	const struct object *peer = peer_of(operation);
	const struct process *process = peer ? peer->opened.process : NULL;

	return process && process != model->process && tape_ended_badly(process->tape) &&
	       leaving_of(peer).time <= model->now + model->uncertainty;
}

static void tell_of_leaving(struct inquiry *inquiry, struct finding *finding,
			    const struct operation *operation, const struct object *peer)
{
	const struct process *process = peer->opened.process;
	struct phrase name = say_process(inquiry, process);
	struct leaving leaving = leaving_of(peer);
	const struct operation *oldest = NULL;
	uint64_t unfinished = 0;

	list_each(send, &receive_queue_of(operation->endpoint)->sends, const struct operation,
		  waiting)
		if (send->endpoint == peer && send->signalled && send->completed == NEVER &&
		    !unfinished++)
			oldest = send;
	phrase_add(&finding->summary, ": %s had %s", name.text, leaving.did.text);
	if (peer->connection && is_done(&peer->connection->shut_down))
		finding_add(finding, "%s",
			    say_event(inquiry, &peer->connection->shut_down,
				      call_table[peer->connection->shut_down.call].name)
				    .text);
	else
		finding_add(finding, "%s %s at %s", name.text, leaving.did.text,
			    say_moment(leaving.time).text);
	finding->advice =
		phrase("Keep the endpoint of %s open until its peers are done, as with a barrier.",
		       name.text);
	if (!oldest)
		return;
	phrase_add(&finding->summary, " with %s unfinished",
		   phrase_count(unfinished, "send", "sends").text);
	finding_add(finding, "%s; it had not read this completion", say_post(inquiry, oldest).text);
	finding_give_role(finding, AS_TRANSMIT, &oldest->origin);
	finding->advice = phrase("Let %s read the completions of all its sends before it closes "
				 "its endpoint or exits.",
				 name.text);
}

static struct phrase advice_with_values(const struct operation *operation,
					const struct completion *entry)
{
	const struct completion_record *record = entry->record;
	const struct api_wording *wording = wording_of(record->head.call);

	if (operation && entry->failure == FAILURE_TRUNCATED &&
	    operation->action == ACTION_RECEIVE && !operation->multi && record->olen)
		return phrase("Post a receive of at least %" PRIu64 " B in place of %" PRIu64 " B.",
			      operation->len + record->olen, operation->len);
	if (operation && entry->failure == FAILURE_ACCESS && operation->action != ACTION_SEND &&
	    operation->action != ACTION_RECEIVE &&
	    !(wording->error_is_local && wording->error_is_local(record)))
		return phrase("The target needs an open region with key 0x%" PRIx64
			      " that holds %" PRIu64 " B at 0x%" PRIx64 " and allows a remote %s.",
			      operation->key, operation->len, operation->content.addr,
			      action_name(operation->action));
	return advice_for(entry->failure, wording);
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;
	enum failure failure = entry->failure;

	if (!failure)
		return;

	const struct object *queue = operation && work_queue_of(operation->endpoint)
					     ? operation->endpoint
					     : map_get(&model->process->objects, entry->endpoint);

	queue = work_queue_of(queue) ? queue : NULL;
	if (is_expected(inquiry, model, operation, queue, failure))
		return;

	bool is_consequence =
		(operation &&
		 (operation->doubted || is_explained(inquiry, subject_of_operation(operation)))) ||
		peer_failed_first(inquiry, queue);
	struct phrase error = say_error(entry->record);
	struct claim claim = claim_of(model, failure, error.text, is_consequence);
	const struct object *left =
		operation && (claim.cause == CAUSE_OTHER_ERROR || claim.cause == CAUSE_CANCELLED)
			? peer_that_left(model, operation)
			: NULL;

	if (left) {
		claim.cause = CAUSE_PEER_LEFT;
		claim.blame = BLAME_APPLICATION;
	} else if (operation && operation->action == ACTION_RECEIVE &&
		   failure == FAILURE_CANCELLED && follows_failure(model, operation)) {
		claim.severity = SEVERITY_NOTE;
	}
	claim.subjects[0] = subject_of_work_queue(queue);
	if (operation) {
		claim.key = hash_pair(claim.key, key_of_origin(inquiry, &operation->origin));
		claim.calls[0] = &operation->origin;
	}
	/* One error in a buffer for many messages does not explain the next. */
	if (operation && !operation->multi)
		claim.subjects[1] = subject_of_operation(operation);

	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s failed with %s",
		       operation ? call_table[operation->origin.call].name : "an operation",
		       say_process(inquiry, model->process).text, error.text);
	finding->waited = failure == FAILURE_TIMEOUT;
	if (operation)
		finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (failure == FAILURE_TRUNCATED && entry->record->olen)
		finding_add(finding, "%" PRIu64 " B did not fit", entry->record->olen);
	tell(inquiry, model, finding, error.text, entry->record->prov_errno);
	if (queue)
		tell_of_peer(inquiry, finding, model, queue);
	finding->advice = advice_with_values(operation, entry);
	if (left)
		tell_of_leaving(inquiry, finding, operation, left);
	if (failure == FAILURE_TRUNCATED && operation)
		remember(inquiry, subject_key(subject_of_operation(operation)), finding);
}

static void on_paired(void *self, const struct model *model, const struct arrival *arrival)
{
	struct inquiry *inquiry = self;
	const struct operation *send = arrival->send, *receive = arrival->receive;
	struct finding **kept =
		receive && arrival->consumed_only
			? map_remove(&inquiry->memory, subject_key(subject_of_operation(receive)))
			: NULL;
	struct finding *finding = kept ? *kept : NULL;

	(void)model;
	free(kept);
	/* A send that would have fitted was paired for want of the true one. */
	if (!finding || (!receive->multi && send->len <= receive->len))
		return;
	inquiry->report->being_written = finding;
	finding_give_role(finding, AS_TRANSMIT, &send->origin);
	finding_add(finding, "%s; this is the message", say_post(inquiry, send).text);
	inquiry->report->being_written = NULL;
	if (receive->multi)
		finding->advice = phrase("Have the buffer released while %" PRIu64
					 " B are still free, or send less.",
					 send->len);
	else
		finding->advice =
			phrase("Post a receive of at least %" PRIu64 " B, or send at most %" PRIu64
			       " B. If the message was meant for another receive, %s.",
			       send->len, receive->len,
			       send->tagged ? "give it another tag" : "post that one first");
}

/* The target of a bad request often hears of it before the sender does, and is not its cause. */
static bool is_caused_by_peer(const struct inquiry *inquiry, const struct fault *fault,
			      const struct object *about)
{
	return work_queue_of(about) && (is_explained(inquiry, subject_of_work_queue(about)) ||
					(work_queue_peer(about) && fault->caused_by_peer));
}

static void on_faulted(void *self, const struct model *model, const struct fault *fault)
{
	struct inquiry *inquiry = self;
	const struct record *record = fault->record;
	enum failure failure = fault->failure;

	if (failure == FAILURE_OVERRUN)
		return;

	const struct api_wording *wording = wording_of(record->call);
	const struct object *about = map_get(&model->process->objects, fault->about);
	struct phrase name = wording->say_event_error(record);
	struct claim claim =
		claim_of(model, failure, name.text,
			 is_caused_by_peer(inquiry, fault, about) || is_unconnected(about));

	claim.calls[0] = about ? &about->opened : NULL;

	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return;
	finding->summary = phrase("the %s of %s reported %s", wording->event_source,
				  say_process(inquiry, model->process).text, name.text);
	if (about)
		finding_add(finding, "%s",
			    say_event(inquiry, &about->opened, call_table[about->opened.call].name)
				    .text);
	tell(inquiry, model, finding, name.text, as_event(record)->prov_errno);
	finding->advice = advice_for(failure, wording);
}

/* It read an error, and went on working; if it was ended, it still did then. */
static bool was_outlived(const struct model *model, const struct finding *finding)
{
	if (finding->kind != FINDING_ERROR_COMPLETION || !finding->mentions.count)
		return false;

	const struct process *process = &model->processes[finding->mentions.items[0].process];

	/* A flushed receive counts only as the last thing that a process got. */
	if (finding->calls[AS_RECEIVE].present && !finding->calls[AS_TRANSMIT].present &&
	    !process->last_error && process->last_success > finding->time)
		return true;
	return was_ended(process) && process->last_success > process->last_error + WAITING &&
	       process->last_success > cut_off_at(process) - WAITING;
}

static void on_finished(void *self, const struct model *model)
{
	const struct inquiry *inquiry = self;

	vector_each(finding, &inquiry->report->findings)
		if (was_outlived(model, *finding))
			(*finding)->severity = SEVERITY_NOTE;
	for (size_t i = 0; i < model_size(model) && inquiry->memory.count; i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *queue = slot->value;
			struct finding *const *finding =
				work_queue_of(queue) && work_queue_of(queue)->flushed
					? map_get(&inquiry->memory, flushes_key(queue))
					: NULL;

			if (finding)
				finding_add(*finding, "the %s then flushed %s",
					    wording_for(queue)->work_queue,
					    phrase_count(work_queue_of(queue)->flushed, "request",
							 "requests")
						    .text);
		}
	}
}

const struct rule error_completion_rule = {.on = {.faulted = on_faulted,
						  .completed = on_completed,
						  .paired = on_paired,
						  .finished = on_finished}};
