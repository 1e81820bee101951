#include "check/rules/waits/search.h"

bool is_accounted_for(const struct inquiry *inquiry, const struct operation *operation)
{
	struct subject subject = subject_of_operation(operation);

	return is_explained(inquiry, subject) || map_get(&inquiry->memory, subject_key(subject));
}

bool has_receive_for(const struct operation *send)
{
	list_each(receive, &receive_queue_of(send->target)->receives, const struct operation,
		  waiting)
		if (receive_accepts(receive, send))
			return true;
	return receive_queue_is_blind(receive_queue_of(send->target));
}

int64_t waited_to_the_end(const struct process *process, const struct queue *queue, int64_t since)
{
	if (!queue || polled_last(&queue->polls) <
			      (process->killed ? process->end : process->busy_until) - WAITING)
		return 0;
	return queue_waited(queue, MAX(since, process->last_progress));
}

const struct object *queue_polled_to_the_end(const struct process *process, int64_t *waited)
{
	const struct object *found = NULL;

	*waited = WAITING - 1;
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_COMPLETIONS &&
		    waited_to_the_end(process, object->queue, 0) > *waited) {
			*waited = waited_to_the_end(process, object->queue, 0);
			found = object;
		}
	}
	return found;
}

const struct origin *blocked_call(const struct model *model, const struct process *process)
{
	for (size_t i = process->first_thread;
	     i < process->first_thread + process->tape->threads.count; i++)
		if (model->threads[i].blocked.process)
			return &model->threads[i].blocked;
	return NULL;
}
