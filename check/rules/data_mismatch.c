/* Bytes at the destination are not the bytes that were sent. */
#include "check/rules/stale_registration.h"
#include "check/rules/unannounced.h"

static const char *const promises[] = {
	[PROMISE_NONE] = "nothing promised that the write would be in place before the message",
	[PROMISE_ORDER] = "the message may not overtake the write",
	[PROMISE_DELIVERY] = "the write's completion had been read, and promises delivery",
	[PROMISE_FENCE] = "the message was fenced behind the write, so the data had to be in place",
	[PROMISE_FLUSH] =
		("a read that is ordered behind the write had completed, so the data had to "
		 "be in place"),
	[PROMISE_ARRIVAL] =
		"the rest of the write had arrived, so those bytes are damaged and not late",
	[PROMISE_COMPLETION] = "a completion at the destination promises that the data is in place",
};

static const char *const promises_to_flag[] = {
	[PROMISE_NONE] = "nothing promised that the write would be in place before the flag",
	[PROMISE_ORDER] =
		"the endpoint keeps the two in order, so the flag may not overtake the write",
	[PROMISE_FENCE] = "the flag was fenced behind the write, so the data had to be in place",
};

static const char *const sources[] = {
	[SOURCE_UNKNOWN] = "nothing shows whether that part of the source stayed as it was posted",
	[SOURCE_KEPT] = "that part of the source was still as posted when its completion was read",
	[SOURCE_INJECTED] = "the provider had to take the bytes during the post",
	[SOURCE_NOT_READ_AGAIN] = ("the sender had made no call in that domain since the post, and "
				   "this provider reads a source only inside calls"),
};

static enum blame blame_of(const struct mismatch *mismatch, struct suspects suspects)
{
	/* An adapter has no copy of an earlier message, but a provider in software may. */
	if (suspects.source && mismatch->sent_before &&
	    work_queue_of(mismatch->operation->endpoint))
		return BLAME_APPLICATION;
	if (suspects.source || suspects.destination)
		return BLAME_UNKNOWN;
	if (mismatch->promise == PROMISE_NONE)
		return BLAME_APPLICATION;
	return mismatch->source == SOURCE_UNKNOWN ? BLAME_UNKNOWN : BLAME_PROVIDER;
}

static const char *say_promise(const struct mismatch *mismatch)
{
	const char *own = wording_for(mismatch->operation->endpoint)->promises[mismatch->promise];

	if (mismatch->witness == WITNESS_FLAG && mismatch->promise < countof(promises_to_flag) &&
	    promises_to_flag[mismatch->promise])
		return promises_to_flag[mismatch->promise];
	return own ? own : promises[mismatch->promise];
}

static const char *noun_of(const struct operation *operation)
{
	if (operation->action == ACTION_SEND)
		return "message";
	return operation->action == ACTION_WRITE ? "write" : "read";
}

static enum cause cause_of(const struct mismatch *mismatch)
{
	if (mismatch->promise == PROMISE_NONE)
		return CAUSE_WRITE_OVERTAKEN;
	if (mismatch->operation->action == ACTION_SEND)
		return CAUSE_MESSAGE_DIFFERS;
	return mismatch->operation->action == ACTION_WRITE ? CAUSE_WRITE_DIFFERS
							   : CAUSE_READ_DIFFERS;
}

static void tell_operations(struct inquiry *inquiry, const struct model *model,
			    struct finding *finding, const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	const struct arrival *arrival = mismatch->arrival;

	if (operation->action == ACTION_READ && operation->earlier)
		finding_add(finding, "%s", say_post(inquiry, operation->earlier).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (operation->action == ACTION_WRITE && operation->completed <= model->now)
		finding_add(finding, "%s read its completion at %s",
			    say_process(inquiry, operation->origin.process).text,
			    say_moment(operation->completed).text);
	if (arrival && arrival->send != operation)
		finding_add(finding, "%s; %s the write", say_post(inquiry, arrival->send).text,
			    arrival->send->action == ACTION_SEND ? "this message points at"
								 : "its completion tells of");
	if (mismatch->told_by)
		finding_add(finding, "%s; its target saw this flag, and then looked",
			    say_post(inquiry, mismatch->told_by).text);
	if (arrival && arrival->receive)
		finding_add(finding, "%s", say_post(inquiry, arrival->receive).text);
}

static void tell_bytes(struct inquiry *inquiry, struct finding *finding,
		       const struct mismatch *mismatch)
{
	struct phrase seen =
		phrase("%s at %s: the data is wrong from %s",
		       say_process(inquiry, mismatch->seen.process).text,
		       say_moment(mismatch->seen.time).text, say_bad_place(mismatch).text);

	if (mismatch->wrong)
		phrase_add(&seen, " (%s wrong in all)",
			   phrase_count(mismatch->wrong, "byte", "bytes").text);
	finding_add(finding, "%s", seen.text);
	tell_what_stands_there(inquiry, finding, mismatch);
	if (mismatch->came_later != NEVER)
		finding_add(finding, "the right bytes were there %s later",
			    phrase_duration(mismatch->came_later - mismatch->seen.time).text);
	else if (mismatch->operation->action == ACTION_WRITE)
		finding_add(finding, "the right bytes were not seen there later");
	if (mismatch->nature == NATURE_UNKNOWN)
		finding_add(finding, "the evidence cannot tell stale data from corrupt data");
	finding_add(finding, "%s", say_promise(mismatch));
	if (mismatch->promise && mismatch->source < countof(sources) && sources[mismatch->source])
		finding_add(finding, "%s", sources[mismatch->source]);
}

static void advise(struct finding *finding, const struct model *model,
		   const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;

	if (mismatch->promise == PROMISE_NONE)
		finding->advice =
			phrase("%s", mismatch->told_by
					     ? wording_for(operation->endpoint)->order_advice
					     : wording_for(operation->endpoint)->overtaken_advice);
	else if (finding->blame == BLAME_PROVIDER)
		finding->advice = advice_to_report(operation);
	else
		finding->advice = phrase(
			"Keep the %" PRIu64 " B at 0x%" PRIx64
			" as they are until the %s is over. %s",
			operation->len, operation->buf, noun_of(operation),
			operation->signalled && operation->completed <= model->now &&
					!operation->guessed
				? "To settle whether the program does, record with --recheck."
				: "To settle whether the program does, give it a context and a "
				  "completion of its own, read that, and record with --recheck.");
	finding->imitation = imitation_of(mismatch);
}

static void report_arrival(struct inquiry *inquiry, const struct model *model,
			   const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	const struct arrival *arrival = mismatch->arrival;
	struct suspects suspects = stale_registrations(model, mismatch);
	bool is_suspected = suspects.source || suspects.destination;
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){
			is_suspected ? CAUSE_STALE_REGISTRATION : cause_of(mismatch),
			.blame = blame_of(mismatch, suspects), .time = mismatch->seen.time,
			.key = hash_pair(key_of_origin(inquiry, &operation->origin),
					 mismatch->nature),
			.calls = {&operation->origin,
				  arrival && arrival->receive ? &arrival->receive->origin : NULL},
			.announcement = arrival && arrival->send != operation
						? &arrival->send->origin
					: mismatch->told_by ? &mismatch->told_by->origin
							    : NULL,
			.subjects = {subject_of_operation(operation)}});

	if (!finding)
		return;
	finding->nature = mismatch->nature;
	finding->offset = mismatch->offset;
	finding->summary =
		phrase("%s got %s data in a %s of %" PRIu64 " B over %s, starting at %s",
		       say_process(inquiry, mismatch->seen.process).text,
		       nature_adjective(mismatch->nature), noun_of(operation), operation->len,
		       operation->endpoint->grant.provider, say_bad_place(mismatch).text);
	tell_operations(inquiry, model, finding, mismatch);
	tell_bytes(inquiry, finding, mismatch);
	advise(finding, model, mismatch);
	if (is_suspected)
		tell_stale_registrations(inquiry, finding, suspects);
}

static void report_atomic(struct inquiry *inquiry, const struct mismatch *mismatch)
{
	const struct operation *atomic = mismatch->operation;
	bool fetched = mismatch->seen.call == atomic->origin.call;
	struct finding *finding = report_add(
		inquiry->report, &(struct claim){CAUSE_ATOMIC_DIFFERS, .blame = BLAME_PROVIDER,
						 .time = mismatch->seen.time,
						 .key = key_of_origin(inquiry, &atomic->origin),
						 .calls = {&atomic->origin},
						 .subjects = {subject_of_operation(atomic)}});

	if (!finding)
		return;
	finding->summary = phrase("an atomic of %s over %s %s a wrong value",
				  say_process(inquiry, atomic->origin.process).text,
				  atomic->endpoint->grant.provider, fetched ? "fetched" : "left");
	finding_add(finding, "%s", say_post(inquiry, atomic).text);
	finding_add(finding, "%s at %s: the value is 0x%" PRIx64 ", and had to be 0x%" PRIx64,
		    say_process(inquiry, mismatch->seen.process).text,
		    say_moment(mismatch->seen.time).text, mismatch->value,
		    fetched ? atomic->old_value : atomic->new_value);
	finding_add(finding, "the operands are the replay's own, and nothing raced with it");
	finding->advice = advice_to_report(atomic);
}

static void on_mismatched(void *self, const struct model *model, const struct mismatch *mismatch)
{
	if (mismatch->witness >= WITNESS_SNAPSHOT)
		report_unannounced(self, mismatch);
	else if (mismatch->witness == WITNESS_ATOMIC)
		report_atomic(self, mismatch);
	else
		report_arrival(self, model, mismatch);
}

const struct rule data_mismatch_rule = {.on = {.mismatched = on_mismatched}};
