/*
 * Sleeping on a channel while a completion lies in its CQ. An arming gives one event, for the next
 * completion that comes, and none for those that are there already.
 *
 * A program may wait on the channel's descriptor with poll or epoll, which the tape shows only as
 * time without calls. That could as well be work, so it needs more evidence.
 */
#include "check/model/activity.h"
#include "check/rules/waits/search.h"
#include "check/verbs/qp.h"

/* Less time without calls can be the ending itself, of a process that is killed on a busy node. */
#define LONG_SLEEP (3 * WAITING)

struct sleeper {
	const struct model *model;
	const struct process *process;
	const struct object *object; /* the CQ */
	const struct cq *cq;
	const struct queue *queue;

	/* The oldest transmit, its own or a peer's, whose completion it has not read. */
	const struct operation *unread;
	bool would_wake; /* one of those came late enough to raise an event */
};

static bool is_armed(const struct sleeper *sleeper)
{
	return sleeper->queue->arming != UNARMED;
}

static bool is_message(const struct sleeper *sleeper)
{
	return sleeper->unread->origin.process != sleeper->process ||
	       sleeper->unread->completions != sleeper->object;
}

static void consider(struct sleeper *sleeper, const struct operation *transmit, bool arrives)
{
	const struct process *process = sleeper->process, *sender = transmit->origin.process;
	int64_t posted = transmit->origin.time;
	bool counts = sleeper->queue->arming == ARMED || (arrives && transmit->solicits);

	if (is_armed(sleeper) && counts &&
	    !model_surely_before(sleeper->model, sender, posted, process, sleeper->cq->armed.time))
		sleeper->would_wake = true;
	if (!sleeper->unread || posted < sleeper->unread->origin.time)
		sleeper->unread = transmit;
}

static bool is_sound(const struct operation *transmit)
{
	return !transmit->failed && !transmit->cancelled && !transmit->uncertain &&
	       transmit->target && !work_queue_is_down(transmit->endpoint);
}

/* Only the first messages are looked at, since the rest lie behind them. */
static void consider_arrivals(struct sleeper *sleeper, const struct list *transmits,
			      size_t receives)
{
	list_each(transmit, transmits, const struct operation, waiting) {
		if (!receives--)
			break;
		if (!transmit->failed && !transmit->cancelled &&
		    transmit->target->endpoint->completions[SIDE_RECEIVE] == sleeper->object &&
		    (transmit->action == ACTION_SEND || transmit->has_data) &&
		    (transmit->completed != NEVER || is_sound(transmit)))
			consider(sleeper, transmit, true);
	}
}

static void consider_own(struct sleeper *sleeper, const struct object *qp)
{
	list_each(transmit, &work_queue_of(qp)->transmits, const struct operation, counted) {
		if (!transmit->signalled)
			continue;

		bool answered = !qp->grant.reliable || transmit->arrived != NEVER ||
				(is_sound(transmit) && !work_queue_is_down(transmit->target) &&
				 object_alive(transmit->target, transmit->origin.time + WAITING) &&
				 (transmit->action != ACTION_SEND || has_receive_for(transmit)));

		if (answered && !transmit->cancelled && !transmit->uncertain)
			consider(sleeper, transmit, false);
		return;
	}
}

/* A program may leave its send completions for later, while it waits for a message. */
static bool can_be_woken_by_message(const struct sleeper *sleeper)
{
	endpoints_each(object, sleeper->process) {
		const struct object *other = object->endpoint->completions[SIDE_RECEIVE];
		const struct cq *cq = other ? other->details : NULL;

		if (cq && cq->channel == sleeper->cq->channel && other->queue->arming != UNARMED &&
		    receive_queue_of(object)->receives.count &&
		    (other != sleeper->object || other->queue->arming == ARMED_FOR_SOLICITED))
			return true;
	}
	return false;
}

static void find_unread(struct sleeper *sleeper)
{
	endpoints_each(object, sleeper->process) {
		const struct receive_queue *queue = &object->endpoint->own_receive_queue;

		if (!queue->lost_track && object->grant.device) {
			consider_arrivals(sleeper, &queue->sends, queue->receives.count);
			consider_arrivals(sleeper, &queue->writes, queue->receives.count);
		}
	}
	if (sleeper->unread || can_be_woken_by_message(sleeper))
		return;
	endpoints_each(object, sleeper->process)
		if (qp_of(object) &&
		    object->endpoint->completions[SIDE_TRANSMIT] == sleeper->object)
			consider_own(sleeper, object);
}

/* An empty poll after the arming, or after the completion was due, clears the sleeper. */
static enum cause cause_of(const struct sleeper *sleeper)
{
	const struct operation *unread = sleeper->unread;
	const struct queue *queue = sleeper->queue;
	int64_t armed = sleeper->cq->armed.time, due = unread->completed == NEVER
							       ? unread->origin.time + WAITING
							       : unread->completed;

	if (sleeper->would_wake || model_surely_before(sleeper->model, unread->origin.process, due,
						       sleeper->process, queue->seen_empty))
		return CAUSE_NONE;
	if (!is_armed(sleeper))
		return CAUSE_NOT_ARMED;
	if (!sleeper->cq->arms)
		return CAUSE_NONE;
	if (queue->arming == ARMED_FOR_SOLICITED && !(is_message(sleeper) && unread->solicits))
		return CAUSE_NOT_SOLICITED;
	if (queue->seen_empty >= armed)
		return CAUSE_NONE;
	return queue->last_progress > armed ? CAUSE_NOT_DRAINED : CAUSE_ARMED_LATE;
}

/* A sender that solicits at times may be in the middle of a batch. */
static bool may_be_a_batch(const struct sleeper *sleeper, enum cause cause)
{
	return cause == CAUSE_NOT_SOLICITED && is_message(sleeper) && !gave_up(sleeper->process) &&
	       work_queue_of(sleeper->unread->endpoint) &&
	       work_queue_of(sleeper->unread->endpoint)->solicits;
}

/* The longest time without a call since then, and the call before it. */
static int64_t absence_since(const struct process *process, int64_t since, struct origin *before)
{
	struct activity activity = {0};
	int64_t last = process->end - MAX(since, process->busy_until);

	activity_add(&activity, process, (struct period){since, process->end});
	*before = last >= activity.away || !activity.last_call.process ? process->last_call
								       : activity.last_call;
	return MAX(last, activity.away);
}

/* Whether the time without calls was a wait for this CQ's event, and could not be other work. */
static bool slept_outside(const struct sleeper *sleeper, enum cause cause,
			  const struct origin *before, int64_t absent)
{
	const struct process *process = sleeper->process;
	const struct cq *cq = sleeper->cq;
	bool failed = gave_up(process);
	bool after_arming = before->call == CALL_IBV_REQ_NOTIFY_CQ;

	if (absent < (failed ? WAITING : LONG_SLEEP) || blocked_call(sleeper->model, process) ||
	    (!failed && state_of(sleeper->model, process) != STATE_ASLEEP &&
	     state_of(sleeper->model, process) != STATE_AWAY))
		return false;
	if (cause == CAUSE_ARMED_LATE)
		return after_arming || (failed && is_message(sleeper));
	if (!is_message(sleeper))
		return false;
	if (cause != CAUSE_NOT_ARMED)
		return failed || (cause == CAUSE_NOT_SOLICITED &&
				  (after_arming || sleeper->queue->seen_empty >= before->time));
	/* Many programs make a channel that they do not use; those poll instead. */
	if (!cq->events)
		return failed && sleeper->queue->last_progress == sleeper->object->opened.time;
	return failed || cq->arms == 1 ||
	       polled_last(&sleeper->queue->polls) > sleeper->queue->last_progress;
}

static void explain(const struct sleeper *sleeper, struct wait *wait)
{
	static const char drain[] =
		"call ibv_poll_cq until it returns 0, and only then wait for the next event.";
	const struct cq *cq = sleeper->cq;
	const char *this = sleeper->unread && is_message(sleeper) ? "this message"
								  : "this request's completion";

	if (wait->cause == CAUSE_ARMED_LATE) {
		wait->reason =
			phrase("ibv_req_notify_cq at %s came after %s, and no poll followed:",
			       say_moment(cq->armed.time).text, this);
		wait->advice = phrase("A completion that is there already raises no event. After "
				      "ibv_req_notify_cq, %s",
				      drain);
	} else if (wait->cause == CAUSE_NOT_DRAINED) {
		wait->reason = phrase("after ibv_req_notify_cq at %s it did not poll until the CQ "
				      "was empty, and left %s there:",
				      say_moment(cq->armed.time).text, this);
		wait->advice = phrase(
			"One event can stand for many completions. After ibv_req_notify_cq, %s",
			drain);
	} else if (wait->cause == CAUSE_NOT_SOLICITED) {
		wait->reason = phrase(
			"ibv_req_notify_cq at %s had solicited_only set, so %s raises no event:",
			say_moment(cq->armed.time).text, this);
		wait->advice =
			phrase("Pass 0 for solicited_only%s.",
			       is_message(sleeper)
				       ? ", or post that message with IBV_SEND_SOLICITED"
				       : ": a request that succeeds never counts as solicited");
	} else {
		wait->reason = cq->events
				       ? phrase("the event at %s used up the last "
						"ibv_req_notify_cq, and the CQ was not armed again",
						say_moment(cq->woken.time).text)
				       : phrase("the CQ was never armed with ibv_req_notify_cq");
		if (sleeper->unread)
			phrase_add(&wait->reason, ", so %s raises no event:", this);
		wait->advice = phrase("Call ibv_req_notify_cq before the first wait and after "
				      "every event. Then %s",
				      drain);
	}
}

static bool settle(struct search *search, const struct sleeper *sleeper, enum cause cause,
		   const struct origin *origin, int64_t waited)
{
	const struct operation *unread = sleeper->unread;
	bool inside = origin->call == CALL_IBV_GET_CQ_EVENT &&
		      origin->time == sleeper->cq->channel->queue->last_poll.time;

	search->wait = (struct wait){
		.origin = *origin,
		.awaited = inside ? "an event in " : "an event, ",
		.what = inside ? phrase("%s", call_table[origin->call].name)
			       : phrase("outside the library after %s",
					call_table[origin->call].name),
		.cause = cause,
		.other = unread,
		.waited = waited,
		.blame = BLAME_APPLICATION,
		.count = 1,
		.explained =
			unread &&
			(is_explained(search->inquiry, subject_of_operation(unread)) ||
			 is_explained(search->inquiry, subject_of_work_queue(unread->endpoint)))};
	explain(sleeper, &search->wait);
	return true;
}

/* Nothing can wake a lone thread if no CQ of its channel is armed. */
static bool can_never_wake(const struct sleeper *sleeper)
{
	vector_each(member, &sleeper->cq->channel->queue->members) {
		const struct cq *cq = (*member)->details;

		if (!cq || (*member)->queue->arming != UNARMED || cq->arms > cq->events ||
		    (*member)->queue->seen_empty >
			    polled_last(&sleeper->cq->channel->queue->polls) - WAITING)
			return false;
	}
	/* One thread of a tape stands for the records that belong to none. */
	return sleeper->process->tape->threads.count <= 2 && sleeper->process->edge == INT64_MIN;
}

/* A program whose own time limit ran out may poll once more, and fail over what it finds. */
static bool find_oversleeping(struct search *search, struct sleeper *sleeper)
{
	const struct process *process = sleeper->process;

	for (size_t i = 0; i < process->tape->threads.count && gave_up(process) &&
			   sleeper->queue->arming == ARMED;
	     i++) {
		const struct arrival *arrival =
			search->model->threads[process->first_thread + i].last_arrival;
		int64_t armed = sleeper->cq->armed.time;
		struct origin before;

		if (!arrival || arrival->completions != sleeper->object || !arrival->send ||
		    !sleeper->cq->arms || arrival->origin.time < armed + WAITING ||
		    process->busy_until - arrival->origin.time >= WAITING ||
		    !model_surely_before(search->model, arrival->send->origin.process,
					 arrival->send->completed, process, armed) ||
		    absence_since(process, armed, &before) < WAITING ||
		    before.call != CALL_IBV_REQ_NOTIFY_CQ)
			continue;
		sleeper->unread = arrival->send;
		return settle(search, sleeper, CAUSE_ARMED_LATE, &sleeper->cq->armed,
			      arrival->origin.time - armed);
	}
	return false;
}

static bool find_in(struct search *search, struct sleeper *sleeper)
{
	const struct process *process = sleeper->process;
	const struct queue *channel = sleeper->cq->channel->queue;

	if (!sleeper->unread)
		return find_oversleeping(search, sleeper);

	enum cause cause = cause_of(sleeper);
	int64_t since =
		MAX(sleeper->unread->origin.time, is_armed(sleeper) ? sleeper->cq->armed.time : 0);
	int64_t waited = waited_to_the_end(process, channel, since);
	struct origin before;

	if (!cause || may_be_a_batch(sleeper, cause) || sleeper->object->closed < since + WAITING)
		return false;
	/* Another thread may poll the CQ when its work is done. */
	if (waited >= WAITING)
		return (cause != CAUSE_NOT_ARMED || process->tape->threads.count <= 2 ||
			sleeper->cq->events ||
			sleeper->queue->last_progress == sleeper->object->opened.time) &&
		       settle(search, sleeper, cause, &channel->last_poll, waited);
	waited = absence_since(process, MAX(since, process->last_progress), &before);
	return slept_outside(sleeper, cause, &before, waited) &&
	       settle(search, sleeper, cause, &before, waited);
}

bool find_missed_wakeup(struct search *search)
{
	const struct process *process = search->process;
	struct sleeper deaf = {0};

	if (!process->failed || is_opaque(process, search->model->now))
		return false;
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind != KIND_COMPLETIONS || object->queue->arming == NEEDS_NO_ARMING)
			continue;

		struct sleeper sleeper = {search->model, process, object, object->details,
					  .queue = object->queue};

		find_unread(&sleeper);
		if (find_in(search, &sleeper))
			return true;
		if (!sleeper.unread &&
		    waited_to_the_end(process, sleeper.cq->channel->queue, 0) >= WAITING &&
		    can_never_wake(&sleeper))
			deaf = sleeper;
	}
	return deaf.cq &&
	       settle(search, &deaf, CAUSE_NOT_ARMED, &deaf.cq->channel->queue->last_poll,
		      waited_to_the_end(process, deaf.cq->channel->queue, 0));
}
