/* The life of objects. */
#include "check/model/local/local.h"

#include <sys/param.h>

/* A late use of one of this many closed regions is told from the use of an unknown key. */
enum { REMEMBERED_CLOSED = 4096, MAX_CONTEXT_BITS = 32 };

static struct object *create(const struct reading *reading, uint64_t id, enum object_kind kind,
			     struct grant grant)
{
	if (!id || map_get(&reading->process->objects, id))
		return NULL;

	struct object *object = NEW(struct object);

	*object = (struct object){
		id, kind, 1, .opened = reading_origin(reading), .closed = NEVER, .grant = grant};
	object->grant.provider = grant.provider ? grant.provider : "";
	map_put(&reading->process->objects, id, object);
	return object;
}

/* A lone caller is beyond doubt; see follow_request. */
static void answer_request(const struct reading *reading, struct object *object, uint64_t request)
{
	struct object *caller = map_remove(&reading->model->engine->requests,
					   hash_pair(reading->process->index, request));

	if (caller) {
		object->endpoint->peer = caller;
		caller->endpoint->peer = object;
	}
}

static void open_endpoint(const struct reading *reading, struct object *object,
			  const struct opening *opening)
{
	struct endpoint *endpoint = object->endpoint = NEW(struct endpoint);

	if (opening->parent && opening->parent->kind == KIND_ENDPOINT && !opening->has_work_queue) {
		*endpoint = *opening->parent->endpoint;
		memset(&endpoint->names, 0, sizeof(endpoint->names));
		endpoint->work_queue = NULL;
		endpoint->receive_context = opening->has_receive_context
						    ? opening->receive_context
						    : endpoint->receive_context;
	} else {
		endpoint->root = object;
		endpoint->receive_queue = &endpoint->own_receive_queue;
		endpoint->shares_receives = opening->shares_receives;
		endpoint->listens = opening->listens;
		endpoint->work_queue = opening->has_work_queue ? NEW(struct work_queue) : NULL;
		if (opening->request)
			answer_request(reading, object, opening->request);
	}
	endpoint->own_receive_queue = (struct receive_queue){.blind_since = NEVER};
	reading->process->local->needs_polling |= object->grant.needs_polling;
}

static void open_queue(const struct reading *reading, struct object *object,
		       const struct opening *opening)
{
	struct object *set = object_find(reading->process, opening->set, KIND_SET);
	bool lacks_base =
		object->kind == KIND_COUNTER && reading->record->time < reading->process->edge;

	*(object->queue = NEW(struct queue)) =
		(struct queue){.last_progress = reading->record->time,
			       .error_waits_since = NEVER,
			       .gives_length = opening->gives_length,
			       .gives_data = opening->gives_data,
			       .gives_tag = opening->gives_tag,
			       .size = opening->size,
			       .arming = opening->arming,
			       .counts_others = opening->counts_others || lacks_base,
			       .lacks_base = lacks_base};
	if (set && object->kind != KIND_SET)
		vector_push(&set->queue->members, object);
}

struct object *follow_open(const struct reading *reading, const struct opening *opening)
{
	struct object *object = create(reading, opening->id, opening->kind, opening->grant);

	reading->process->local->has_helper |=
		opening->has_helper || has_several_threads(reading->process) ||
		reading->process->reads_back ||
		reading->model->of_replay; /* whose main thread polls too */
	if (!object)
		return NULL;
	if (opening->is_domain)
		object->grant.domain = object;
	if (object->kind == KIND_DEVICE)
		object->grant.device = object;
	if (object->kind == KIND_ENDPOINT)
		open_endpoint(reading, object, opening);
	if (is_queue(object->kind))
		open_queue(reading, object, opening);
	if (object->kind == KIND_ADDRESSES) {
		object->addresses = NEW(struct addresses);
		object->addresses->context_bits = MIN(opening->context_bits, MAX_CONTEXT_BITS);
	}
	return object;
}

static void log_region(const struct reading *reading, enum line_kind kind, struct object *region)
{
	reading_log(reading, (struct line){.kind = kind, .region = object_hold(region)});
}

static void forget(const struct reading *reading, struct object *object)
{
	struct map *regions = &reading->process->local->regions;

	map_remove(&reading->process->objects, object->id);
	if (object->kind == KIND_REGION) {
		uint64_t key = key_in_domain(object, object->region->local_key);

		if (map_get(regions, key) == object)
			map_remove(regions, key);
		log_region(reading, LINE_FORGOTTEN, object);
	}
	object_release(object);
}

static void close_object(const struct reading *reading, struct object *object)
{
	struct local *local = reading->process->local;
	bool was_open = object->closed == NEVER;

	object->closed = reading->record->time;
	if (!was_open || (object->kind != KIND_REGION && object->kind != KIND_ROUTE) ||
	    reading->model->engine->keeps_objects)
		return;
	vector_push(&local->closed, object);

	size_t kept = REMEMBERED_CLOSED + reading->model->engine->batch;

	if (local->closed.count < 2 * kept)
		return;
	reading->process->forgetful_since =
		MIN(reading->process->forgetful_since, reading->record->time);
	for (size_t i = 0; i < kept; i++)
		forget(reading, local->closed.items[i]);
	memcpy(local->closed.items, local->closed.items + kept, kept * sizeof(struct object *));
	local->closed.count = kept;
}

/* A provider's cache gives one region for all requests that lie within it. */
static void register_again(struct object *object, const struct region *more)
{
	struct region *region = object->region;
	uint64_t end = MAX(region->start + region->len, more->start + more->len);

	if (object->grant.virtual_addresses)
		region->start = region->remote_start = MIN(region->start, more->start);
	region->len = end - region->start;
	region->rights |= more->rights;
}

void follow_register(const struct reading *reading, const struct registration *registration)
{
	const struct process *process = reading->process;
	const struct object *parent = map_get(&process->objects, registration->parent);
	struct object *object = object_find(process, registration->id, KIND_REGION);

	if (object) {
		register_again(object, &registration->region);
		return;
	}
	object = create(reading, registration->id, KIND_REGION,
			parent ? parent->grant : (struct grant){0});
	if (!object)
		return;
	object->region = duplicate(&registration->region, sizeof(registration->region));
	if (registration->has_local_key)
		map_put(&process->local->regions, key_in_domain(object, object->region->local_key),
			object);
	log_region(reading, LINE_KEYED, object);

	struct object *replaced = object_find(process, registration->replaces, KIND_REGION);

	if (replaced)
		close_object(reading, replaced);
}

void follow_key(const struct reading *reading, uint64_t region, uint64_t key)
{
	struct object *object = object_find(reading->process, region, KIND_REGION);

	if (!object)
		return;
	/* This is no routine record, so nothing else is at work. */
	if (region_by_key(object, object->region->key) == object)
		object_release(map_remove(&reading->process->join->regions,
					  key_in_domain(object, object->region->key)));
	object->region->key = key;
	log_region(reading, LINE_KEYED, object);
}

static void add_watcher(struct endpoint *endpoint, struct object *queue)
{
	for (unsigned i = 0; i < endpoint->watcher_count; i++)
		if (endpoint->watchers[i] == queue)
			return;
	if (endpoint->watcher_count < MAX_WATCHERS)
		endpoint->watchers[endpoint->watcher_count++] = queue;
}

static void bind_completions(struct endpoint *endpoint, struct object *queue, unsigned binds)
{
	for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++) {
		if (binds & (side == SIDE_TRANSMIT ? BINDS_SENDS : BINDS_RECEIVES)) {
			endpoint->completions[side] = queue;
			endpoint->selective[side] = binds & BINDS_SELECTIVELY;
		}
	}
	add_watcher(endpoint, queue);
}

static void bind_counter(struct endpoint *endpoint, struct object *counter, unsigned binds)
{
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++)
		if (binds >> kind & 1)
			endpoint->counters[kind] = counter;
	counter->queue->counts_others |= (binds & (BINDS_PEERS_WRITES | BINDS_PEERS_READS)) != 0;
	add_watcher(endpoint, counter);
}

static void bind_endpoint(struct endpoint *endpoint, struct object *other, unsigned binds)
{
	if (other->kind == KIND_COMPLETIONS)
		bind_completions(endpoint, other, binds);
	else if (other->kind == KIND_COUNTER)
		bind_counter(endpoint, other, binds);
	else if (other->kind == KIND_ADDRESSES)
		endpoint->addresses = other;
	else if (other->kind == KIND_EVENTS)
		endpoint->events = other;
	else if (other->kind == KIND_ENDPOINT && other->endpoint->shares_receives)
		endpoint->receive_queue = other->endpoint->receive_queue;
}

void follow_bind(const struct reading *reading, uint64_t id, uint64_t other_id, unsigned binds)
{
	struct object *object = map_get(&reading->process->objects, id);
	struct object *other = map_get(&reading->process->objects, other_id);

	if (!object || !other)
		return;
	object->is_bypassed |= other->is_bypassed;
	if (object->kind == KIND_ENDPOINT)
		bind_endpoint(object->endpoint, other, binds);
	else if (object->kind == KIND_SET && is_queue(other->kind) && other->kind != KIND_SET)
		vector_push(&object->queue->members, other);
	else if (other->kind == KIND_COUNTER)
		other->queue->counts_others = other->queue->counts_region = true;
}

void follow_resize(const struct reading *reading, uint64_t id, uint64_t size)
{
	struct queue *queue = queue_find(reading->process, id);

	if (queue)
		queue->size = size;
}

void follow_close(const struct reading *reading, uint64_t id)
{
	struct object *object = map_get(&reading->process->objects, id);

	/* What a work queue still held need never complete, so its CQ can no longer be counted. */
	if (work_queue_of(object) && work_queue_of(object)->transmits.count &&
	    object->endpoint->completions[SIDE_TRANSMIT])
		object->endpoint->completions[SIDE_TRANSMIT]->queue->uncountable = true;
	if (object)
		close_object(reading, object);
}

static void end_operations(const struct reading *reading, const struct object *endpoint)
{
	list_each_safe(operation, &reading->process->open, struct operation, open) {
		if (operation->endpoint == endpoint) {
			operation->cancelled = operation->guessed = true;
			operation_finish(reading, operation, reading->record->time, false);
		}
	}
}

void follow_reset(const struct reading *reading, struct object *endpoint)
{
	struct work_queue *queue = work_queue_of(endpoint);

	end_operations(reading, endpoint);
	*queue = (struct work_queue){.number = queue->number, .resets = queue->resets + 1};
	endpoint->endpoint->peer_address = NULL;
}

void follow_fault(const struct reading *reading, const struct fault *fault)
{
	struct object *about = map_get(&reading->process->objects, fault->about);
	struct work_queue *queue = work_queue_of(about);
	struct notice *notice = reading_notice(reading, NOTICE_FAULTED, EVERYBODY, NULL);

	reading->process->last_error = reading->record->time;
	if (about && about->kind == KIND_ENDPOINT)
		about->endpoint->dialled = NULL;
	if (queue && !queue->first_error.process)
		queue->first_error = reading_origin(reading);
	if (notice)
		notice->fault = *fault;
}

static void leave_out(const struct reading *reading, struct object *object)
{
	object->is_bypassed = true;
	if (object->kind != KIND_ENDPOINT)
		return;
	for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++)
		if (object->endpoint->completions[side])
			object->endpoint->completions[side]->queue->uncountable = true;
	/* To its peers it is now one that has no tape. */
	vector_each(name, &object->endpoint->names)
		if ((*name)->owner == object)
			((struct fabric_address *)(uintptr_t)*name)->owner = NULL;
	end_operations(reading, object);
}

static bool depends_on(const struct object *object, const struct object *other)
{
	const struct endpoint *endpoint = object->kind == KIND_ENDPOINT ? object->endpoint : NULL;

	return endpoint && (endpoint->completions[SIDE_TRANSMIT] == other ||
			    endpoint->completions[SIDE_RECEIVE] == other ||
			    (other->kind == KIND_ENDPOINT &&
			     endpoint->receive_queue == &other->endpoint->own_receive_queue));
}

void follow_scoped_bypass(const struct reading *reading, uint64_t id)
{
	struct object *object = map_get(&reading->process->objects, id);

	reading->process->has_unseen_objects = true;
	if (!object || object->is_bypassed)
		return;
	leave_out(reading, object);
	if (work_queue_of(object))
		return;
	map_each(slot, &reading->process->objects)
		if (depends_on(slot->value, object))
			leave_out(reading, slot->value);
}
