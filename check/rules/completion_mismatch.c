/* A completion gives another length, tag, data or context than was posted. */
#include "check/rules/rules.h"

static enum cause cause_of(unsigned differences)
{
	if (!differences)
		return CAUSE_DATA_UNFLAGGED;
	if (differences & DIFFERS_IN_LENGTH)
		return CAUSE_LENGTH_MISREPORTED;
	return differences & DIFFERS_IN_TAG ? CAUSE_TAG_MISREPORTED : CAUSE_DATA_MISREPORTED;
}

/* A replay goes on where the program gave up, so the recording tells whether that did harm. */
static bool ended_badly(const struct inquiry *inquiry, const struct process *process)
{
	uint64_t rank = process->tape->process->rank;
	bool replayed = inquiry->recording && rank < inquiry->recording->tapes.count;

	return tape_ended_badly(replayed ? inquiry->recording->tapes.items[rank] : process->tape);
}

static void on_misreported(void *self, const struct model *model, const struct arrival *arrival)
{
	struct inquiry *inquiry = self;
	const struct operation *send = arrival->send;
	unsigned differences = envelope_differences(arrival, send);

	/* Many programs take the data without asking for the flag, and runtimes do. */
	if (!differences && arrival->receive && is_in_library(inquiry, &arrival->receive->origin))
		return;

	bool is_harmless = !differences && !ended_badly(inquiry, arrival->origin.process);
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){
			cause_of(differences), is_harmless ? SEVERITY_WARNING : SEVERITY_ERROR,
			.blame = BLAME_PROVIDER, .time = arrival->origin.time,
			.key = hash_pair(key_of_origin(inquiry, &send->origin), differences),
			.calls = {&send->origin,
				  arrival->receive ? &arrival->receive->origin : NULL},
			.subjects = {subject_of_operation(send)}});
	struct phrase what = {{0}};

	(void)model;
	if (!finding)
		return;
	if (differences & DIFFERS_IN_LENGTH)
		phrase_add(&what, ", length %" PRIu64 " as %" PRIu64, send->len, arrival->len);
	if (differences & DIFFERS_IN_TAG)
		phrase_add(&what, ", tag 0x%" PRIx64 " as 0x%" PRIx64, send->tag, arrival->tag);
	if (differences & DIFFERS_IN_DATA)
		phrase_add(&what, ", CQ data 0x%" PRIx64 " as 0x%" PRIx64, send->data,
			   arrival->data);
	if (!differences)
		phrase_add(&what, ", CQ data 0x%" PRIx64 " without %s", send->data,
			   wording_for(send->endpoint)->data_flag);
	finding->summary = phrase("%s reported a message's %s to %s",
				  send->endpoint->grant.provider, what.text + strlen(", "),
				  say_process(inquiry, arrival->origin.process).text);
	finding_add(finding, "%s", say_post(inquiry, send).text);
	finding_add(finding, "%s", say_post(inquiry, arrival->receive).text);
	finding_add(finding, "the receive completed without an error at %s%s",
		    say_moment(arrival->origin.time).text,
		    send->verdict == VERDICT_VERIFIED ? ", and its bytes are that message's" : "");
	finding->advice =
		phrase("A completion must carry what was sent. Replay on another provider or "
		       "version to see whether it differs.");
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;

	if (!operation || operation->context == entry->context ||
	    is_explained(inquiry, subject_of_operation(operation)) ||
	    ((operation->doubted || operation->verdict == VERDICT_MISMATCHED) &&
	     operation->arrived <= model->now))
		return;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_CONTEXT_LOST, .blame = BLAME_PROVIDER, .time = model->now,
				.key = key_of_origin(inquiry, &operation->origin),
				.calls = {&operation->origin},
				.subjects = {subject_of_operation(operation)}});

	if (!finding)
		return;
	finding->summary = phrase("%s completed a transmit of %s without its context",
				  operation->endpoint->grant.provider,
				  say_process(inquiry, model->process).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding_add(finding,
		    "it was posted with context 0x%" PRIx64 " and completed with none at %s",
		    operation->context, say_moment(model->now).text);
	finding->advice =
		phrase("%s frees the buffer early; the completion must still name the operation.",
		       wording_for(operation->endpoint)->inject);
}

const struct rule completion_mismatch_rule = {
	.on = {.completed = on_completed, .misreported = on_misreported}};
