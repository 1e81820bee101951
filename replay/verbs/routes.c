/*
 * The way from a QP to its peer. A recorded GID is used only if that end has it here, so no packet
 * leaves the replay. Otherwise both ends take their best, and a mistake is made again with those.
 */
#include "format/hash.h"
#include "replay/verbs/backend.h"

#include <netinet/in.h>
#include <sys/param.h>

enum { HOP_LIMIT = 64, MOST_PRIORITY = 7 };

/* As it was recorded. */
struct route {
	struct ibv_ah_attr attr;
	union ibv_gid own;
};

static struct map routes; /* by the number of their address handle */

static uint32_t hash_of(const union ibv_gid *gid)
{
	return (uint32_t)hash_bytes(gid, sizeof(*gid)) | 1;
}

static bool is_empty(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && !gid->global.interface_id;
}

bool gid_is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid->raw);
}

struct address routes_address(const struct device *device, uint32_t number)
{
	struct address address = {
		.gid = device->gids[device->gid_index],
		.qpn = number,
		.lid = device->port.lid,
		.mtu = {device->recorded_port.active_mtu, device->port.active_mtu},
		.read_depth = LIMIT(device, max_qp_rd_atom, max_qp_rd_atom)};

	for (int ipv4 = 0; ipv4 <= 1; ipv4++)
		address.by_family[ipv4] = device->gids[device->index_by_family[ipv4]];
	for (size_t i = 0; i < countof(address.gid_hashes); i++)
		if (!is_empty(&device->gids[i]))
			address.gid_hashes[i] = hash_of(&device->gids[i]);
	return address;
}

struct address routes_await_peer(struct worker_thread *thread, const struct device *device)
{
	uint32_t slot = thread->step->peer.name;
	struct address address = routes_address(device, NO_QPS_NUMBER);

	if (slot != NO_SLOT)
		memcpy(&address, peers_await_name(thread, slot)->name, sizeof(address));
	return address;
}

static bool has_gid(const struct address *address, const union ibv_gid *gid)
{
	for (size_t i = 0; i < countof(address->gid_hashes); i++)
		if (address->gid_hashes[i] == hash_of(gid))
			return true;
	return false;
}

static void fit_gids(const struct device *device, const struct route *route,
		     const struct address *to, struct ibv_global_route *grh)
{
	const struct ibv_global_route *recorded = &route->attr.grh;
	bool has_own = !memcmp(&device->gids[grh->sgid_index], &route->own, sizeof(route->own));
	bool own_family = gid_is_ipv4(&route->own), far_family = gid_is_ipv4(&recorded->dgid);

	if (has_own && has_gid(to, &recorded->dgid))
		return;
	grh->hop_limit = HOP_LIMIT;
	grh->dgid = to->gid;
	if (is_empty(&route->own) && worker.board.head->device.gid_index < 0)
		return;
	grh->sgid_index = device->gid_index;
	if (is_empty(&recorded->dgid)) {
		grh->dgid = recorded->dgid;
	} else if (own_family != far_family || to->qpn == NO_QPS_NUMBER) {
		grh->sgid_index =
			has_own ? recorded->sgid_index : device->index_by_family[own_family];
		grh->dgid = to->by_family[far_family];
	}
	if (grh->sgid_index != recorded->sgid_index)
		worker_adapt("GID index %u to %u", recorded->sgid_index, grh->sgid_index);
}

static struct ibv_ah_attr fit_route(const struct device *device, const struct route *route,
				    const struct address *to)
{
	struct ibv_ah_attr attr = route->attr;
	bool lacks_lids = device->port.link_layer == IBV_LINK_LAYER_ETHERNET &&
			  device->recorded_port.link_layer != IBV_LINK_LAYER_ETHERNET;

	attr.port_num = device_fit_port(device, attr.port_num);
	attr.dlid = to->lid;
	/* On Ethernet it is a priority of three bits. */
	if (lacks_lids && attr.sl > MOST_PRIORITY) {
		worker_adapt("service level %u to 0", attr.sl);
		attr.sl = 0;
	}
	if (attr.is_global) {
		fit_gids(device, route, to, &attr.grh);
	} else if (lacks_lids || worker.board.head->device.gid_index >= 0) {
		worker_adapt("addressing by LID to GID index %u", device->gid_index);
		attr.is_global = true;
		attr.grh = (struct ibv_global_route){to->gid, .sgid_index = device->gid_index,
						     .hop_limit = HOP_LIMIT};
	}
	return attr;
}

static void read_route(const struct path_record *record, struct route *route)
{
	struct bytes far = record_bytes(record, record->dgid),
		     own = record_bytes(record, record->sgid);

	/* Its padding is hashed too. */
	memset(route, 0, sizeof(*route));
	route->attr.grh.sgid_index = (uint8_t)record->sgid_index;
	route->attr.grh.hop_limit = (uint8_t)record->hop_limit;
	route->attr.grh.traffic_class = (uint8_t)record->traffic_class;
	route->attr.sl = (uint8_t)record->sl;
	route->attr.is_global = record->is_global != 0;
	route->attr.port_num = (uint8_t)record->port;
	memcpy(&route->attr.grh.dgid, far.data, MIN(far.size, GID_SIZE));
	memcpy(&route->own, own.data, MIN(own.size, GID_SIZE));
}

struct ibv_ah_attr routes_fit(const struct device *device, const struct path_record *record,
			      const struct address *to)
{
	struct route route;

	read_route(record, &route);
	return fit_route(device, &route, to);
}

/* Only a datagram shows whom a handle leads to, so one that was made waits for that. */
void routes_open(struct worker_thread *thread, const struct path_record *record)
{
	if (!record->head.result) {
		read_route(record, map_obtain(&routes, record->object, sizeof(struct route)));
		return;
	}

	const struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	struct address nobody = routes_address(pd->device, NO_QPS_NUMBER);
	struct ibv_ah_attr attr = routes_fit(pd->device, record, &nobody);

	worker_require(&record->head, result_of_making(ibv_create_ah(pd->pd, &attr)));
}

void routes_close(uint64_t id)
{
	free(map_remove(&routes, id));
}

void routes_aim_datagram(struct worker_thread *thread, const struct object *qp,
			 struct ibv_send_wr *datagram)
{
	const struct device *device = qp->device;
	struct address peer = routes_await_peer(thread, device);
	const struct route *route = map_get(&routes, as_request(thread->step->record)->ah);

	if (!route)
		worker_diverge("a datagram has an address handle that the tape does not have");

	uint64_t key = hash_pair(thread->step->peer.name, hash_bytes(route, sizeof(*route)));
	struct ibv_ah *handle = map_get(&qp->domain->handles, key);

	if (!handle) {
		struct ibv_ah_attr attr = fit_route(device, route, &peer);

		handle = ibv_create_ah(qp->domain->pd, &attr);
		if (!handle)
			worker_diverge("cannot make an address handle: %s", strerror(errno));
		map_put(&qp->domain->handles, key, handle);
	}
	datagram->wr.ud.ah = handle;
	datagram->wr.ud.remote_qpn = peer.qpn;
}
