/* Who has which name, and who is connected to whom. */
#include "check/model/names.h"
#include "check/model/local/local.h"

static struct node *node_with(struct engine *engine, uint64_t key)
{
	struct node *node = map_get(&engine->nodes, key);

	if (!node) {
		node = map_obtain(&engine->nodes, key, sizeof(*node));
		node->key = key;
	}
	return node;
}

struct node *reading_node(const struct reading *reading, struct name name)
{
	struct engine *engine = reading->model->engine;
	uint64_t port_key = name.is_wildcard || name.is_loopback ? 0 : name.port_key;
	struct node *node = map_get(&reading->worker->nodes, hash_pair(name.key, port_key));

	if (node)
		return node;
	pthread_mutex_lock(&engine->mutex);
	node = node_with(engine, name.key);
	if (port_key && !node->wildcard)
		node->wildcard = node_with(engine, port_key);
	pthread_mutex_unlock(&engine->mutex);
	map_put(&reading->worker->nodes, hash_pair(name.key, port_key), node);
	return node;
}

static struct node *node_by_key(const struct reading *reading, uint64_t key)
{
	return reading_node(reading, (struct name){.key = key});
}

static void note_use(const struct reading *reading, const struct node *node)
{
	struct notice *notice = reading_notice(reading, NOTICE_INSERTED, EVERYBODY, NULL);

	if (notice)
		notice->node = node;
	if (reading->model->engine->request.sample)
		vector_push(&reading->process->local->sightings,
			    (struct sighting){node, reading->record->time});
}

void follow_address(const struct reading *reading, struct object *table, uint64_t peer,
		    struct node *node)
{
	if (!node) {
		map_remove(&table->addresses->nodes, peer);
		return;
	}
	map_put(&table->addresses->nodes, peer, node);
	note_use(reading, node);
}

static bool has_name(const struct endpoint *endpoint, const struct node *node)
{
	vector_each(name, &endpoint->names)
		if (*name == node)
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

static void deliver_early(const struct reading *reading, struct object *endpoint, struct node *node)
{
	int64_t earliest = reading->record->time - reading->model->uncertainty;
	VECTOR(struct operation *) early = {0};

	list_each_safe(operation, &node->early, struct operation, waiting) {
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

void follow_claim(const struct reading *reading, struct object *endpoint, struct node *node)
{
	int64_t now = reading->record->time;

	if (node->owner != endpoint) {
		node->ambiguous |= object_alive(node->owner, now);
		node->owned_since = now;
		node->owner = endpoint;
		if (!has_name(endpoint->endpoint, node))
			vector_push(&endpoint->endpoint->names, node);
	}
	if (node->early.count)
		deliver_early(reading, endpoint, node);
}

/* A connected endpoint goes by its own name and its peer's together. */
static void join_by_names(const struct reading *reading, struct object *object)
{
	struct endpoint *endpoint = object->endpoint;

	if (!endpoint->name_key || !endpoint->peer_key)
		return;
	endpoint->peer_node =
		node_by_key(reading, hash_pair(endpoint->peer_key, endpoint->name_key));
	follow_claim(reading, object,
		     node_by_key(reading, hash_pair(endpoint->name_key, endpoint->peer_key)));
}

void follow_own_name(const struct reading *reading, struct object *endpoint, struct name name)
{
	endpoint->endpoint->name_key = name.key;
	if (endpoint->grant.connected && !endpoint->endpoint->listens) {
		join_by_names(reading, endpoint);
		return;
	}
	follow_claim(reading, endpoint->endpoint->root, node_by_key(reading, name.key));
	if (name.is_wildcard)
		follow_claim(reading, endpoint->endpoint->root,
			     node_by_key(reading, name.port_key));
}

void follow_peer_name(const struct reading *reading, struct object *endpoint, struct name name)
{
	endpoint->endpoint->peer_key = name.key;
	join_by_names(reading, endpoint);
}

void follow_dial(const struct reading *reading, struct object *endpoint, struct node *node)
{
	endpoint->endpoint->dialled = node;
	note_use(reading, node);
	vector_push(&node->callers, endpoint);
	if (node->wildcard)
		vector_push(&node->wildcard->callers, endpoint);
}

void follow_aim(const struct reading *reading, struct object *endpoint, struct node *node)
{
	endpoint->endpoint->peer_node = node;
	note_use(reading, node);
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
			    endpoint->dialled && !endpoint->peer_node &&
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
