#include "check/model/names.h"

struct object *address_owner(const struct fabric_address *address, int64_t time)
{
	if (!address)
		return NULL;
	if (object_alive(address->owner, time))
		return object_alive(address->rival, time) ? NULL : address->owner;
	address = address->wildcard;
	return address && !address->ambiguous && object_alive(address->owner, time) ? address->owner
										    : NULL;
}

struct fabric_address *names_lookup(const struct object *endpoint, uint64_t peer,
				    uint64_t *receive_context)
{
	const struct endpoint *root = endpoint->endpoint->root->endpoint;
	const struct object *table =
		endpoint->endpoint->addresses ? endpoint->endpoint->addresses : root->addresses;

	if (endpoint->grant.connected)
		return root->peer_address;
	if (!table || peer == PEER_ANY)
		return NULL;

	unsigned bits = table->addresses->context_bits;

	*receive_context = bits ? peer >> (64 - bits) : 0;
	return map_get(&table->addresses->by_peer, peer << bits >> bits);
}

bool names_all_known(const struct object *endpoint)
{
	const struct object *table = endpoint->endpoint->root->endpoint->addresses;

	if (!table)
		return true;
	map_each(slot, &table->addresses->by_peer) {
		const struct fabric_address *address = slot->value;

		if (!address->owner && !(address->wildcard && address->wildcard->owner))
			return false;
	}
	return true;
}

const struct object *address_last_owner(const struct fabric_address *address)
{
	return address->owner || !address->wildcard ? address->owner : address->wildcard->owner;
}

const struct process *names_sole_peer(const struct object *endpoint)
{
	const struct object *table = endpoint->endpoint->root->endpoint->addresses;
	const struct process *peer = NULL;

	if (!table)
		return NULL;
	map_each(slot, &table->addresses->by_peer) {
		const struct object *owner = address_last_owner(slot->value);

		if (owner && owner->opened.process == endpoint->opened.process)
			continue;
		if (!owner || (peer && peer != owner->opened.process))
			return NULL;
		peer = owner->opened.process;
	}
	return peer;
}
