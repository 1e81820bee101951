/* More work than a queue was granted room for. */
#include "check/model/matching.h"
#include "check/model/queues.h"
#include "check/rules/rules.h"

#include <inttypes.h>
#include <sys/param.h>

/* Of one CQ, from the first sign of trouble. */
struct load {
	uint64_t overload;
	struct origin overloaded, overran;
};

static struct load *load_of(struct inquiry *inquiry, const struct object *queue)
{
	return map_obtain(&inquiry->memory, subject_key(subject_of_object(queue)),
			  sizeof(struct load));
}

/* How many transmits in a row the link has had without a signal, this one included. */
static uint64_t count_unsignalled(struct inquiry *inquiry, const struct operation *operation)
{
	uint64_t *count =
		map_obtain(&inquiry->memory, subject_key(subject_of_link(operation->endpoint)),
			   sizeof(*count));

	return *count = operation->signalled ? 0 : *count + 1;
}

static struct finding *add(struct inquiry *inquiry, enum cause cause, const struct object *queue,
			   bool did_harm, int64_t time)
{
	return report_add(inquiry->report,
			  &(struct claim){cause, did_harm ? SEVERITY_ERROR : SEVERITY_WARNING,
					  BLAME_APPLICATION, time,
					  key_of_origin(inquiry, &queue->opened),
					  .calls = {&queue->opened}});
}

static void tell_queue(struct inquiry *inquiry, struct finding *finding, const struct object *queue,
		       uint64_t size)
{
	finding_add(finding, "%s",
		    say_event(inquiry, &queue->opened,
			      phrase("%s gave room for %" PRIu64,
				     call_table[queue->opened.call].name, size)
				      .text)
			    .text);
}

static void note_load(struct inquiry *inquiry, const struct object *object, uint64_t owed,
		      const struct operation *operation)
{
	const struct queue *queue = object->queue;

	if (!queue->size || queue->uncountable || owed <= queue->size)
		return;

	struct load *load = load_of(inquiry, object);

	load->overloaded = load->overload ? load->overloaded : operation->origin;
	load->overload = MAX(load->overload, owed);
}

/* Only links are counted, since only their queues have a granted size. */
static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	struct inquiry *inquiry = self;

	if (!is_link(operation->endpoint) || operation->action == ACTION_RECEIVE ||
	    model->now >= model->whole_until)
		return;
	if (operation->signalled && operation->completions)
		note_load(inquiry, operation->completions, operation->completions->queue->owed,
			  operation);

	const struct object *far = operation->action == ACTION_SEND && operation->target &&
						   !model->uncertainty &&
						   operation->endpoint->grant.reliable
					   ? operation->target->endpoint->completions[SIDE_RECEIVE]
					   : NULL;

	if (far)
		note_load(inquiry, far,
			  MIN(mailbox_of(operation->target)->sends.count,
			      mailbox_of(operation->target)->receives.count),
			  operation);

	uint64_t unsignalled = count_unsignalled(inquiry, operation);

	if (!unsignalled || unsignalled != operation->endpoint->grant.transmit_depth)
		return;

	struct finding *finding =
		add(inquiry, CAUSE_NONE_SIGNALLED, operation->endpoint, false, model->now);

	if (!finding)
		return;
	finding->summary =
		phrase("%s filled a send queue with %" PRIu64 " unsignalled requests in a row",
		       say_process(inquiry, model->process).text, unsignalled);
	tell_queue(inquiry, finding, operation->endpoint, unsignalled);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding->advice = phrase("Most adapters free those slots only when a later completion is "
				 "read, so the queue stays full. Signal one before that.");
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	const struct object *queue = overrun_queue(model->process, record);

	if (queue && !load_of(self, queue)->overran.process)
		load_of(self, queue)->overran = model_origin(model, record);
}

static bool name_the_missing(struct inquiry *inquiry, const struct process *process,
			     const struct object *queue)
{
	bool missed = false;

	list_each(operation, &process->open, const struct operation, open) {
		if (operation->completions == queue && operation->signalled &&
		    operation->action != ACTION_RECEIVE &&
		    queue_waited(queue->queue, operation->origin.time) >= WAITING) {
			report_add_subject(inquiry->report, inquiry->kind,
					   subject_of_operation(operation));
			missed = true;
		}
	}
	return missed;
}

static void examine(struct inquiry *inquiry, const struct process *process,
		    const struct object *object, const struct load *load)
{
	const struct queue *queue = object->queue;
	bool missed = name_the_missing(inquiry, process, object);
	struct finding *finding =
		add(inquiry, load->overload ? CAUSE_CQ_TOO_SMALL : CAUSE_CQ_OVERRAN, object,
		    missed || (load->overran.process && process->failed),
		    load->overload ? load->overloaded.time : load->overran.time);

	if (!finding)
		return;
	finding->summary =
		load->overload
			? phrase("a CQ of %s with room for %" PRIu64 " was owed up to %" PRIu64
				 " completions",
				 say_process(inquiry, process).text, queue->size, load->overload)
			: phrase("a CQ of %s overran", say_process(inquiry, process).text);
	if (load->overload) {
		tell_queue(inquiry, finding, object, queue->size);
		finding_add(
			finding, "%s",
			say_event(inquiry, &load->overloaded, "this was the first too many").text);
	}
	if (load->overran.process)
		finding_add(finding, "%s",
			    say_event(inquiry, &load->overran, "the overrun was reported").text);
	if (missed)
		finding_add(finding, "some of them never came, although the CQ was polled");
	finding->advice = phrase("Make the CQ as large as all the queues that complete in it, or "
				 "poll before posting more.");
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;

	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		map_each(slot, &process->objects) {
			const struct object *object = slot->value;
			const struct load *load =
				object->kind == KIND_COMPLETIONS
					? map_get(&inquiry->memory,
						  subject_key(subject_of_object(object)))
					: NULL;

			if (load)
				examine(inquiry, process, object, load);
		}
	}
}

const struct rule queue_overflow_rule = {
	.rare_record = on_record, .posted = on_posted, .finished = on_finished};
