#include "check/rules/full_queue.h"

#include "check/rules/waits/search.h"

void tell_queue(struct inquiry *inquiry, struct finding *finding, const struct object *queue,
		uint64_t size)
{
	finding_add(finding, "%s",
		    say_event(inquiry, &queue->opened,
			      phrase("%s gave room for %" PRIu64,
				     call_table[queue->opened.call].name, size)
				      .text)
			    .text);
}

void tell_none_signalled(struct inquiry *inquiry, struct finding *finding,
			 const struct object *endpoint)
{
	uint64_t depth = endpoint->grant.transmit_depth;

	finding->summary =
		phrase("%s filled a send queue with %" PRIu64 " unsignalled requests in a row",
		       say_process(inquiry, endpoint->opened.process).text, depth);
	finding->advice =
		phrase("Most adapters free those slots only when a later completion is "
		       "read, so the queue stays full. Set %s on at least one request in %" PRIu64
		       ", and read its completion.",
		       wording_for(endpoint)->signalling, depth);
}

static uint64_t depth_of(const struct object *endpoint, enum side side)
{
	return side == SIDE_TRANSMIT ? endpoint->grant.transmit_depth
				     : endpoint->grant.receive_depth;
}

static bool gave_up_at(const struct process *process, const struct origin *post)
{
	return tape_ended_badly(process->tape) &&
	       (!process->last_transmit || process->last_transmit->origin.time <= post->time);
}

static const struct queue *queue_of(const struct object *endpoint, enum side side)
{
	const struct object *queue = endpoint ? endpoint->endpoint->completions[side] : NULL;

	return queue ? queue->queue : NULL;
}

static bool waited_in_vain(const struct object *endpoint, enum side side, int64_t since)
{
	return endpoint && endpoint->opened.process->failed &&
	       waited_to_the_end(endpoint->opened.process, queue_of(endpoint, side), since) >=
		       WAITING;
}

/* Then the queue is full because nothing leaves it, which has a cause of its own. */
static bool is_stuck(const struct object *endpoint)
{
	const struct queue *queue = queue_of(endpoint, SIDE_TRANSMIT);

	list_each(operation, &work_queue_of(endpoint)->transmits, const struct operation, counted)
		if (operation->signalled)
			return work_queue_is_down(endpoint) ||
			       (queue && queue_waited(queue, MAX(operation->origin.time,
								 queue->last_progress)) >= WAITING);
	return work_queue_of(endpoint)->first_error.process;
}

static bool kept_trying(const struct refusal *refusal)
{
	return refusal->count >= 3 && refusal->last - refusal->first.time >= WAITING;
}

static bool was_last_try(const struct process *process, const struct refusal *refusal)
{
	return refusal->count && !refusal->may_retry && gave_up_at(process, &refusal->first);
}

/* A message for which no receive was left, and which somebody waited for. */
static const struct operation *starved_message(const struct object *endpoint)
{
	const struct receive_queue *queue = receive_queue_of(endpoint);
	const struct operation *send = list_first(&queue->sends, const struct operation, waiting);

	if (!send || queue->receives.count || queue->lost_track || send->cancelled)
		return NULL;
	return waited_in_vain(send->endpoint, SIDE_TRANSMIT, send->origin.time) ||
			       waited_in_vain(send->target, SIDE_RECEIVE, send->origin.time)
		       ? send
		       : NULL;
}

/* SEVERITY_USUAL stands for none: a program may post until it is refused, and go on from there. */
static enum severity harm_to_receives(const struct object *endpoint)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[SIDE_RECEIVE];
	const struct process *process = endpoint->opened.process;

	if (was_last_try(process, refusal) && process->busy_until - refusal->last < WAITING &&
	    process->last_success <= refusal->last)
		return SEVERITY_ERROR;
	if (kept_trying(refusal) && process->failed)
		return SEVERITY_ERROR;
	if (!refusal->count || !starved_message(endpoint))
		return SEVERITY_USUAL;
	/* One that went on posting did not look at the result. */
	return refusal->count > 1 || refusal->post.slots > 1 ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static enum severity harm_to_transmits(const struct object *endpoint)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[SIDE_TRANSMIT];
	const struct process *process = endpoint->opened.process;
	const struct object *peer = work_queue_peer(endpoint);

	if (is_stuck(endpoint))
		return SEVERITY_USUAL;
	if (was_last_try(process, refusal) || kept_trying(refusal))
		return SEVERITY_ERROR;
	if (waited_in_vain(endpoint, SIDE_TRANSMIT, refusal->last) ||
	    waited_in_vain(peer, SIDE_RECEIVE, refusal->last))
		return refusal->may_retry ? SEVERITY_WARNING : SEVERITY_ERROR;
	return tape_ended_badly(process->tape) ||
			       (peer && tape_ended_badly(peer->opened.process->tape))
		       ? SEVERITY_WARNING
		       : SEVERITY_USUAL;
}

static void tell_refusal(struct inquiry *inquiry, struct finding *finding,
			 const struct object *endpoint, enum side side)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[side];
	const struct api_wording *wording = wording_for(endpoint);
	const struct queue *queue = queue_of(endpoint, side);
	const char *size = work_queue_of(endpoint) ? wording->depths[side] : wording->shared_depth;
	uint64_t depth = depth_of(endpoint, side);
	uint64_t needed = MAX(refusal->held + refusal->post.slots, depth + 1);
	struct phrase what = phrase("%s of %" PRIu64 " B was refused",
				    call_table[refusal->first.call].name, refusal->target.len);

	finding->summary =
		phrase("%s of %s failed with %s: its %s queue of %" PRIu64 " was full",
		       call_table[refusal->first.call].name,
		       say_process(inquiry, endpoint->opened.process).text, wording->refusal,
		       side == SIDE_TRANSMIT ? "send" : "receive", depth);
	if (refusal->count > 1)
		phrase_add(&what, " %" PRIu64 " times in %s", refusal->count,
			   phrase_duration(refusal->last - refusal->first.time).text);
	finding_add(finding, "%s", say_event(inquiry, &refusal->first, what.text).text);
	tell_queue(inquiry, finding, endpoint, depth);
	if (refusal->held + refusal->post.slots > depth)
		finding_add(finding,
			    "the queue held %s whose completion had not been read, and the call "
			    "needed room for %" PRIu64 " more",
			    phrase_count(refusal->held, "request", "requests").text,
			    refusal->post.slots);
	if (refusal->count > 1 && queue &&
	    MAX(queue->seen_empty, queue->last_progress) < refusal->first.time)
		finding_add(finding, "its CQ was not polled between the tries");
	finding_add(finding, "no request with its context was accepted afterwards, and %s %s",
		    say_process(inquiry, endpoint->opened.process).text,
		    say_ending(endpoint->opened.process).text);
	finding->advice = phrase(
		"Raise %s from %" PRIu64 " to at least %" PRIu64
		"%s; or on %s read completions, and post again from the request that failed.",
		size, depth, needed,
		side == SIDE_TRANSMIT ? ", counting every kind of request" : "", wording->refusal);
}

/* A tape that starts late may lack some of what the queue held. */
static bool was_full(const struct object *endpoint, enum side side)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[side];
	const struct process *process = endpoint->opened.process;

	return refusal->abandoned && depth_of(endpoint, side) && is_whole(process) &&
	       (refusal->held + refusal->post.slots > depth_of(endpoint, side) ||
		process->edge != INT64_MIN);
}

static struct finding *add_for_post(struct inquiry *inquiry, enum cause cause,
				    enum severity severity, const struct object *endpoint,
				    const struct origin *post)
{
	struct claim claim = {cause,
			      severity,
			      BLAME_APPLICATION,
			      post->time,
			      key_of_origin(inquiry, post),
			      .calls = {post, &endpoint->opened}};

	if (severity == SEVERITY_ERROR) {
		claim.subjects[0] = subject_of_object(endpoint);
		claim.subjects[1] = subject_of_work_queue(work_queue_peer(endpoint));
	}
	return report_add(inquiry->report, &claim);
}

static bool examine_refusal(struct inquiry *inquiry, const struct object *endpoint, enum side side)
{
	const struct refusal *refusal = &endpoint->endpoint->refusal[side];
	enum severity severity = !was_full(endpoint, side) ? SEVERITY_USUAL
				 : side == SIDE_RECEIVE	   ? harm_to_receives(endpoint)
							   : harm_to_transmits(endpoint);

	if (!severity)
		return false;

	enum cause cause = side == SIDE_RECEIVE ? CAUSE_RECEIVE_QUEUE_FULL
			   : refusal->unsignalled >= depth_of(endpoint, side)
				   ? CAUSE_NONE_SIGNALLED
				   : CAUSE_SEND_QUEUE_FULL;
	struct finding *finding = add_for_post(inquiry, cause, severity, endpoint, &refusal->first);
	const struct operation *starved = side == SIDE_RECEIVE ? starved_message(endpoint) : NULL;

	if (starved && severity == SEVERITY_ERROR) {
		report_add_subject(inquiry->report, inquiry->kind, subject_of_operation(starved));
		report_add_subject(inquiry->report, inquiry->kind,
				   subject_of_work_queue(starved->endpoint));
	}
	if (finding)
		tell_refusal(inquiry, finding, endpoint, side);
	if (finding && starved)
		finding_add(finding, "%s; no receive was left for it",
			    say_post(inquiry, starved).text);
	if (finding && cause == CAUSE_NONE_SIGNALLED)
		tell_none_signalled(inquiry, finding, endpoint);
	return true;
}

static bool examine_oversized(struct inquiry *inquiry, const struct object *endpoint)
{
	const struct api_wording *wording = wording_for(endpoint);
	const struct process *process = endpoint->opened.process;
	struct diagnosis why = {0};
	const struct origin *post =
		wording->find_oversized ? wording->find_oversized(endpoint, &why) : NULL;

	if (!post)
		return false;

	bool is_last = !process->last_transmit || process->last_transmit->origin.time <= post->time;
	struct finding *finding = NULL;

	/* A program may find the limit by trying, and go on below it. */
	if (gave_up_at(process, post) ||
	    (is_last && waited_in_vain(endpoint, SIDE_TRANSMIT, post->time)))
		finding = add_for_post(inquiry, CAUSE_REQUEST_TOO_LARGE, SEVERITY_ERROR, endpoint,
				       post);
	else if (tape_ended_badly(process->tape))
		finding = add_for_post(inquiry, CAUSE_REQUEST_TOO_LARGE, SEVERITY_WARNING, endpoint,
				       post);
	if (!finding)
		return true;
	finding->summary = phrase("%s of %s failed: %s", call_table[post->call].name,
				  say_process(inquiry, process).text, why.reason.text);
	finding_add(finding, "%s", say_event(inquiry, post, call_table[post->call].name).text);
	finding_add(
		finding, "%s",
		say_event(inquiry, &endpoint->opened, call_table[endpoint->opened.call].name).text);
	finding_add(finding, "%s %s", say_process(inquiry, process).text, say_ending(process).text);
	finding->advice = why.advice;
	return true;
}

/* Some adapters refuse a request that is too large as they do one too many. */
bool examine_refusals(struct inquiry *inquiry, const struct object *endpoint)
{
	if (examine_oversized(inquiry, endpoint))
		return false;
	examine_refusal(inquiry, endpoint, SIDE_RECEIVE);
	return work_queue_of(endpoint) && examine_refusal(inquiry, endpoint, SIDE_TRANSMIT);
}
