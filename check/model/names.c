#include "check/model/names.h"

struct object *node_owner(const struct node *node, int64_t time)
{
	if (!node)
		return NULL;
	if (object_alive(node->owner, time))
		return node->owner;
	node = node->wildcard;
	return node && !node->ambiguous && object_alive(node->owner, time) ? node->owner : NULL;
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

const struct object *node_last_owner(const struct node *node)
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
		const struct object *owner = node_last_owner(slot->value);

		if (owner && owner->opened.process == endpoint->opened.process)
			continue;
		if (!owner || (peer && peer != owner->opened.process))
			return NULL;
		peer = owner->opened.process;
	}
	return peer;
}
