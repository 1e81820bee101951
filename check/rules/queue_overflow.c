/* More work than a queue was granted room for. */
#include "check/model/queues.h"
#include "check/rules/full_queue.h"

#include <inttypes.h>
#include <sys/param.h>

/* What is known of a CQ or a work queue before the tapes end. */
struct sighted {
	struct origin origin; /* of an overrun; or of the post that left none signalled */
	struct phrase post;
	uint64_t serial;
};

static struct sighted *sighted_at(struct inquiry *inquiry, const struct object *queue)
{
	return map_obtain(&inquiry->memory, hash_pair(queue->opened.process->index, queue->id),
			  sizeof(struct sighted));
}

/* Its process is NULL if there is none. */
static const struct sighted *sighting_of(const struct inquiry *inquiry, const struct object *queue)
{
	static const struct sighted none;
	const struct sighted *sighted =
		map_get(&inquiry->memory, hash_pair(queue->opened.process->index, queue->id));

	return sighted ? sighted : &none;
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

static bool fills_with_unsignalled(const struct operation *operation)
{
	const struct work_queue *queue = work_queue_of(operation->endpoint);

	return queue && !operation->signalled && operation->action != ACTION_RECEIVE &&
	       queue->unsignalled == operation->endpoint->grant.transmit_depth;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	if (model->now < model->whole_until &&
	    !sighting_of(self, operation->endpoint)->origin.process)
		*sighted_at(self, operation->endpoint) = (struct sighted){
			operation->origin, say_operation(self, operation), operation->serial};
}

static void examine_unsignalled(struct inquiry *inquiry, const struct object *endpoint)
{
	const struct sighted *last = sighting_of(inquiry, endpoint);
	const struct work_queue *queue = work_queue_of(endpoint);
	const struct operation *newest =
		queue ? list_item(queue->transmits.last, struct operation, counted) : NULL;

	/* A queue that is sized for all that is ever sent needs no slot back. */
	if (!last->origin.process || (newest && newest->serial == last->serial))
		return;

	struct finding *finding =
		add(inquiry, CAUSE_NONE_SIGNALLED, endpoint, false, last->origin.time);

	if (!finding)
		return;
	tell_none_signalled(inquiry, finding, endpoint);
	tell_queue(inquiry, finding, endpoint, endpoint->grant.transmit_depth);
	finding_add(finding, "%s", say_event(inquiry, &last->origin, last->post.text).text);
}

static void note_overrun(struct inquiry *inquiry, const struct model *model, uint64_t id,
			 const struct record *record)
{
	const struct object *queue = object_find(model->process, id, KIND_COMPLETIONS);

	if (queue && !sighting_of(inquiry, queue)->origin.process)
		sighted_at(inquiry, queue)->origin = model_origin(model, record);
}

static void on_faulted(void *self, const struct model *model, const struct fault *fault)
{
	if (fault->failure == FAILURE_OVERRUN)
		note_overrun(self, model, fault->about, fault->record);
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	(void)operation;
	if (entry->failure == FAILURE_OVERRUN)
		note_overrun(self, model, entry->queue, &entry->record->head);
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
		    const struct object *object)
{
	const struct queue *queue = object->queue;
	const struct origin *overran = &sighting_of(inquiry, object)->origin;

	if (!queue->overload && !overran->process)
		return;

	bool missed = name_the_missing(inquiry, process, object);
	struct finding *finding =
		add(inquiry, queue->overload ? CAUSE_CQ_TOO_SMALL : CAUSE_CQ_OVERRAN, object,
		    missed || (overran->process && process->failed),
		    queue->overload ? queue->overloaded.time : overran->time);

	if (!finding)
		return;
	finding->summary =
		queue->overload
			? phrase("a CQ of %s with room for %" PRIu64 " was owed up to %" PRIu64
				 " completions",
				 say_process(inquiry, process).text, queue->size, queue->overload)
			: phrase("a CQ of %s overran", say_process(inquiry, process).text);
	if (queue->overload) {
		tell_queue(inquiry, finding, object, queue->size);
		finding_add(
			finding, "%s",
			say_event(inquiry, &queue->overloaded, "this was the first too many").text);
	}
	if (overran->process)
		finding_add(finding, "%s",
			    say_event(inquiry, overran, "the overrun was reported").text);
	if (missed)
		finding_add(finding, "some of them never came, although the CQ was polled");
	finding->advice = phrase("Make the CQ as large as all the queues that complete in it, or "
				 "poll before posting more.");
	if (queue->overload)
		phrase_add(&finding->advice,
			   " This run needed %" PRIu64 " entries, and had %" PRIu64 ".",
			   queue->overload, queue->size);
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;

	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		map_each(slot, &process->objects) {
			const struct object *object = slot->value;

			if (object->kind == KIND_COMPLETIONS)
				examine(inquiry, process, object);
			else if (object->kind == KIND_ENDPOINT &&
				 !examine_refusals(inquiry, object))
				examine_unsignalled(inquiry, object);
		}
	}
}

const struct rule queue_overflow_rule = {.on = {.faulted = on_faulted,
						.follows = fills_with_unsignalled,
						.posted = on_posted,
						.completed = on_completed,
						.finished = on_finished}};
