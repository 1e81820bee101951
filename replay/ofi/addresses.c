/* New addresses for the recorded ones. */
#include "replay/ofi/backend.h"

struct address {
	struct object *av;
	uint32_t slot;
	fi_addr_t value;
	struct link waiting; /* its owner has no name yet */
};

static struct list waiting;

void addresses_publish(struct object *endpoint)
{
	if (endpoint->name_slot == NO_SLOT || endpoint->named)
		return;

	char name[ENDPOINT_NAME_SIZE] = {0};
	size_t size = sizeof(name);

	if (fi_getname(endpoint->fid, name, &size) || !size || size > sizeof(name))
		worker_diverge("the provider gives an endpoint no name of up to %zu B",
			       sizeof(name));
	peers_publish_name(endpoint->name_slot, name, size);
	endpoint->named = true;
}

static int insert(const struct object *av, const void *name, fi_addr_t *value)
{
	bool by_pointer =
		ofi_takes_names_by_pointer(av->info->fabric_attr->prov_name, av->info->addr_format);

	return fi_av_insert((struct fid_av *)av->fid, by_pointer ? (const void *)&name : name, 1,
			    value, 0, NULL);
}

static void insert_if_named(struct address *address)
{
	const struct name_cell *cell = &worker.board.names[address->slot];

	if (!cell->size)
		return;
	list_unlink(&address->waiting);
	if (address->av->fid && insert(address->av, cell->name, &address->value) != 1)
		worker_diverge("fi_av_insert refused the new address of a peer");
}

void addresses_catch_up(void)
{
	list_each_safe(address, &waiting, struct address, waiting)
		insert_if_named(address);
}

void addresses_await_all(void)
{
	static int64_t end;

	for (end = end ? end : time_now() + SECOND; waiting.count && time_now() < end;
	     addresses_catch_up())
		pacing_idle(MILLISECOND);
}

static void forget(struct object *av, uint64_t peer, bool removes)
{
	struct address *address = map_remove(&av->addresses, peer);

	if (!address)
		return;
	if (removes && !linked(&address->waiting))
		fi_av_remove((struct fid_av *)av->fid, &address->value, 1, 0);
	if (map_get(&av->by_name, address->slot) == address)
		map_remove(&av->by_name, address->slot);
	list_unlink(&address->waiting);
	free(address);
}

/* A program can know an address before its owner exists; a replay inserts it once it does. */
void addresses_insert(struct worker_thread *thread, const struct address_record *record)
{
	struct object *av = object_find(thread, record->object);
	uint32_t slot = thread->step->peer.name;

	forget(av, record->peer, false);
	if (av->kind != OBJECT_AV || slot == NO_SLOT)
		return;

	struct address *address = map_obtain(&av->addresses, record->peer, sizeof(*address));

	*address = (struct address){.av = av, .slot = slot, .value = FI_ADDR_NOTAVAIL};
	map_put(&av->by_name, slot, address);
	list_append(&waiting, &address->waiting);
	insert_if_named(address);
}

void addresses_remove(struct worker_thread *thread, const struct address_record *record)
{
	forget(object_find(thread, record->object), record->peer, true);
}

static bool find_own_name(char name[ENDPOINT_NAME_SIZE])
{
	map_each(slot, &worker.objects) {
		const struct object *object = slot->value;

		if (object->kind == OBJECT_ENDPOINT && object->fid &&
		    !fi_getname(object->fid, name, &(size_t){ENDPOINT_NAME_SIZE}))
			return true;
	}
	return false;
}

void addresses_change_any(struct worker_thread *thread, const struct address_record *record)
{
	struct object *av = object_find(thread, record->object);
	char name[ENDPOINT_NAME_SIZE] = {0};
	fi_addr_t value;

	if (av->kind != OBJECT_AV)
		return;
	if (record->head.call == CALL_AV_REMOVE) {
		map_each(slot, &av->addresses) {
			forget(av, slot->key, true);
			return;
		}
	}
	if (record->head.call != CALL_AV_INSERT || !find_own_name(name))
		worker_refuse(&record->head);
	worker_adapt("the address of the last fi_av_insert, which is not on the tape, to its own");
	worker_require(&record->head, insert(av, name, &value));
}

static const struct object *av_of(const struct object *endpoint)
{
	return endpoint->av ? endpoint->av : endpoint->parent->av;
}

static fi_addr_t await_value(struct worker_thread *thread, const struct address *address)
{
	if (linked(&address->waiting)) {
		peers_await_name(thread, address->slot);
		addresses_catch_up();
	}
	return address->value;
}

bool addresses_translate(struct worker_thread *thread, const struct object *endpoint, uint64_t peer,
			 fi_addr_t *address)
{
	const struct object *av = av_of(endpoint);

	*address = FI_ADDR_UNSPEC;
	if (!av || peer == PEER_ANY)
		return endpoint->info->ep_attr->type == FI_EP_MSG;

	unsigned bits = av->lane_bits;
	struct address *known = map_get(&av->addresses, peer << bits >> bits);

	if (!known)
		return false;
	*address = await_value(thread, known);
	if (bits)
		*address = fi_rx_addr(*address, (int)(peer >> (64 - bits)), (int)bits);
	return true;
}

fi_addr_t addresses_of_name(struct worker_thread *thread, const struct object *endpoint,
			    uint32_t slot)
{
	const struct object *av = av_of(endpoint);
	struct address *known = av ? map_get(&av->by_name, slot) : NULL;

	return known ? await_value(thread, known) : FI_ADDR_UNSPEC;
}
