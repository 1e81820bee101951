/* Who has which name, and who is connected to whom. */
#include "check/model/names.h"
#include "check/model/local/local.h"

static struct fabric_address *address_with(struct engine *engine, uint64_t key)
{
	struct fabric_address *address = map_get(&engine->addresses, key);

	if (!address) {
		address = map_obtain(&engine->addresses, key, sizeof(*address));
		address->key = key;
	}
	return address;
}

struct fabric_address *reading_address(const struct reading *reading, struct name name)
{
	struct engine *engine = reading->model->engine;
	uint64_t port_key = name.is_wildcard || name.is_loopback ? 0 : name.port_key;
	struct fabric_address *address =
		map_get(&reading->worker->addresses, hash_pair(name.key, port_key));

	if (address)
		return address;
	pthread_mutex_lock(&engine->mutex);
	address = address_with(engine, name.key);
	if (port_key && !address->wildcard)
		address->wildcard = address_with(engine, port_key);
	pthread_mutex_unlock(&engine->mutex);
	map_put(&reading->worker->addresses, hash_pair(name.key, port_key), address);
	return address;
}

static struct fabric_address *address_by_key(const struct reading *reading, uint64_t key)
{
	return reading_address(reading, (struct name){.key = key});
}

static void note_use(const struct reading *reading, const struct fabric_address *address)
{
	struct notice *notice = reading_notice(reading, NOTICE_INSERTED, EVERYBODY, NULL);

	if (notice)
		notice->address = address;
	if (reading->model->engine->request.sample)
		vector_push(&reading->process->local->sightings,
			    (struct sighting){address, reading->record->time});
}

void follow_address(const struct reading *reading, struct object *table, uint64_t peer,
		    struct fabric_address *address)
{
	if (!address) {
		map_remove(&table->addresses->by_peer, peer);
		return;
	}
	map_put(&table->addresses->by_peer, peer, address);
	note_use(reading, address);
}

static bool has_name(const struct endpoint *endpoint, const struct fabric_address *address)
{
	vector_each(name, &endpoint->names)
		if (*name == address)
			return true;
	return false;
}

static int by_post(const void *a, const void *b)
{
	const struct operation *first = *(struct operation *const *)a,
			       *second = *(struct operation *const *)b;

	if (first->origin.time != second->origin.time)
		return ORDER(first->origin.time, second->origin.time);
	return first->origin.process != second->origin.process
		       ? ORDER(first->origin.process, second->origin.process)
		       : ORDER(first->serial, second->serial);
}

static void deliver_early(const struct reading *reading, struct object *endpoint,
			  struct fabric_address *address)
{
	int64_t earliest = reading->record->time - reading->model->uncertainty;
	VECTOR(struct operation *) early = {0};

	list_each_safe(operation, &address->early, struct operation, waiting) {
		list_unlink(&operation->waiting);
		vector_push(&early, operation);
	}
	vector_sort(&early, by_post);
	vector_each(operation, &early) {
		/* Otherwise it was meant for an earlier run that had the same port. */
		if (object_alive((*operation)->endpoint, earliest) &&
		    operation_aim(reading->worker, *operation, endpoint))
			reading_log(reading,
				    (struct line){.kind = LINE_DELIVERED, .operation = *operation});
		else
			operation_release(reading->worker, *operation);
	}
	vector_free(&early);
}

void follow_claim(const struct reading *reading, struct object *endpoint,
		  struct fabric_address *address)
{
	int64_t now = reading->record->time;

	if (endpoint->is_bypassed)
		return;
	if (address->owner != endpoint) {
		if (work_queue_of(endpoint) && object_alive(address->owner, now) &&
		    address->owner->opened.process->run == reading->process->run)
			address->rival = address->owner;
		address->ambiguous |= object_alive(address->owner, now);
		address->owned_since = now;
		address->owner = endpoint;
		if (!has_name(endpoint->endpoint, address))
			vector_push(&endpoint->endpoint->names, address);
	}
	if (address->early.count)
		deliver_early(reading, endpoint, address);
}

/* A connected endpoint goes by its own name and its peer's together. */
static void join_by_names(const struct reading *reading, struct object *object)
{
	struct endpoint *endpoint = object->endpoint;

	if (!endpoint->name_key || !endpoint->peer_key)
		return;
	endpoint->peer_address =
		address_by_key(reading, hash_pair(endpoint->peer_key, endpoint->name_key));
	follow_claim(reading, object,
		     address_by_key(reading, hash_pair(endpoint->name_key, endpoint->peer_key)));
}

void follow_own_name(const struct reading *reading, struct object *endpoint, struct name name)
{
	endpoint->endpoint->name_key = name.key;
	if (endpoint->grant.connected && !endpoint->endpoint->listens) {
		join_by_names(reading, endpoint);
		return;
	}
	follow_claim(reading, endpoint->endpoint->root, address_by_key(reading, name.key));
	if (name.is_wildcard)
		follow_claim(reading, endpoint->endpoint->root,
			     address_by_key(reading, name.port_key));
}

void follow_peer_name(const struct reading *reading, struct object *endpoint, struct name name)
{
	endpoint->endpoint->peer_key = name.key;
	join_by_names(reading, endpoint);
}

void follow_dial(const struct reading *reading, struct object *endpoint,
		 struct fabric_address *address)
{
	note_use(reading, address);
	if (reading->record->result < 0 && !record_unfinished(reading->record))
		return;
	endpoint->endpoint->dialled = address;
	vector_push(&address->callers, endpoint);
	if (address->wildcard)
		vector_push(&address->wildcard->callers, endpoint);
}

void follow_aim(const struct reading *reading, struct object *endpoint,
		struct fabric_address *address)
{
	endpoint->endpoint->peer_address = address;
	note_use(reading, address);
}

/* Not every provider's two ends agree on each other's names, but a lone caller is beyond doubt. */
void follow_request(const struct reading *reading, struct object *listener, uint64_t request)
{
	struct map *requests = &reading->model->engine->requests;
	uint64_t key = hash_pair(reading->process->index, request);
	struct object *caller = NULL;
	unsigned count = 0;

	vector_each(name, &listener->endpoint->names) {
		vector_each(candidate, &(*name)->callers) {
			const struct endpoint *endpoint = (*candidate)->endpoint;

			if ((*name)->owner == listener && *candidate != caller &&
			    endpoint->dialled && !endpoint->peer_address &&
			    object_alive(*candidate, reading->record->time)) {
				caller = *candidate;
				count++;
			}
		}
	}
	map_remove(requests, key);
	if (count == 1) {
		caller->endpoint->dialled = NULL;
		map_put(requests, key, caller);
	}
}
