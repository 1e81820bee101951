/* Something was still open where the tape ends, after its process had waited for it. */
#include "check/model/matching.h"
#include "check/model/queues.h"
#include "check/rules/rules.h"

#include <sys/param.h>

enum { MAX_TRIED = 4096 };

struct stall {
	struct origin origin;
	struct phrase what, cause;
	const char *awaited; /* "the completion of ", or the like */
	const struct queue *queue;
	const struct operation *other;
	int64_t waited;
	enum blame blame;
};

static void report(struct inquiry *inquiry, const struct stall *stall)
{
	const struct process *process = stall->origin.process;
	const struct queue *queue = stall->queue;
	bool unread_error = queue && queue->error_waits_since != NEVER;
	struct finding *finding =
		report_add(inquiry->report, FINDING_STALL, key_of_origin(inquiry, &stall->origin),
			   SEVERITY_ERROR, unread_error ? BLAME_APPLICATION : stall->blame,
			   stall->origin.time);

	if (!finding)
		return;
	finding->waited = true;
	finding->summary =
		phrase("%s waited %s in vain for %s%s", say_process(inquiry, process).text,
		       phrase_duration(stall->waited).text, stall->awaited, stall->what.text);
	finding_add(finding, "%s", say_event(inquiry, &stall->origin, stall->what.text).text);
	if (queue && queue->last_poll.process && queue->last_poll.time != stall->origin.time)
		finding_add(finding, "%s",
			    say_event(inquiry, &queue->last_poll,
				      phrase("last polled with %s",
					     call_table[queue->last_poll.call].name)
					      .text)
				    .text);
	if (unread_error)
		finding_add(finding,
			    "an error has waited in that queue since %s, and nobody read it",
			    say_moment(queue->error_waits_since).text);
	if (stall->cause.text[0])
		finding_add(finding, "%s", stall->cause.text);
	if (stall->other)
		finding_add(finding, "%s", say_post(inquiry, stall->other).text);
	finding_add(finding, "%s %s", say_process(inquiry, process).text, say_ending(process).text);
	finding->advice =
		phrase(finding->blame == BLAME_PROVIDER
			       ? "Both sides did their part. Replay on another provider or version."
			       : "Start from what the other side was doing; fabtape dump shows its "
				 "last calls.");
}

static bool has_receive_for(const struct operation *send)
{
	unsigned left = MAX_TRIED;

	list_each(receive, &mailbox_of(send->target)->receives, struct operation, waiting)
		if (!left-- || receive_accepts(receive, send))
			return true;
	return mailbox_of(send->target)->blind;
}

static void explain_transmit(struct inquiry *inquiry, const struct operation *operation,
			     struct stall *stall)
{
	const struct object *target = operation->target;

	if (!target || !is_whole(target->opened.process)) {
		stall->cause = phrase("there is no whole tape of the other side");
		return;
	}

	const struct process *peer = target->opened.process;
	struct phrase name = say_process(inquiry, peer);
	struct spell since = {operation->origin.time, NEVER};
	bool polled = !target->grant.manual_progress ||
		      endpoint_attended(target, &stall->queue->attention, since) >= WAITING / 2;

	if (!object_alive(target, operation->origin.time + WAITING / 2)) {
		stall->cause = phrase("%s had closed its endpoint or was gone; it %s", name.text,
				      say_ending(peer).text);
	} else if (!polled) {
		stall->cause =
			phrase("%s hardly polled meanwhile, and its provider needs manual progress",
			       name.text);
		stall->blame = BLAME_APPLICATION;
	} else if (operation->arrived != NEVER) {
		stall->cause = phrase("%s received it at %s, and both sides went on polling",
				      name.text, say_moment(operation->arrived).text);
		stall->blame = BLAME_PROVIDER;
	} else if (operation->action == ACTION_SEND && !has_receive_for(operation)) {
		stall->cause = phrase("%s has no receive posted that matches it", name.text);
		stall->blame = BLAME_APPLICATION;
	}
}

static bool examine_transmit(struct inquiry *inquiry, const struct operation *operation)
{
	const struct process *process = operation->origin.process;
	const struct object *queue =
		operation->signalled ? operation->completions : operation->counter;

	/* A counter cannot say which operation is missing, or whether the program cared. */
	if (!queue || (!operation->signalled && (!process->failed || queue->queue->counts_others ||
						 operation->counted.next)))
		return false;

	struct stall stall = {.origin = operation->origin,
			      .queue = queue->queue,
			      .waited = queue_waited(queue->queue, operation->origin.time)};

	if (stall.waited < WAITING ||
	    operation->endpoint->closed < operation->origin.time + WAITING)
		return false;
	stall.awaited = "the completion of ";
	stall.what = say_operation(inquiry, operation);
	explain_transmit(inquiry, operation, &stall);
	report(inquiry, &stall);
	return true;
}

static const struct queue *queue_of_receive(const struct operation *receive,
					    const struct operation *send)
{
	const struct object *queue = receive->signalled ? receive->completions : receive->counter;

	if (!queue && send)
		queue = send->target->endpoint->completions[SIDE_RECEIVE];
	return queue ? queue->queue : NULL;
}

static const struct operation *nearest_receive(const struct mailbox *mailbox,
					       const struct operation *send)
{
	const struct operation *nearest = NULL;
	int fewest = INT32_MAX;
	unsigned left = MAX_TRIED;

	list_each(receive, &mailbox->receives, struct operation, waiting) {
		int bits = __builtin_popcountll((receive->tag ^ send->tag) & ~receive->ignore);

		if (!left-- || receive_accepts(receive, send))
			return NULL;
		if (receive->tagged && !receive->cancelled && bits <= fewest) {
			nearest = receive;
			fewest = bits;
		}
	}
	return nearest;
}

static bool examine_near_miss(struct inquiry *inquiry, const struct mailbox *mailbox)
{
	unsigned left = MAX_TRIED;

	if (mailbox->blind || mailbox->murky || mailbox->claimed || mailbox->guessed)
		return false;
	list_each_safe(send, &mailbox->sends, struct operation, waiting) {
		const struct operation *receive =
			left-- && send->tagged && !send->failed && !send->accused
				? nearest_receive(mailbox, send)
				: NULL;
		const struct queue *queue = receive ? queue_of_receive(receive, send) : NULL;
		struct spell since = {receive ? MAX(send->origin.time, receive->origin.time) : 0,
				      NEVER};

		if (left == UINT32_MAX)
			break;
		/* The wait must be the last thing that happened there, or the program got what it
		 * wanted. */
		if (!queue || queue_waited(queue, MAX(since.start, queue->last_progress)) < WAITING)
			continue;
		send->accused = true;
		report(inquiry,
		       &(struct stall){
			       .origin = receive->origin,
			       .awaited = "a message for ",
			       .what = say_operation(inquiry, receive),
			       .cause = phrase(
				       "this message was sent there and matches no receive:"),
			       .queue = queue,
			       .other = send,
			       .waited = queue_waited(queue, since.start),
			       .blame = BLAME_APPLICATION});
		return true;
	}
	return false;
}

static bool examine_refusals(struct inquiry *inquiry, const struct endpoint *endpoint,
			     enum side side)
{
	const struct origin *first = &endpoint->refusal[side].first;
	int64_t waited = endpoint->refusal[side].last - first->time;

	/* A program may fill a receive queue until it is refused, and be content. */
	if (endpoint->refusal[side].count < 3 || waited < WAITING ||
	    (side == SIDE_RECEIVE && !first->process->failed))
		return false;

	bool polled =
		endpoint_attended(endpoint->root, NULL, (struct spell){first->time, NEVER}) > 0 ||
		endpoint->root->endpoint != endpoint || !endpoint->root->grant.manual_progress;

	report(inquiry,
	       &(struct stall){
		       .origin = *first,
		       .awaited = "the provider to accept ",
		       .what = phrase("%s", call_table[first->call].name),
		       .cause = phrase("it was refused with FI_EAGAIN %" PRIu64 " times%s",
				       endpoint->refusal[side].count,
				       polled ? "" : ", and no queue was polled between the tries"),
		       .waited = waited,
		       .blame = polled ? BLAME_UNKNOWN : BLAME_APPLICATION});
	return true;
}

/* Only a process that did not leave by itself shows that it needed what it waited for. */
static int64_t waited_to_the_end(const struct process *process, const struct queue *queue,
				 int64_t since)
{
	if (!queue || attention_last(&queue->attention) < process->end - WAITING)
		return 0;
	return queue_waited(queue, MAX(since, process->last_progress));
}

static bool examine_receives(struct inquiry *inquiry, const struct process *process)
{
	list_each_reverse(receive, &process->open, struct operation, open) {
		if (receive->action != ACTION_RECEIVE || receive->cancelled ||
		    receive->endpoint->closed != NEVER)
			continue;
		if (mailbox_of(receive->endpoint)->lost_some)
			return true;

		const struct queue *queue = queue_of_receive(receive, NULL);
		int64_t waited = waited_to_the_end(process, queue, receive->origin.time);

		if (waited >= WAITING) {
			report(inquiry, &(struct stall){.origin = receive->origin,
							.awaited = "a message for ",
							.what = say_operation(inquiry, receive),
							.queue = queue,
							.waited = waited});
			return true;
		}
	}
	return false;
}

static void examine_blocked(struct inquiry *inquiry, const struct model *model,
			    const struct process *process)
{
	for (const struct strand *strand = model->strands;
	     strand < model->strands + model->strand_count; strand++) {
		const struct origin *call = &strand->blocked;
		int64_t waited = process->end - MAX(call->time, process->last_progress);

		if (call->process == process && waited >= WAITING)
			report(inquiry,
			       &(struct stall){.origin = *call,
					       .awaited = "the return of ",
					       .what = phrase("%s", call_table[call->call].name),
					       .waited = waited});
	}
}

static bool examine_near_misses(struct inquiry *inquiry, const struct process *process)
{
	bool found = false;

	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_ENDPOINT)
			found |= examine_near_miss(inquiry, &object->endpoint->own_mailbox);
	}
	return found;
}

static bool examine_transmits(struct inquiry *inquiry, const struct process *process)
{
	bool found = false;

	list_each(operation, &process->open, struct operation, open) {
		if (operation->action != ACTION_RECEIVE && !operation->cancelled &&
		    !operation->uncertain)
			found |= operation->accused || examine_transmit(inquiry, operation);
	}
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		/* Refusals behind a stuck operation are its consequence. */
		if (object->kind == KIND_ENDPOINT && !found)
			found = examine_refusals(inquiry, object->endpoint, SIDE_TRANSMIT) ||
				examine_refusals(inquiry, object->endpoint, SIDE_RECEIVE);
	}
	return found;
}

static void on_finished(void *self, struct model *model)
{
	bool *explained = allocate(model_size(model), sizeof(*explained));

	for (size_t i = 0; i < model_size(model); i++)
		explained[i] = !is_whole(&model->processes[i]) ||
			       examine_near_misses(self, &model->processes[i]);
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];

		if (!is_whole(process) || examine_transmits(self, process) || explained[i])
			continue;
		if (process->killed && !examine_receives(self, process))
			examine_blocked(self, model, process);
	}
	free(explained);
}

const struct observer stall_rule = {.finished = on_finished};
