/* More work than a queue was granted room for. */
#include "check/model/matching.h"
#include "check/model/pairs.h"
#include "check/model/queues.h"
#include "check/rules/rules.h"
#include "format/ofi.h"

#include <inttypes.h>
#include <sys/param.h>

static struct finding *add(struct inquiry *inquiry, const struct object *queue, bool did_harm,
			   int64_t time)
{
	struct finding *finding = report_add(
		inquiry->report, FINDING_QUEUE_OVERFLOW, key_of_origin(inquiry, &queue->opened),
		did_harm ? SEVERITY_ERROR : SEVERITY_WARNING, BLAME_APPLICATION, time);

	if (finding)
		finding->waited = did_harm;
	return finding;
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

static void note_load(struct queue *queue, uint64_t load, const struct operation *operation)
{
	if (queue->size && !queue->uncountable && load > queue->size && load > queue->overload) {
		queue->overloaded = queue->overload ? queue->overloaded : operation->origin;
		queue->overload = load;
	}
}

/* libfabric does not say what size it granted, so only verbs is counted. */
static void on_posted(void *self, struct model *model, struct operation *operation)
{
	struct pair *pair = pair_of(operation->endpoint);

	if (!pair || operation->action == ACTION_RECEIVE || model->now >= model->whole_until)
		return;
	if (operation->signalled && operation->completions)
		note_load(operation->completions->queue, operation->completions->queue->owed,
			  operation);

	const struct object *far = operation->action == ACTION_SEND && operation->target &&
						   !model->uncertainty &&
						   operation->endpoint->grant.reliable
					   ? operation->target->endpoint->completions[SIDE_RECEIVE]
					   : NULL;

	if (far)
		note_load(far->queue,
			  MIN(mailbox_of(operation->target)->sends.count,
			      mailbox_of(operation->target)->receives.count),
			  operation);
	pair->unsignalled = operation->signalled ? 0 : pair->unsignalled + 1;
	if (pair->unsignalled != pair->made.max_send_wr || !pair->unsignalled)
		return;

	struct inquiry *inquiry = self;
	struct finding *finding = add(inquiry, operation->endpoint, false, model->now);

	if (!finding)
		return;
	finding->summary =
		phrase("%s filled a send queue with %" PRIu64 " unsignalled requests in a row",
		       say_process(inquiry, model->process).text, pair->unsignalled);
	tell_queue(inquiry, finding, operation->endpoint, pair->made.max_send_wr);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	finding->advice = phrase("Most adapters free those slots only when a later completion is "
				 "read, so the queue stays full. Signal one before that.");
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	const struct object *queue = NULL;

	(void)self;
	if (record->call == CALL_IBV_ASYNC_EVENT && as_async(record)->type == VERBS_EVENT_CQ_ERR)
		queue = object_find(model->process, as_async(record)->other, KIND_COMPLETIONS);
	else if ((record->call == CALL_CQ_ERROR &&
		  record_error(as_completion(record)->err) == OFI_EOVERRUN) ||
		 (record->result == -OFI_EOVERRUN &&
		  call_table[record->call].action == ACTION_POLL))
		queue = object_find(model->process, as_poll(record)->object, KIND_COMPLETIONS);
	if (queue && !queue->queue->overran.process)
		queue->queue->overran = model_origin(model, record);
}

static bool accuse_the_missing(const struct process *process, const struct object *queue)
{
	bool missed = false;

	list_each(operation, &process->open, struct operation, open) {
		if (operation->completions == queue && operation->signalled &&
		    operation->action != ACTION_RECEIVE &&
		    queue_waited(queue->queue, operation->origin.time) >= WAITING)
			missed = operation->accused = true;
	}
	return missed;
}

static void examine(struct inquiry *inquiry, const struct process *process,
		    const struct object *object)
{
	const struct queue *queue = object->queue;
	bool missed = accuse_the_missing(process, object);
	struct finding *finding =
		add(inquiry, object, missed || (queue->overran.process && process->failed),
		    queue->overload ? queue->overloaded.time : queue->overran.time);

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
	if (queue->overran.process)
		finding_add(finding, "%s",
			    say_event(inquiry, &queue->overran, "the overrun was reported").text);
	if (missed)
		finding_add(finding, "some of them never came, although the CQ was polled");
	finding->advice = phrase("Make the CQ as large as all the queues that complete in it, or "
				 "poll before posting more.");
}

static void on_finished(void *self, struct model *model)
{
	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		map_each(slot, &process->objects) {
			const struct object *object = slot->value;

			if (object->kind == KIND_COMPLETIONS &&
			    (object->queue->overload || object->queue->overran.process))
				examine(self, process, object);
		}
	}
}

const struct observer queue_overflow_rule = {
	.rare_record = on_record, .posted = on_posted, .finished = on_finished};
