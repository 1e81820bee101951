/* An accepted send never arrived, although a receive waited for it and both sides polled. */
#include "check/model/queues.h"
#include "check/rules/rules.h"

#include <sys/param.h>

/* A large message gets as long as it takes at 100 MB/s. */
enum { NANOSECONDS_PER_BYTE = 10 };
/* A provider that is polled has begun to read a source by then. */
#define TIME_TO_START (50 * MILLISECOND)

static const struct operation *receive_for(const struct operation *send, uint64_t *left)
{
	list_each(receive, &receive_queue_of(send->target)->receives, const struct operation,
		  waiting) {
		if (!*left)
			break;
		--*left;
		if (receive_accepts(receive, send) && !receive->cancelled && !receive->uncertain &&
		    !receive->claims && receive->len >= send->len)
			return receive;
	}
	return NULL;
}

/* While earlier messages still come in, this one may just be further back in the queue. */
static struct period window_for(const struct model *model, const struct operation *send,
				const struct operation *receive)
{
	struct channel channel = model_channel(send);
	struct period window = {MAX(send->origin.time, receive->origin.time),
				MIN(receive->endpoint->closed, send->target->closed)};

	if (channel.newest_arrived < send->serial && channel.newest_arrived)
		window.start = MAX(window.start, channel.last_arrival);
	window.start += model->uncertainty;
	return window;
}

static int64_t time_both_waited(const struct operation *send, const struct queue *queue,
				struct period window)
{
	const struct object *sender = send->endpoint;

	window.end = MIN(window.end, queue->error_waits_since);
	if (queue->arming != NEEDS_NO_ARMING || queue_only_driven(queue, window.start))
		window.end = MIN(window.end, queue->seen_empty);
	if (send->delivery_complete && send->completed != NEVER && !send->guessed)
		return polled_within(&queue->polls, window);
	window.end = MIN(window.end, MIN(sender->closed, sender->opened.process->end));
	return sender->grant.manual_progress ? endpoint_polled(sender, &queue->polls, window)
					     : polled_within(&queue->polls, window);
}

/* A source that is freed too early stops a message as well. */
static bool source_has_stayed(const struct model *model, const struct operation *send,
			      int64_t needed)
{
	return send->completed != NEVER || send->injects || !send->len || model->of_replay ||
	       call_has(send->origin.call, TRAIT_SILENT) ||
	       send->source_seen >= needed + (send->source_lost ? WAITING : TIME_TO_START);
}

static struct phrase advice_for(const struct operation *send, bool stayed)
{
	if (stayed)
		return phrase(
			"A provider must deliver what it accepts, or else refuse it or report an "
			"error. Replay on another provider or version to compare.");
	return phrase(
		"Check that the %" PRIu64 " B at 0x%" PRIx64
		" are not freed before the send is over. fabtape replay keeps its buffers, so if "
		"the message is lost there too, the provider loses it.",
		send->len, send->buf);
}

static void report(struct inquiry *inquiry, const struct operation *send,
		   const struct operation *receive, int64_t waited, bool stayed)
{
	struct finding *finding =
		report_add(inquiry->report,
			   &(struct claim){CAUSE_NEVER_ARRIVED,
					   .blame = stayed ? BLAME_PROVIDER : BLAME_UNKNOWN,
					   .time = send->origin.time, .key = send->origin.call,
					   .calls = {&send->origin, &receive->origin},
					   .subjects = {subject_of_operation(send),
							subject_of_receive_queue(send->target)}});

	if (!finding)
		return;
	finding->summary = phrase("%s accepted a message from %s that never reached %s",
				  send->endpoint->grant.provider,
				  say_process(inquiry, send->origin.process).text,
				  say_process(inquiry, receive->origin.process).text);
	finding_add(finding, "%s", say_post(inquiry, send).text);
	if (send->signalled)
		finding_add(finding, "the send %s",
			    send->completed == NEVER ? "never completed"
						     : "completed without an error");
	if (!stayed)
		finding_add(finding,
			    "nothing shows that its source stayed until the provider had read it");
	else if (send->completed == NEVER && send->source_seen)
		finding_add(finding, "its source was still as posted at %s",
			    say_moment(send->source_seen).text);
	finding_add(finding, "%s; it matches, and stayed posted", say_post(inquiry, receive).text);
	finding_add(finding, "the endpoint is reliable, and both sides polled as needed for %s",
		    phrase_duration(waited).text);
	finding->advice = advice_for(send, stayed);
	finding->imitation =
		phrase("drop:call=%s,size=%" PRIu64, call_table[send->origin.call].row, send->len);
}

static void examine(struct inquiry *inquiry, const struct model *model,
		    const struct operation *send, uint64_t *left)
{
	if (!send->endpoint->grant.reliable || send->failed || send->cancelled || send->uncertain ||
	    send->interchangeable || !is_whole(send->origin.process) ||
	    (send->source_gone && is_explained(inquiry, subject_of_operation(send))))
		return;

	/* On a work queue, a send that has not completed may yet be retried, or be behind an error.
	 */
	if (work_queue_of(send->endpoint) &&
	    (send->completed == NEVER || send->guessed ||
	     is_explained(inquiry, subject_of_work_queue(send->endpoint)) ||
	     work_queue_is_down(send->target)))
		return;

	const struct operation *receive = receive_for(send, left);

	if (!receive)
		return;

	const struct object *queue = receive->completions
					     ? receive->completions
					     : send->target->endpoint->completions[SIDE_RECEIVE];
	struct period window = window_for(model, send, receive);
	int64_t waited = queue ? time_both_waited(send, queue->queue, window) : 0;

	if (waited < WAITING + (int64_t)MIN(send->len, UINT32_MAX) * NANOSECONDS_PER_BYTE)
		return;
	report(inquiry, send, receive, waited, source_has_stayed(model, send, window.start));
}

static void examine_queue(struct inquiry *inquiry, const struct model *model,
			  const struct receive_queue *receive_queue)
{
	uint64_t left = comparisons_allowed(receive_queue);

	if (receive_queue_is_blind(receive_queue) || receive_queue->lost_track ||
	    receive_queue->claimed || !receive_queue->receives.count)
		return;
	list_each(send, &receive_queue->sends, const struct operation, waiting)
		examine(inquiry, model, send, &left);
	if (!left)
		note_limit(inquiry, "too many messages and receives lie unmatched");
}

static void on_finished(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];

		map_each(slot, &process->objects) {
			const struct object *object = slot->value;

			if (object->kind != KIND_ENDPOINT || !is_whole(process) ||
			    is_opaque(process, model->now))
				continue;
			examine_queue(self, model, &object->endpoint->own_receive_queue);
		}
	}
}

const struct rule lost_message_rule = {.on = {.finished = on_finished}};
