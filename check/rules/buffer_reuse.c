/*
 * The source of a transmit changed, or was freed, before its completion was read.
 *
 * Many programs do that and come to no harm: they know from an answer that the bytes have left, or
 * do not care which bytes go. So without --recheck it takes wrong bytes or a bad end to report it.
 */
#include "check/model/queues.h"
#include "check/model/races.h"
#include "check/rules/rules.h"

#include <sys/param.h>

enum { MAX_CHANGES = 65536, MAX_RECEIVES_TRIED = 4096 };

struct change {
	struct origin origin;
	struct subject subject;
	const struct object *endpoint, *target;
	uint64_t buf, len;
	int64_t completed;
	bool freed;
	struct subject receive_queue; /* that waits in vain because of it */
};

static struct change change_of(const struct operation *operation)
{
	return (struct change){operation->origin,
			       subject_of_operation(operation),
			       operation->endpoint,
			       operation->target,
			       operation->buf,
			       operation->len,
			       .completed = operation->completed};
}

static struct finding *add(struct inquiry *inquiry, const struct change *change,
			   enum severity severity)
{
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){change->freed ? CAUSE_SOURCE_FREED : CAUSE_SOURCE_CHANGED, severity,
				BLAME_APPLICATION, change->origin.time,
				key_of_origin(inquiry, &change->origin), .calls = {&change->origin},
				.subjects = {change->subject, change->receive_queue}});

	if (!finding)
		return NULL;
	finding->summary =
		phrase("%s %s the buffer of a %s before it had read the completion",
		       say_process(inquiry, change->origin.process).text,
		       change->freed ? "freed" : "changed", call_table[change->origin.call].name);
	finding->advice =
		phrase("Keep the %" PRIu64 " B at 0x%" PRIx64
		       " as they are until the completion: do not refill or free them, nor "
		       "return if they are on the stack. A short payload can use %s.",
		       change->len, change->buf, wording_for(change->endpoint)->inject);
	return finding;
}

static void tell_change(struct finding *finding, const struct change *change)
{
	finding_add(finding,
		    "at %s the completion was read, and the buffer at 0x%" PRIx64
		    " held other bytes",
		    say_moment(change->completed).text, change->buf);
}

static bool either_ended_badly(const struct operation *operation)
{
	return tape_ended_badly(operation->origin.process->tape) ||
	       (operation->target && tape_ended_badly(operation->target->opened.process->tape));
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct inquiry *inquiry = self;

	if (!operation || !operation->source_changed || entry->failure)
		return;

	/* No later look will judge a write that nothing announces. */
	bool may_have_harmed = operation->action == ACTION_WRITE && !operation->announced &&
			       either_ended_badly(operation) && inquiry->memory.count < MAX_CHANGES;

	/* Benchmarks receive into the buffer that they send from, and do not mind. */
	if ((!operation->rechecked && !may_have_harmed) ||
	    races_source_overwritten(operation, model->now))
		return;

	struct change change = change_of(operation);
	struct finding *finding;

	if (!operation->rechecked) {
		map_put(&inquiry->memory, subject_key(change.subject),
			duplicate(&change, sizeof(change)));
	} else if ((finding = add(inquiry, &change, SEVERITY_ERROR))) {
		finding_add(finding, "%s", say_post(inquiry, operation).text);
		tell_change(finding, &change);
	}
}

static void on_announced(void *self, const struct model *model,
			 const struct announcement *announcement)
{
	struct inquiry *inquiry = self;

	(void)model;
	if (inquiry->memory.count)
		free(map_remove(&inquiry->memory,
				subject_key(subject_of_operation(announcement->write))));
}

static void on_spoiled(void *self, const struct model *model, const struct mismatch *mismatch)
{
	struct inquiry *inquiry = self;
	const struct operation *operation = mismatch->operation;
	struct change change = change_of(operation);

	/* A benchmark may post one buffer again and again, whatever is in it. */
	if (report_names(inquiry->report, KIND(BUFFER_REUSE), change.subject) ||
	    (mismatch->reposted && !either_ended_badly(operation)))
		return;

	struct finding *finding = add(inquiry, &change, SEVERITY_ERROR);

	if (!finding)
		return;
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (mismatch->reposted)
		finding_add(finding,
			    "it posted from that buffer again, with other bytes, while this "
			    "one was in flight");
	if (operation->completed <= model->now && operation->source_changed)
		tell_change(finding, &change);
	finding_add(finding, "%s at %s: the data is wrong from %s",
		    say_process(inquiry, mismatch->seen.process).text,
		    say_moment(mismatch->seen.time).text, say_bad_place(mismatch).text);
}

/* From when the provider needed the source; NEVER for a message that nothing is known to await. */
static int64_t needed_since(const struct operation *transmit)
{
	if (transmit->action != ACTION_SEND)
		return transmit->origin.time;
	if (!transmit->target)
		return NEVER;

	const struct receive_queue *receive_queue = receive_queue_of(transmit->target);
	unsigned left = MAX_RECEIVES_TRIED;

	list_each(receive, &receive_queue->receives, const struct operation, waiting) {
		if (!left--)
			break;
		if (receive_accepts(receive, transmit))
			return MAX(transmit->origin.time, receive->origin.time);
	}
	return NEVER;
}

/* Only a source that is gone keeps a transmit from ending. One that gave up may well free it. */
static void examine_unfinished(struct inquiry *inquiry, const struct model *model,
			       const struct operation *transmit)
{
	if (!transmit->source_lost || transmit->cancelled || transmit->uncertain ||
	    transmit->arrived != NEVER || transmit->verdict ||
	    !is_whole(transmit->origin.process) ||
	    queue_waited(transmit->completions->queue, transmit->origin.time) < WAITING)
		return;

	int64_t needed = needed_since(transmit);
	bool did_harm = transmit->source_gone && needed != NEVER;
	struct change change = change_of(transmit);

	if (transmit->source_seen - WAITING >= (needed == NEVER ? transmit->origin.time : needed) ||
	    (!did_harm && !transmit->origin.process->failed) ||
	    (!transmit->source_gone && races_source_overwritten(transmit, model->now)))
		return;
	change.freed = transmit->source_gone;
	if (!did_harm)
		change.subject = (struct subject){0};
	else if (transmit->action == ACTION_SEND)
		change.receive_queue = subject_of_receive_queue(transmit->target);

	struct finding *finding =
		add(inquiry, &change, did_harm ? SEVERITY_ERROR : SEVERITY_WARNING);

	if (!finding)
		return;
	finding->waited = true;
	finding_add(finding, "%s", say_post(inquiry, transmit).text);
	finding_add(finding,
		    "at %s it still awaited the completion, and the buffer at 0x%" PRIx64 " %s",
		    say_moment(transmit->source_lost).text, transmit->buf,
		    change.freed ? "was no longer mapped, or not readable" : "held other bytes");
	finding_add(finding, "it never completed%s",
		    did_harm ? ", and a provider cannot send what it cannot read" : "");
}

static int by_post(const void *a, const void *b)
{
	const struct change *first = *(const struct change *const *)a,
			    *second = *(const struct change *const *)b;

	return first->origin.time != second->origin.time
		       ? ORDER(first->origin.time, second->origin.time)
		       : ORDER(subject_key(first->subject), subject_key(second->subject));
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;
	VECTOR(const struct change *) changes = {0};

	for (size_t i = 0; i < model_size(model); i++)
		list_each(operation, &model->processes[i].open, const struct operation, open)
			examine_unfinished(inquiry, model, operation);
	map_each(slot, &inquiry->memory)
		vector_push(&changes, slot->value);
	vector_sort(&changes, by_post);
	vector_each(item, &changes) {
		const struct change *change = *item;
		struct finding *finding = add(inquiry, change, SEVERITY_WARNING);

		if (!finding)
			continue;
		finding_add(finding, "%s",
			    say_event(inquiry, &change->origin,
				      phrase("%s of %" PRIu64 " B",
					     call_table[change->origin.call].name, change->len)
					      .text)
				    .text);
		tell_change(finding, change);
		finding_add(finding, "nothing shows which bytes landed, and the run ended badly");
	}
	vector_free(&changes);
}

const struct rule buffer_reuse_rule = {.on = {.completed = on_completed,
					      .announced = on_announced,
					      .spoiled = on_spoiled,
					      .finished = on_finished}};
