/* Whether a transmit's source changed, and when the provider can have read it. */
#include "check/model/local/local.h"

/* So many domains of a process are followed at once. */
enum { MAX_UNDRIVEN = 16 };
/* One record speaks for so many transmits that have its context and its buffer. */
enum { MAX_SHARERS = 4096 };

void source_follow_completion(struct operation *operation, const struct completion_record *record)
{
	if (operation->guessed || !sum_known(operation->content.sum) ||
	    (operation->action != ACTION_SEND && operation->action != ACTION_WRITE))
		return;

	bool rechecked = operation->rechecked = sum_known(record->source_sum);

	operation->source_changed = rechecked ? record->source_sum != operation->content.sum
					      : record->summed && sum_known(record->sum);
	operation->source_kept = operation->source_changed ? 0
				 : rechecked		   ? operation->content.len
							   : record->summed;
}

void source_follow_wait(const struct reading *reading, const struct source_record *record)
{
	const struct process *process = reading->process;
	const struct object *queue = object_find(process, record->object, KIND_COMPLETIONS);
	unsigned left = MAX_SHARERS;

	list_each(operation,
		  index_find(&process->local->by_context,
			     context_key(queue, SIDE_TRANSMIT, record->context)),
		  struct operation, by_context) {
		if (!left--)
			break;
		if (operation->buf != record->buf || operation->source_lost)
			continue;
		if (record->state == STILL_AS_POSTED)
			operation->source_seen = record->head.time;
		else if (record->state == NOT_AS_POSTED || record->state == NO_LONGER_READABLE)
			operation->source_lost = record->head.time;
		operation->source_gone = record->state == NO_LONGER_READABLE;
	}
}

void source_follow_post(const struct reading *reading, struct operation *operation)
{
	struct local *local = reading->process->local;

	if (!operation->endpoint->grant.needs_polling || local->has_helper ||
	    local->undriven.count == MAX_UNDRIVEN)
		return;
	operation->unread_until = NEVER;
	vector_push(&local->undriven, operation_hold(operation));
}

/* The domain that the call can drive, or NULL for any. */
static const struct object *domain_called(const struct reading *reading)
{
	const struct record *record = reading->record;
	enum action action = call_table[record->call].action;
	uint64_t id = call_posts(record->call)	    ? as_post(record)->object
		      : action == ACTION_POLL	    ? as_poll(record)->object
		      : action == ACTION_COMPLETION ? as_completion(record)->object
						    : 0;
	const struct object *object = map_get(&reading->process->objects, id);

	return object ? object->grant.domain : NULL;
}

void sources_follow_call(const struct reading *reading)
{
	struct local *local = reading->process->local;
	const struct object *domain = domain_called(reading);
	size_t kept = 0;

	vector_each(item, &local->undriven) {
		struct operation *operation = *item;

		if (domain && domain != operation->endpoint->grant.domain) {
			local->undriven.items[kept++] = operation;
		} else {
			operation->unread_until = activity_earliest_start(reading);
			operation_release(reading->worker, operation);
		}
	}
	local->undriven.count = kept;
}

void sources_release(struct worker *worker, struct process *process)
{
	vector_each(operation, &process->local->undriven)
		operation_release(worker, *operation);
	vector_free(&process->local->undriven);
}
