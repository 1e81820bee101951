#include "check/model/halves.h"

struct object *object_find(const struct process *process, uint64_t id, enum object_kind kind)
{
	struct object *object = map_get(&process->objects, id);

	return object && object->kind == kind ? object : NULL;
}

struct queue *queue_find(const struct process *process, uint64_t id)
{
	struct object *object = map_get(&process->objects, id);

	return object && is_queue(object->kind) ? object->queue : NULL;
}

bool object_alive(const struct object *object, int64_t time)
{
	return object && time < object->closed && time <= object->opened.process->end;
}

struct object *region_by_key(const struct object *endpoint, uint64_t key)
{
	return map_get(&endpoint->opened.process->join->regions, key_in_domain(endpoint, key));
}

struct object *region_by_local_key(const struct object *endpoint, uint64_t key)
{
	return map_get(&endpoint->opened.process->local->regions, key_in_domain(endpoint, key));
}

struct object *work_queue_peer(const struct object *endpoint)
{
	const struct fabric_address *address = endpoint->endpoint->peer_address;

	if (address && !address->owner && address->wildcard && !address->wildcard->ambiguous)
		address = address->wildcard;
	return address && work_queue_of(address->owner) &&
			       !object_alive(address->rival, address->owned_since)
		       ? address->owner
		       : NULL;
}

bool work_queue_is_down(const struct object *endpoint)
{
	const struct work_queue *queue = work_queue_of(endpoint);

	return queue && (queue->drained || queue->first_error.process || !queue->ready);
}

struct object *object_hold(struct object *object)
{
	if (object)
		object->references++;
	return object;
}

void object_release(struct object *object)
{
	if (!object || --object->references)
		return;
	if (is_queue(object->kind))
		vector_free(&object->queue->members);
	if (object->kind == KIND_ADDRESSES)
		map_free(&object->addresses->by_peer, NULL);
	if (object->kind == KIND_ENDPOINT) {
		vector_free(&object->endpoint->names);
		free(object->endpoint->work_queue);
	}
	free(object->details);
	free(object->endpoint);
	free(object);
}

bool model_surely_before(const struct model *model, const struct process *first, int64_t earlier,
			 const struct process *second, int64_t later)
{
	if (earlier == NEVER)
		return false;
	if (!model->uncertainty || first->tape->clock_number == second->tape->clock_number)
		return earlier < later;
	return earlier + model->uncertainty < later;
}

struct channel model_channel(const struct operation *send)
{
	const struct channel *channel =
		send->flow->channel_key == channel_key(send)
			? &send->flow->channel
			: map_get(&send->target->opened.process->join->channels, channel_key(send));

	return channel ? *channel : (struct channel){0};
}
