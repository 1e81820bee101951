#include "check/rules/failed_connection.h"

#include "check/rules/requests.h"

#include <sys/param.h>

static bool is_caller(const struct connection *connection)
{
	return !is_done(&connection->requested) && !is_done(&connection->listened) &&
	       connection->far.text;
}

static int64_t failed_at(const struct connection *connection)
{
	return connection->failed.time + (connection->failure ? connection->failure->span : 0);
}

static const struct connection *last_to_fail(const struct process *process)
{
	const struct connection *last = NULL;

	connections_of(connection, process)
		if (is_done(&connection->failed) &&
		    (!last || failed_at(connection) > failed_at(last)))
			last = connection;
	return last;
}

/* A caller may go on to prepare another try; only a connection shows that it worked. */
static bool was_made_good(const struct connection *failed)
{
	const struct process *process = failed->process;
	int64_t time = failed->failed.time;

	connections_of(other, process)
		if (is_caller(failed) ? is_done(&other->established) && other->started.time > time
				      : MAX(other->bound.time, MAX(other->listened.time,
								   other->established.time)) > time)
			return true;
	map_each(slot, &process->objects)
		if (!is_caller(failed) && ((const struct object *)slot->value)->opened.time > time)
			return true;
	return process->last_success > time;
}

struct tries {
	uint64_t count;
	int64_t first;
};

static struct tries tries_like(const struct connection *failed)
{
	struct tries tries = {0, NEVER};

	connections_of(other, failed->process) {
		if (other == failed || (is_done(&other->failed) && is_caller(failed) &&
					other->far.text == failed->far.text)) {
			tries.count++;
			tries.first = MIN(tries.first, failed_at(other));
		}
	}
	return tries;
}

/* SEVERITY_USUAL if it did no harm. A caller that still runs may yet get through. */
static enum severity harm_of(const struct connection *failed)
{
	const struct process *process = failed->process;

	if (!is_whole(process) || was_made_good(failed))
		return SEVERITY_USUAL;
	if (tape_ended_badly(process->tape))
		return MIN(process->end, process->busy_until + WAITING) - failed_at(failed) <
				       OUTLIVED
			       ? SEVERITY_ERROR
			       : SEVERITY_USUAL;
	if (!process->killed || !is_caller(failed) ||
	    process->end - tries_like(failed).first < WAITING)
		return SEVERITY_USUAL;
	return process->tape->running || process->tape->last_seen_alive ? SEVERITY_WARNING
									: SEVERITY_ERROR;
}

static void explain_address_in_use(const struct inquiry *inquiry, const struct model *model,
				   const struct connection *failed, struct diagnosis *diagnosis)
{
	diagnosis->cause = CAUSE_ADDRESS_IN_USE;
	diagnosis->reason = phrase("the port of %s is in use", say_name(&failed->own));
	diagnosis->advice = phrase("End the program that has the port, or take another port.");
	connections_each(other, model) {
		if (other == failed || !other->own.text || !failed->own.text ||
		    !is_done_by(&other->bound, failed->failed.time) || is_done(&other->failed) ||
		    connection_end(other) < failed->failed.time ||
		    other->process->scope != failed->process->scope ||
		    other->own.name.port_key != failed->own.name.port_key)
			continue;
		diagnosis->blame = BLAME_APPLICATION;
		diagnosis->earlier = other->bound;
		diagnosis->earlier_did =
			phrase("%s took %s", call_table[other->bound.call].name, other->own.text);
		diagnosis->reason = phrase("the port of %s is in use by %s", failed->own.text,
					   say_process(inquiry, other->process).text);
		diagnosis->advice = phrase("Give each listener a port of its own, or port 0.");
	}
}

/* What the other side's tape shows counts only where it fits the error. */
static enum cause cause_by_fate(const struct connection *failed, const struct fate *fate)
{
	enum trouble trouble = failed->trouble;
	bool answered = fate->kind >= FATE_REJECTED;

	if (trouble == TROUBLE_NO_ANSWER)
		return fate->kind == FATE_UNANSWERED || fate->kind == FATE_UNREAD ||
				       fate->kind == FATE_ACCEPT_FAILED
			       ? CAUSE_UNREACHABLE
			       : CAUSE_NONE;
	if (fate->kind == FATE_NO_LISTENER &&
	    (trouble == TROUBLE_NO_LISTENER || trouble == TROUBLE_REFUSED || fate->near))
		return trouble == TROUBLE_REJECTED && !fate->near ? CAUSE_NONE : CAUSE_NO_LISTENER;
	return answered && trouble != TROUBLE_NO_LISTENER ? CAUSE_REJECTED : CAUSE_NONE;
}

static bool had_crashed(const struct connection *other, int64_t time)
{
	return other && other->process->tape->ending == ENDING_SIGNAL &&
	       tape_ended_badly(other->process->tape) && other->process->end <= time + WAITING;
}

/* CAUSE_NONE if the crash of the other side says all. */
static struct diagnosis diagnose(const struct inquiry *inquiry, const struct model *model,
				 const struct connection *failed)
{
	struct diagnosis own = {.cause = CAUSE_CALL_FAILED}, by_fate = {.cause = CAUSE_NONE};
	struct fate fate = {.kind = FATE_UNKNOWN};

	connection_wording(&failed->failed)->diagnose(failed, &own);
	if (failed->trouble == TROUBLE_ADDRESS_IN_USE)
		explain_address_in_use(inquiry, model, failed, &own);
	if (is_done(&failed->dialled) &&
	    (failed->trouble != TROUBLE_OTHER || own.cause == CAUSE_CONNECTION_FAILED))
		fate = fate_of(model, failed, failed_at(failed),
			       failed->trouble != TROUBLE_NO_ANSWER);
	if (failed->process->end > failed_at(failed) &&
	    (had_crashed(fate.listener, failed_at(failed)) ||
	     had_crashed(failed->peer, failed_at(failed)) ||
	     (fate.near && name_reaches(&failed->far, &fate.near->own) &&
	      had_crashed(fate.near, failed_at(failed)))))
		return by_fate;

	enum cause cause = cause_by_fate(failed, &fate);

	if (!cause)
		return own;
	fate_explain(inquiry, failed, &fate, failed_at(failed), &by_fate);
	by_fate.cause = cause;
	by_fate.evidence[countof(own.evidence) - 1] = own.evidence[0];
	if (!by_fate.advice.text[0])
		by_fate.advice = own.advice;
	return by_fate;
}

static void tell(struct inquiry *inquiry, struct finding *finding, const struct connection *failed,
		 const struct origin *call, const struct diagnosis *diagnosis)
{
	const struct process *process = failed->process;
	struct phrase failure = connection_wording(&failed->failed)->say_failure(failed->failure);
	struct phrase what = phrase("%s", call_table[call->call].name);
	uint64_t tries = tries_like(failed).count;

	if (is_caller(failed))
		phrase_add(&what, " to %s", failed->far.text);
	if (tries > 1)
		phrase_add(&what, ", the last of %" PRIu64 " tries", tries);
	finding->summary = phrase("%s of %s %s%s%s", call_table[call->call].name,
				  say_process(inquiry, process).text, failure.text,
				  diagnosis->reason.text[0] ? ": " : "", diagnosis->reason.text);
	finding_add(finding, "%s", say_event(inquiry, call, what.text).text);
	if (diagnosis->earlier.process)
		finding_add(
			finding, "%s",
			say_event(inquiry, &diagnosis->earlier, diagnosis->earlier_did.text).text);
	if (call != &failed->failed)
		finding_add(finding, "%s",
			    say_event(inquiry, &failed->failed, phrase("it %s", failure.text).text)
				    .text);
	for (size_t i = 0; i < countof(diagnosis->evidence); i++)
		if (diagnosis->evidence[i].text[0])
			finding_add(finding, "%s", diagnosis->evidence[i].text);
	finding_add(finding, "'%.100s' then %s", process->tape->command, say_ending(process).text);
	finding->advice = diagnosis->advice.text[0]
				  ? diagnosis->advice
				  : phrase("Compare with a run that works: fabtape diff A B.");
}

bool report_failed_connection(struct inquiry *inquiry, const struct model *model,
			      const struct process *process, const struct origin *failed_call)
{
	const struct connection *failed = last_to_fail(process);
	enum severity severity = failed ? harm_of(failed) : SEVERITY_USUAL;

	if (!severity)
		return false;

	enum action action = call_table[failed->failed.call].action;
	bool by_event = action == ACTION_EVENT || action == ACTION_POLL;
	bool is_same_call = failed_call && failed_call->time == failed->failed.time;

	/* A connection manager passes on the failure of a call that it made, which says more. */
	if (failed_call && !by_event && failed_call->time < failed->failed.time)
		return false;

	struct diagnosis diagnosis = diagnose(inquiry, model, failed);
	const struct origin *call =
		by_event && is_done(&failed->started) ? &failed->started : &failed->failed;

	if (!diagnosis.cause || (is_same_call && diagnosis.cause == CAUSE_CALL_FAILED))
		return is_same_call && !diagnosis.cause;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){diagnosis.cause, severity, diagnosis.blame, failed_at(failed),
				.key = hash_pair(key_of_origin(inquiry, call), failed->trouble),
				.calls = {call},
				.earlier = diagnosis.earlier.process ? &diagnosis.earlier : NULL,
				.subjects = {subject_of_process(process)}});

	if (finding) {
		tell(inquiry, finding, failed, call, &diagnosis);
		finding->waited =
			!tape_ended_badly(process->tape) || failed->trouble == TROUBLE_NO_ANSWER;
	}
	return is_same_call;
}
