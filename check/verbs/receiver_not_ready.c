/* A send on a reliable QP had to wait, or failed, because no receive was posted for it. */
#include "check/model/activity.h"
#include "check/rules/waits/search.h"
#include "check/verbs/qp.h"

#include <inttypes.h>
#include <sys/param.h>

enum { RETRY_FOR_EVER = 7, TIMER_CODES = 32, USUAL_TIMER = 12, NANOSECONDS_PER_BYTE = 10 };

/* A message that is first in its queue reaches its target within this. */
#define FLIGHT MILLISECOND

struct miss {
	int64_t delay;
	struct origin send, receive;
	struct phrase sent, received;
	struct period starved; /* empty if its start is not known */
	const struct object *sender, *receiver;
	uint64_t timer_code, retries;
};

/* The sends of one call site that had to wait. One stands for them all. */
struct misses {
	uint64_t key, count;
	int64_t total;
	struct miss longest, latest;
};

/* The codes double every two steps from 10 us, and zero is the longest. */
static int64_t timer_of(uint64_t code)
{
	code = code % TIMER_CODES ? code % TIMER_CODES : TIMER_CODES;
	return code == 1 ? 10 * MICROSECOND : (code % 2 ? 15 : 10) * MICROSECOND << code / 2;
}

static void tell_timer(struct finding *finding, uint64_t code, uint64_t retries)
{
	finding_add(finding,
		    "the receiver's min_rnr_timer is %" PRIu64
		    ", so each miss costs %s; the sender's rnr_retry is %" PRIu64 "%s",
		    code, phrase_duration(timer_of(code)).text, retries,
		    retries == RETRY_FOR_EVER ? ", which means for ever" : "");
	if (timer_of(code) > timer_of(USUAL_TIMER))
		phrase_add(&finding->advice,
			   " Set the receiver's min_rnr_timer to %d (%s) or less%s.", USUAL_TIMER,
			   phrase_duration(timer_of(USUAL_TIMER)).text,
			   code ? "" : ", but not to 0, which is the longest");
}

static struct phrase advise_receives(const struct object *receiver)
{
	size_t most = receiver ? receive_queue_of(receiver)->most_posted : 0;

	if (!most)
		return phrase("Post a receive before the peer can send.");
	return phrase("Keep more receives posted than the peer can send meanwhile (the most was "
		      "%zu), or let the sender wait for credits.",
		      most);
}

static struct finding *add(struct inquiry *inquiry, const struct object *receiver,
			   const struct claim *claim)
{
	struct finding *finding = report_add(inquiry->report, claim);

	if (finding)
		finding->advice = advise_receives(receiver);
	return finding;
}

static void tell(struct inquiry *inquiry, struct finding *finding, const struct operation *send)
{
	const struct qp *receiver = qp_of(send->target);

	finding_add(finding, "%s", say_post(inquiry, send).text);
	if (receiver)
		tell_timer(finding, receiver->settings.min_rnr_timer,
			   qp_of(send->endpoint)->settings.rnr_retry);
}

/* A sender that retries for ever can be timed out by its driver all the same. */
static bool timed_out_for_want_of_receive(const struct model *model, const struct operation *send)
{
	const struct receive_queue *receives =
		qp_of(send->target) ? receive_queue_of(send->target) : NULL;

	return receives && send->action == ACTION_SEND && is_whole(send->target->opened.process) &&
	       object_alive(send->target, model->now) && !work_queue_is_down(send->target) &&
	       !receives->receives.count && receives->emptied &&
	       receives->emptied < model->now - NOTICEABLE;
}

static void on_completed(void *self, const struct model *model, const struct operation *send,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;

	if (!send || !qp_of(send->endpoint) ||
	    (entry->failure != FAILURE_NOT_READY &&
	     !(entry->failure == FAILURE_TIMEOUT && timed_out_for_want_of_receive(model, send))))
		return;

	struct finding *finding =
		add(inquiry, send->target,
		    &(struct claim){CAUSE_RETRIES_EXHAUSTED,
				    model->process->failed ? SEVERITY_ERROR : SEVERITY_WARNING,
				    BLAME_APPLICATION, send->origin.time,
				    key_of_origin(inquiry, &send->origin), .calls = {&send->origin},
				    .subjects = {subject_of_operation(send),
						 subject_of_work_queue(send->endpoint)}});

	if (!finding)
		return;
	finding->summary =
		phrase("a send of %s failed because %s had no receive posted",
		       say_process(inquiry, model->process).text,
		       send->target ? say_process(inquiry, send->target->opened.process).text
				    : "its peer");
	tell(inquiry, finding, send);
	finding_add(finding, "at %s it completed with %s", say_moment(model->now).text,
		    say_error(entry->record).text);
	if (qp_of(send->endpoint)->settings.rnr_retry != RETRY_FOR_EVER)
		phrase_add(&finding->advice,
			   " With rnr_retry %d in place of %" PRIu64 ", the sender would wait.",
			   RETRY_FOR_EVER, qp_of(send->endpoint)->settings.rnr_retry);
}

/* At 100 MB/s. */
static int64_t time_on_the_wire(const struct operation *send)
{
	return (int64_t)MIN(send->len, UINT32_MAX) * NANOSECONDS_PER_BYTE;
}

/* From when the message surely lacked its receive; NEVER if it may have been behind others. */
static int64_t starved_since(const struct model *model, const struct operation *send,
			     const struct operation *receive)
{
	/* Others may have used up a shared queue while the message was merely slow. */
	bool shared = receive->endpoint != send->target;
	/* A write takes its receive only with its last packet. */
	int64_t way =
		model->uncertainty + (send->action == ACTION_WRITE ? time_on_the_wire(send) : 0);
	int64_t first = !shared && send->first_since < receive->origin.time
				? send->first_since + way
				: NEVER;

	return receive->after_none ? MIN(first, MAX(send->origin.time + way, receive->none_since))
				   : first;
}

/*
 * After a miss, the sender keeps quiet for a whole period of the timer. A receiver that then polls
 * in vain shows it, even where the tape does not say when the message was first tried.
 */
static bool sat_out_timer(const struct model *model, const struct arrival *arrival, int64_t timer,
			  int64_t starved)
{
	const struct operation *send = arrival->send;
	int64_t landed =
		MIN(arrival->origin.time, send->completed <= model->now ? send->completed : NEVER);
	int64_t quiet_since = MAX(arrival->previous, receive_used_by(arrival)->origin.time);

	if (timer < NOTICEABLE ||
	    landed - send->origin.time + model->uncertainty < timer - timer / 10)
		return false;
	return starved >= FLIGHT ||
	       arrival->polled_until >= quiet_since + timer / 2 + time_on_the_wire(send);
}

static void on_received_late(void *self, const struct model *model, const struct arrival *arrival)
{
	struct inquiry *inquiry = self;
	const struct operation *send = arrival->send, *receive = receive_used_by(arrival);

	if (!qp_of(send->endpoint) || !qp_of(send->target) || !send->endpoint->grant.reliable ||
	    receive->origin.time <= send->origin.time + model->uncertainty ||
	    arrival->origin.time >= receive->origin.process->whole_until)
		return;

	uint64_t code = qp_of(send->target)->settings.min_rnr_timer;
	struct period starved = {MIN(starved_since(model, send, receive), receive->origin.time),
				 receive->origin.time};
	int64_t delay = starved.end - starved.start, timer = timer_of(code);

	if (sat_out_timer(model, arrival, timer, delay))
		delay = MAX(roundup(delay, timer), timer);
	if (delay < NOTICEABLE)
		return;

	uint64_t key = key_of_origin(inquiry, &send->origin);
	struct misses *misses = map_obtain(&inquiry->memory, key, sizeof(*misses));

	misses->key = key;
	misses->count++;
	misses->total += delay;
	misses->latest = (struct miss){delay,
				       send->origin,
				       receive->origin,
				       say_operation(inquiry, send),
				       say_operation(inquiry, receive),
				       starved,
				       send->endpoint,
				       send->target,
				       code,
				       qp_of(send->endpoint)->settings.rnr_retry};
	if (delay > misses->longest.delay)
		misses->longest = misses->latest;
}

/* With a short timer, that wait is the scheduler's doing. */
static bool was_descheduled(const struct miss *miss)
{
	struct activity activity = {0};

	activity_add(&activity, miss->receive.process, miss->starved);
	return timer_of(miss->timer_code) < NOTICEABLE &&
	       2 * activity.kept_waiting > activity.length;
}

static const struct operation *first_open_transmit(const struct object *qp)
{
	return list_first(&work_queue_of(qp)->transmits, const struct operation, counted);
}

/* The sender waited for this send, and failed before the timer let it through. */
static bool was_given_up(const struct miss *miss)
{
	const struct operation *send = first_open_transmit(miss->sender);
	const struct process *process = miss->send.process;

	if (!send || send->origin.time != miss->send.time || !send->signalled ||
	    !send->completions || !gave_up(process))
		return false;

	const struct queue *queue = send->completions->queue;
	int64_t last = polled_last(&queue->polls);

	return last < send->arrived && process->last_progress <= last &&
	       queue_waited(queue, send->origin.time) >= NOTICEABLE;
}

static void report_misses(struct inquiry *inquiry, const struct misses *misses)
{
	bool fatal = was_given_up(&misses->latest);
	const struct miss *miss = fatal ? &misses->latest : &misses->longest;
	struct claim claim = {CAUSE_SEND_DELAYED,
			      fatal ? SEVERITY_ERROR : SEVERITY_WARNING,
			      BLAME_APPLICATION,
			      miss->send.time,
			      misses->key,
			      misses->count,
			      .calls = {&miss->send, &miss->receive}};

	if (fatal) {
		claim.subjects[0] = subject_of_work_queue(miss->sender);
		claim.subjects[1] = subject_of_work_queue(miss->receiver);
	}

	struct finding *finding =
		fatal || !was_descheduled(miss) ? add(inquiry, miss->receiver, &claim) : NULL;
	struct phrase sender = say_process(inquiry, miss->send.process);

	if (!finding)
		return;
	finding->summary =
		phrase("a send of %s was held up for %s because %s had no receive posted",
		       sender.text, phrase_duration(miss->delay).text,
		       say_process(inquiry, miss->receive.process).text);
	finding_add(finding, "%s", say_event(inquiry, &miss->send, miss->sent.text).text);
	finding_add(finding, "%s; it came %s after the send",
		    say_event(inquiry, &miss->receive, miss->received.text).text,
		    phrase_duration(miss->receive.time - miss->send.time).text);
	tell_timer(finding, miss->timer_code, miss->retries);
	if (misses->count > 1)
		finding_add(finding, "%" PRIu64 " sends from there lost %s in all", misses->count,
			    phrase_duration(misses->total).text);
	if (fatal)
		finding_add(finding, "%s stopped polling before the send went through, and %s",
			    sender.text, say_ending(miss->send.process).text);
}

/* The run ended before the timer had run out, though the receive was there by then. */
static void examine_open_send(struct inquiry *inquiry, const struct model *model,
			      const struct object *qp)
{
	const struct operation *send = first_open_transmit(qp);

	if (!send || send->action != ACTION_SEND || !send->signalled || !send->completions ||
	    send->arrived != NEVER || send->cancelled || !qp->grant.reliable ||
	    !qp_of(send->target) || work_queue_is_down(qp) || work_queue_is_down(send->target) ||
	    !is_whole(send->origin.process) || !is_whole(send->target->opened.process))
		return;

	const struct operation *receive = receive_in_line_for(send);
	const struct process *process = send->origin.process;
	int64_t timer = timer_of(qp_of(send->target)->settings.min_rnr_timer),
		last = polled_last(&send->completions->queue->polls);

	if (!receive || receive->origin.time - FLIGHT < starved_since(model, send, receive) ||
	    last < receive->origin.time || last - receive->origin.time > timer ||
	    last - send->origin.time < NOTICEABLE || !process->failed)
		return;

	bool fatal = gave_up(process) && last >= process->busy_until - NOTICEABLE;

	if (!fatal && last - send->origin.time < WAITING)
		return;

	struct finding *finding =
		add(inquiry, send->target,
		    &(struct claim){CAUSE_SEND_DELAYED, fatal ? SEVERITY_ERROR : SEVERITY_WARNING,
				    BLAME_APPLICATION, send->origin.time,
				    key_of_origin(inquiry, &send->origin),
				    .calls = {&send->origin, &receive->origin},
				    .subjects = {subject_of_work_queue(qp),
						 subject_of_work_queue(send->target)}});

	if (!finding)
		return;
	finding->summary = phrase(
		"a send of %s was still held up after %s because %s had had no receive posted",
		say_process(inquiry, process).text, phrase_duration(last - send->origin.time).text,
		say_process(inquiry, receive->origin.process).text);
	tell(inquiry, finding, send);
	finding_add(finding, "%s; it came %s after the send", say_post(inquiry, receive).text,
		    phrase_duration(receive->origin.time - send->origin.time).text);
	finding_add(finding, "%s %s", say_process(inquiry, process).text, say_ending(process).text);
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;

	map_each(slot, &inquiry->memory)
		report_misses(inquiry, slot->value);
	for (size_t i = 0; i < model_size(model); i++) {
		endpoints_each(object, &model->processes[i])
			if (qp_of(object))
				examine_open_send(inquiry, model, object);
	}
}

const struct rule receiver_not_ready_rule = {.on = {.completed = on_completed,
						    .received_late = on_received_late,
						    .finished = on_finished}};
