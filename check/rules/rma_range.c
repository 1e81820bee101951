/* An operation names a key, an address or a length that the registered memory does not have. */
#include "check/model/queues.h"
#include "check/rules/endings.h"

#include <inttypes.h>

struct transgression {
	enum cause cause;
	struct phrase what;
	const struct object *region;
	const char *advice;
	/* It is wrong whatever came of it. An unknown key may be one that we did not see made. */
	bool certain;
};

struct memory {
	/* An operation went through with a key of its that the tape does not have. */
	bool registers_unseen;
	/* Its latest operation with such a key, which a later completion may vouch for. */
	const struct object *endpoint, *target;
	uint64_t serial;
};

static struct memory *memory_of(const struct inquiry *inquiry, const struct process *process)
{
	return (struct memory *)inquiry->processes + process->index;
}

static const struct object *region_anywhere(const struct process *process,
					    const struct operation *operation, bool by_key)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object_alive(object, operation->origin.time) &&
		    (by_key ? object->region->key == operation->key
			    : region_holds(object->region, operation->content.addr,
					   operation->len)))
			return object;
	}
	return NULL;
}

static struct transgression with_unknown_key(const struct operation *operation)
{
	const struct process *target = operation->target->opened.process;
	const struct object *elsewhere = region_anywhere(target, operation, true);

	if (elsewhere)
		return (struct transgression){
			CAUSE_OTHER_DOMAIN,
			phrase("its key 0x%" PRIx64 " belongs to another domain", operation->key),
			elsewhere,
			"Register the memory in the domain of the endpoint that is addressed.",
			false};
	if (target->forgetful_since <= operation->origin.time)
		return (struct transgression){CAUSE_UNKNOWN_KEY,
					      phrase("no region that is open there, or was closed "
						     "lately, has its key 0x%" PRIx64,
						     operation->key),
					      region_anywhere(target, operation, false),
					      "The key may be that of a region that was closed "
					      "thousands of regions earlier.",
					      false};
	return (struct transgression){
		CAUSE_UNKNOWN_KEY, phrase("no region there has its key 0x%" PRIx64, operation->key),
		region_anywhere(target, operation, false),
		"Check the key that the two sides exchange, and its byte order.", false};
}

static struct transgression outside(const struct operation *operation, const struct object *object)
{
	const struct region *region = object->region;
	uint64_t addr = operation->content.addr, offset = addr - region->remote_start;
	struct transgression found = {.region = object,
				      .advice =
					      "Keep the address and the length inside the region.",
				      .certain = true};

	if (offset <= region->len) {
		found.cause = CAUSE_PAST_THE_END;
		found.what = phrase("it ends %" PRIu64 " B past its region",
				    operation->len - (region->len - offset));
	} else if (region->remote_start != region->start && addr - region->start <= region->len) {
		found.cause = CAUSE_ADDRESS_FOR_OFFSET;
		found.what = phrase("it gives the virtual address 0x%" PRIx64
				    ", and the region is addressed by offset",
				    addr);
		found.advice = wording_for(object)->offset_advice;
	} else if (region->remote_start && addr <= region->len) {
		found.cause = CAUSE_OFFSET_FOR_ADDRESS;
		found.what = phrase("it gives the offset %" PRIu64
				    ", and the region is addressed by virtual address",
				    addr);
		found.advice = "Add the address of the target's buffer to the offset.";
	} else {
		found.cause = CAUSE_OUTSIDE_REGION;
		found.what = phrase("its address 0x%" PRIx64 " is outside its region", addr);
	}
	return found;
}

static enum right right_needed(const struct operation *operation)
{
	if (operation->action == ACTION_ATOMIC)
		return RIGHT_REMOTE_ATOMIC;
	return operation->action == ACTION_READ ? RIGHT_REMOTE_READ : RIGHT_REMOTE_WRITE;
}

static struct transgression remote_fault(const struct inquiry *inquiry, const struct model *model,
					 const struct operation *operation)
{
	const struct process *target = operation->target->opened.process;
	const struct object *object = operation->named
					      ? operation->named
					      : region_by_key(operation->target, operation->key);

	if (!is_whole(target) || is_opaque(target, model->now) || !operation->len ||
	    operation->scattered)
		return (struct transgression){0};
	if (!object)
		return target->has_unseen_objects || memory_of(inquiry, target)->registers_unseen
			       ? (struct transgression){0}
			       : with_unknown_key(operation);
	if (!model_surely_before(model, target, object->opened.time, operation->origin.process,
				 operation->origin.time))
		return (struct transgression){0};
	if (model_surely_before(model, target, object->closed, operation->origin.process,
				operation->origin.time))
		return (struct transgression){
			CAUSE_REGION_CLOSED,
			phrase("its region had been closed at %s", say_moment(object->closed).text),
			object, "Keep a region registered until its peers are done with it.",
			false};
	if (!region_holds(object->region, operation->content.addr, operation->len))
		return outside(operation, object);
	if (right_needed(operation) & ~object->region->rights)
		return (struct transgression){
			CAUSE_REGION_LACKS_RIGHT,
			phrase("its region does not allow remote %s",
			       operation->action == ACTION_READ	   ? "reads"
			       : operation->action == ACTION_WRITE ? "writes"
								   : "atomics"),
			object, "Register the region with that right.", false};
	return (struct transgression){0};
}

static struct transgression local_fault(const struct operation *operation)
{
	if (!is_whole(operation->origin.process) || operation->origin.process->has_unseen_objects ||
	    source_is_registered(operation))
		return (struct transgression){0};
	return (struct transgression){
		CAUSE_BUFFER_UNREGISTERED,
		phrase("its own buffer at 0x%" PRIx64 " is in no region with %s 0x%" PRIx64
		       " and the needed rights",
		       operation->buf, wording_for(operation->endpoint)->local_key,
		       operation->local_key),
		region_by_local_key(operation->endpoint, operation->local_key),
		wording_for(operation->endpoint)->local_key_advice, false};
}

static void report(struct inquiry *inquiry, const struct operation *operation,
		   const struct transgression *found, enum severity severity, const char *outcome)
{
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){
			found->cause, severity, BLAME_APPLICATION, operation->origin.time,
			key_of_origin(inquiry, &operation->origin), .calls = {&operation->origin},
			.subjects = {subject_of_operation(operation),
				     subject_of_work_queue(operation->failed ? operation->endpoint
									     : NULL)}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s posted %s, and %s", say_process(inquiry, operation->origin.process).text,
		       say_operation(inquiry, operation).text, found->what.text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (found->region) {
		const struct region *region = found->region->region;

		finding_add(
			finding, "%s",
			say_event(inquiry, &found->region->opened,
				  phrase("%s of %" PRIu64 " B at 0x%" PRIx64 " with key 0x%" PRIx64,
					 call_table[found->region->opened.call].name, region->len,
					 region->start, region->key)
					  .text)
				.text);
	}
	finding_add(finding, "%s", outcome);
	finding->advice = phrase("%s", found->advice);
}

static bool names_a_region(const struct operation *operation)
{
	return operation->action != ACTION_SEND && operation->action != ACTION_RECEIVE;
}

static bool is_one_sided(const struct operation *operation)
{
	return operation->target && operation->action != ACTION_SEND;
}

/* An adapter checks every key, and fails all that follows a wrong one. */
static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	struct memory *memory = memory_of(self, operation->origin.process);

	(void)model;
	if (!is_one_sided(operation) || operation->named || !operation->len ||
	    !work_queue_of(operation->endpoint) || !operation->endpoint->grant.reliable ||
	    memory->endpoint == operation->endpoint)
		return;
	memory->endpoint = operation->endpoint;
	memory->target = operation->target;
	memory->serial = operation->serial;
}

static void note_success(const struct inquiry *inquiry, const struct operation *operation)
{
	struct memory *memory = memory_of(inquiry, operation->origin.process);

	if (memory->endpoint != operation->endpoint || operation->serial < memory->serial)
		return;
	memory_of(inquiry, memory->target->opened.process)->registers_unseen = true;
	memory->endpoint = NULL;
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	enum failure failure = entry->failure;

	if (operation && !failure)
		note_success(self, operation);
	if (!operation || (!failure && (operation->region || !is_one_sided(operation))) ||
	    (failure == FAILURE_CANCELLED && work_queue_of(operation->endpoint)) ||
	    is_explained(self, subject_of_operation(operation)))
		return;

	const struct api_wording *wording = wording_for(operation->endpoint);
	bool local = failure && wording->error_is_local && wording->error_is_local(entry->record);
	struct transgression found = local ? local_fault(operation)
				     : is_one_sided(operation)
					     ? remote_fault(self, model, operation)
					     : (struct transgression){0};

	/* A peer that does not answer has refused no key. */
	if (found.cause == CAUSE_UNKNOWN_KEY && failure == FAILURE_TIMEOUT)
		return;
	if (found.cause && failure)
		report(self, operation, &found,
		       model->process->failed ? SEVERITY_ERROR : SEVERITY_NOTE,
		       phrase("at %s it completed with %s", say_moment(model->now).text,
			      say_error(entry->record).text)
			       .text);
	else if (found.certain)
		report(self, operation, &found,
		       gave_up(model->process) || gave_up(operation->target->opened.process)
			       ? SEVERITY_ERROR
			       : SEVERITY_WARNING,
		       "it completed without an error all the same");
}

static void on_finished(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		list_each(operation, &model->processes[i].open, const struct operation, open) {
			if (!is_one_sided(operation) || operation->cancelled ||
			    is_explained(self, subject_of_operation(operation)))
				continue;

			struct transgression found = remote_fault(self, model, operation);
			bool waited = operation->signalled && operation->completions &&
				      queue_waited(operation->completions->queue,
						   operation->origin.time) >= WAITING;

			if (found.cause &&
			    (waited || (found.certain && model->processes[i].failed)))
				report(self, operation, &found, SEVERITY_ERROR,
				       "it was not seen to complete");
		}
	}
}

const struct rule rma_range_rule = {.per_process = sizeof(struct memory),
				    .on = {.follows = names_a_region,
					   .posted = on_posted,
					   .completed = on_completed,
					   .finished = on_finished}};
