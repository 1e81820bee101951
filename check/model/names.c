#include "check/model/names.h"

#include "check/model/transfers.h"
#include "format/ofi.h"

#include <netinet/in.h>

enum reach { REACH_ANYWHERE, REACH_LOOPBACK, REACH_WILDCARD };

struct name {
	uint64_t key;
	uint64_t port_key; /* zero unless it is a socket address */
	enum reach reach;
};

static enum reach reach_of_v4(in_addr_t address)
{
	if (address == htonl(INADDR_ANY))
		return REACH_WILDCARD;
	return ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? REACH_LOOPBACK
								    : REACH_ANYWHERE;
}

static bool parse_socket(struct bytes bytes, struct name *name, uint16_t *port)
{
	struct sockaddr_in6 v6 = {0};
	struct sockaddr_in v4;

	if (bytes.size < sizeof(v4))
		return false;
	memcpy(&v4, bytes.data, sizeof(v4));
	*port = v4.sin_port;
	if (v4.sin_family == AF_INET6 && bytes.size >= sizeof(v6)) {
		memcpy(&v6, bytes.data, sizeof(v6));
		name->key = hash_bytes(&v6.sin6_addr, sizeof(v6.sin6_addr));
		name->reach = IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr) ? REACH_WILDCARD
			      : IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr)  ? REACH_LOOPBACK
								     : REACH_ANYWHERE;
		return true;
	}
	name->key = v4.sin_addr.s_addr;
	name->reach = reach_of_v4(v4.sin_addr.s_addr);
	return v4.sin_family == AF_INET;
}

/* shm puts one scheme in front of a name that it gives out, and another where it resolves one. */
static uint64_t key_of_string(struct bytes bytes)
{
	size_t length = strnlen((const char *)bytes.data, bytes.size);
	const unsigned char *scheme_end = memmem(bytes.data, length, "://", 3);
	const unsigned char *start = scheme_end ? scheme_end : bytes.data;

	return hash_bytes(start, length - (size_t)(start - bytes.data));
}

static struct name parse_name(const struct object *object, const struct address_record *record)
{
	struct bytes bytes = record_bytes(record, record->name);
	const struct process *process = object->opened.process;
	uint64_t provider = (uintptr_t)object->grant.provider, format = record->addr_format;
	struct name name = {0};
	uint16_t port;

	if (ofi_is_socket_format(format) && parse_socket(bytes, &name, &port)) {
		name.port_key = hash_pair(provider, port);
		name.key = hash_pair(name.port_key, name.reach ? process->scope : name.key);
	} else if (format == OFI_ADDR_STR) {
		const char *host = strcmp(object->grant.provider, "shm") ? "" : process->tape->boot;

		name.key = hash_pair(hash_pair(provider, hash_bytes(host, strlen(host))),
				     key_of_string(bytes));
	} else {
		name.key = hash_pair(provider, hash_bytes(bytes.data, bytes.size));
	}
	return name;
}

struct node *names_node(struct model *model, uint64_t key)
{
	struct node *node = map_obtain(&model->nodes, key, sizeof(*node));

	node->key = key;
	return node;
}

static struct node *node_named(struct model *model, struct name name)
{
	struct node *node = names_node(model, name.key);

	if (name.port_key && name.reach == REACH_ANYWHERE)
		node->wildcard = names_node(model, name.port_key);
	return node;
}

struct object *node_owner(const struct node *node, int64_t time)
{
	if (!node)
		return NULL;
	if (object_alive(node->owner, time))
		return node->owner;
	node = node->wildcard;
	return node && !node->ambiguous && object_alive(node->owner, time) ? node->owner : NULL;
}

void names_claim(struct model *model, struct node *node, struct object *endpoint)
{
	node->ambiguous |= node->owner != endpoint && object_alive(node->owner, model->now);
	if (node->owner != endpoint)
		node->owned_since = model->now;
	node->owner = endpoint;
	list_each_safe(operation, &node->early, struct operation, waiting) {
		list_unlink(&operation->waiting);
		/* Otherwise it was meant for an earlier run that had the same port. */
		if (object_alive(operation->endpoint, model->now - model->uncertainty))
			transfers_deliver(model, operation, endpoint);
		operation_release(model, operation);
	}
}

static void join_by_names(struct model *model, struct object *object)
{
	struct endpoint *endpoint = object->endpoint;

	if (!endpoint->name_key || !endpoint->peer_key)
		return;
	endpoint->peer_node = names_node(model, hash_pair(endpoint->peer_key, endpoint->name_key));
	names_claim(model, names_node(model, hash_pair(endpoint->name_key, endpoint->peer_key)),
		    object);
}

static void take_name(struct model *model, struct object *object, struct name name)
{
	object->endpoint->name_key = name.key;
	if (object->grant.connected && object->opened.call != CALL_PASSIVE_EP) {
		join_by_names(model, object);
		return;
	}
	names_claim(model, names_node(model, name.key), object->endpoint->root);
	if (name.reach == REACH_WILDCARD)
		names_claim(model, names_node(model, name.port_key), object->endpoint->root);
}

static void dial(struct model *model, struct object *object, struct name name)
{
	struct node *node = node_named(model, name);

	object->endpoint->dialled = node;
	NOTIFY(model, inserted, node);
	vector_push(&node->callers, object);
	if (node->wildcard)
		vector_push(&node->wildcard->callers, object);
}

static void follow_addresses(struct model *model, const struct address_record *record)
{
	struct object *object = object_find(model->process, record->object, KIND_ADDRESSES);

	if (!object || record->peer == PEER_ANY)
		return;
	map_remove(&object->addresses->nodes, record->peer);
	if (!record->name)
		return;

	struct node *node = node_named(model, parse_name(object, record));

	map_put(&object->addresses->nodes, record->peer, node);
	NOTIFY(model, inserted, node);
}

void names_follow(struct model *model, const struct address_record *record)
{
	struct object *object = object_find(model->process, record->object, KIND_ENDPOINT);
	enum action action = call_table[record->head.call].action;

	if (action == ACTION_INSERT || action == ACTION_REMOVE) {
		follow_addresses(model, record);
	} else if (!object || !record->name) {
		return;
	} else if (action == ACTION_OWN_NAME) {
		take_name(model, object, parse_name(object, record));
	} else if (action == ACTION_PEER_NAME) {
		object->endpoint->peer_key = parse_name(object, record).key;
		join_by_names(model, object);
	} else {
		dial(model, object, parse_name(object, record));
	}
}

static unsigned count_callers(const struct model *model, const struct node *node,
			      const struct object *listener, struct object **caller)
{
	unsigned count = 0;

	vector_each(candidate, &node->callers) {
		const struct endpoint *endpoint = (*candidate)->endpoint;

		if (node->owner == listener && *candidate != *caller && endpoint->dialled &&
		    !endpoint->peer_node && object_alive(*candidate, model->now)) {
			*caller = *candidate;
			count++;
		}
	}
	return count;
}

/* Not every provider's two ends agree on each other's names, but a lone caller is beyond doubt. */
void names_event(struct model *model, const struct event_record *record)
{
	struct object *about = object_find(model->process, record->other, KIND_ENDPOINT);
	struct object *caller = NULL;
	unsigned count = 0;

	if (about && record->err)
		about->endpoint->dialled = NULL;
	if (!about || record->event != OFI_CONNREQ || record->flags & OFI_PEEK)
		return;
	map_each(slot, &model->nodes)
		count += count_callers(model, slot->value, about, &caller);
	map_remove(&model->process->requests, record->handle);
	if (count == 1) {
		caller->endpoint->dialled = NULL;
		map_put(&model->process->requests, record->handle, caller);
	}
}

void names_take_request(struct model *model, struct object *endpoint, uint64_t handle)
{
	struct object *caller = handle ? map_remove(&model->process->requests, handle) : NULL;

	if (caller) {
		endpoint->endpoint->peer = caller;
		caller->endpoint->peer = endpoint;
	}
}

struct node *names_lookup(const struct object *endpoint, uint64_t peer, uint64_t *lane)
{
	const struct endpoint *root = endpoint->endpoint->root->endpoint;
	const struct object *table =
		endpoint->endpoint->addresses ? endpoint->endpoint->addresses : root->addresses;

	if (endpoint->grant.connected)
		return root->peer_node;
	if (!table || peer == PEER_ANY)
		return NULL;

	unsigned bits = table->addresses->lane_bits;

	*lane = bits ? peer >> (64 - bits) : 0;
	return map_get(&table->addresses->nodes, peer << bits >> bits);
}

bool names_all_known(const struct object *endpoint)
{
	const struct object *table = endpoint->endpoint->root->endpoint->addresses;

	if (!table)
		return true;
	map_each(slot, &table->addresses->nodes) {
		const struct node *node = slot->value;

		if (!node->owner && !(node->wildcard && node->wildcard->owner))
			return false;
	}
	return true;
}

static const struct object *last_owner(const struct node *node)
{
	return node->owner || !node->wildcard ? node->owner : node->wildcard->owner;
}

const struct process *names_sole_peer(const struct object *endpoint)
{
	const struct object *table = endpoint->endpoint->root->endpoint->addresses;
	const struct process *peer = NULL;

	if (!table)
		return NULL;
	map_each(slot, &table->addresses->nodes) {
		const struct object *owner = last_owner(slot->value);

		if (owner && owner->opened.process == endpoint->opened.process)
			continue;
		if (!owner || (peer && peer != owner->opened.process))
			return NULL;
		peer = owner->opened.process;
	}
	return peer;
}

/* A name may be taken again by a later run, which then owns it. */
static void join_owner(struct model *model, const struct object *object, const struct node *node)
{
	const struct object *owner = node ? last_owner(node) : NULL;

	if (owner && owner->opened.time < object->opened.process->end &&
	    object->opened.time < owner->opened.process->end)
		model_join_runs(model, object->opened.process, owner->opened.process);
}

void names_join_runs(struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *object = slot->value;

			if (object->kind == KIND_ENDPOINT)
				join_owner(model, object, object->endpoint->peer_node);
			if (object->kind == KIND_ADDRESSES)
				map_each(entry, &object->addresses->nodes)
					join_owner(model, object, entry->value);
		}
	}
}

void names_release(struct model *model)
{
	map_each(slot, &model->nodes) {
		list_each_safe(operation, &((struct node *)slot->value)->early, struct operation,
			       waiting) {
			list_unlink(&operation->waiting);
			operation_release(model, operation);
		}
	}
}

void node_free(void *node)
{
	vector_free(&((struct node *)node)->callers);
	free(node);
}
