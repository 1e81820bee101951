/* A send on a reliable QP had to wait, or failed, because no receive was posted for it. */
#include "check/rules/rules.h"
#include "check/verbs/qp.h"

#include <inttypes.h>
#include <sys/param.h>

/* Shorter waits are the ordinary race between a receiver that reposts and its sender. */
#define NOTICEABLE (10 * MILLISECOND)

enum { RETRY_FOR_EVER = 7, TIMER_CODES = 32 };

/* The codes double every two steps from 10 us, and zero is the longest. */
static int64_t timer_of(uint64_t code)
{
	code = code % TIMER_CODES ? code % TIMER_CODES : TIMER_CODES;
	return code == 1 ? 10 * MICROSECOND : (code % 2 ? 15 : 10) * MICROSECOND << code / 2;
}

static void tell(struct inquiry *inquiry, struct finding *finding, const struct operation *send)
{
	const struct qp *receiver = qp_of(send->target);
	uint64_t retries = qp_of(send->endpoint)->settings.rnr_retry;

	finding_add(finding, "%s", say_post(inquiry, send).text);
	if (receiver)
		finding_add(finding,
			    "the receiver's min_rnr_timer is %" PRIu64
			    ", so each try costs %s; the sender's rnr_retry is %" PRIu64 "%s",
			    receiver->settings.min_rnr_timer,
			    phrase_duration(timer_of(receiver->settings.min_rnr_timer)).text,
			    retries, retries == RETRY_FOR_EVER ? ", which means for ever" : "");
	finding->advice = phrase(
		"Post receives before the peer may send, or let the sender wait for credits.");
}

static void on_completed(void *self, const struct model *model, const struct operation *send,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;

	if (!send || !qp_of(send->endpoint) || entry->failure != FAILURE_NOT_READY)
		return;

	struct finding *finding = report_add(
		inquiry->report,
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
}

static bool refills_empty_queue(const struct operation *operation)
{
	return operation->after_none && device_of(operation->endpoint);
}

static void on_paired(void *self, const struct model *model, const struct arrival *arrival)
{
	struct inquiry *inquiry = self;
	const struct operation *send = arrival->send, *receive = arrival->receive;

	if (!receive || !receive->after_none || !qp_of(send->endpoint) ||
	    !send->endpoint->grant.reliable)
		return;

	int64_t since = MAX(send->origin.time + model->uncertainty, receive->none_since);
	/* The sender may have given up trying for a whole period of the timer. */
	int64_t timer =
		qp_of(send->target) ? timer_of(qp_of(send->target)->settings.min_rnr_timer) : 0;
	int64_t starved = receive->origin.time - since;
	int64_t delay = MAX(starved, MIN(timer, arrival->origin.time - since));

	if (starved <= 0 || delay < NOTICEABLE ||
	    arrival->origin.time >= receive->origin.process->whole_until)
		return;

	struct finding *finding = report_add(
		inquiry->report, &(struct claim){CAUSE_SEND_DELAYED, .blame = BLAME_APPLICATION,
						 .time = send->origin.time,
						 .key = key_of_origin(inquiry, &send->origin),
						 .calls = {&send->origin, &receive->origin}});

	if (!finding)
		return;
	finding->summary =
		phrase("a send of %s was held up for %s because %s had no receive posted",
		       say_process(inquiry, send->origin.process).text, phrase_duration(delay).text,
		       say_process(inquiry, receive->origin.process).text);
	tell(inquiry, finding, send);
	finding_add(finding, "%s; the queue had been empty since %s",
		    say_post(inquiry, receive).text, say_moment(receive->none_since).text);
}

const struct rule receiver_not_ready_rule = {
	.on = {.follows = refills_empty_queue, .completed = on_completed, .paired = on_paired}};
