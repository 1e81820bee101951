/* Finds a device, a port and a GID on this machine for a recorded device. */
#include "replay/verbs/backend.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/param.h>

enum { HOP_LIMIT = 64, MAX_GIDS = 256 };

static struct ibv_device **devices;
static struct phrase device_names;

void backend_load(void)
{
	devices = ibv_get_device_list(NULL);
	if (!devices || !*devices)
		worker_diverge("this machine has no RDMA device. Soft-RoCE gives it one on any "
			       "network interface: "
			       "modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0");
	for (struct ibv_device **device = devices; *device; device++)
		phrase_add(&device_names, " %s", ibv_get_device_name(*device));
}

/* The side channel's address reaches the other machines, so its GID is the best guess. */
static int rank_gid(const struct ibv_gid_entry *entry)
{
	const struct in6_addr *address = (const struct in6_addr *)entry->gid.raw;
	struct in_addr own;

	if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
		return 1;
	if (!IN6_IS_ADDR_V4MAPPED(address))
		return IN6_IS_ADDR_LINKLOCAL(address) ? 2 : 3;
	return inet_pton(AF_INET, worker.board.head->address, &own) == 1 &&
			       own.s_addr == address->s6_addr32[3]
		       ? 5
		       : 4;
}

static bool choose_gid(struct device *device)
{
	int wanted = worker.board.head->device.gid_index, best = 0;

	device->global = wanted >= 0 || device->port.link_layer == IBV_LINK_LAYER_ETHERNET;
	for (int index = MAX(wanted, 0);
	     index < MIN(device->port.gid_tbl_len, wanted < 0 ? MAX_GIDS : wanted + 1); index++) {
		struct ibv_gid_entry entry;

		if (!ibv_query_gid_ex(device->context, device->port_number, (uint32_t)index, &entry,
				      0) &&
		    rank_gid(&entry) > best) {
			best = rank_gid(&entry);
			device->gid = entry.gid;
			device->gid_index = (uint8_t)index;
		}
	}
	return best || !device->global;
}

static bool choose_port(struct device *device)
{
	int wanted = worker.board.head->device.port;

	for (int port = 1; port <= device->limits.phys_port_cnt; port++) {
		device->port_number = (uint8_t)port;
		if ((!wanted || port == wanted) &&
		    !ibv_query_port(device->context, device->port_number, &device->port) &&
		    device->port.state == IBV_PORT_ACTIVE && choose_gid(device))
			return true;
	}
	return false;
}

static bool open_named(struct device *device, const char *name)
{
	for (struct ibv_device **candidate = devices; *candidate; candidate++) {
		if (name && strcmp(name, ibv_get_device_name(*candidate)) != 0)
			continue;
		device->context = ibv_open_device(*candidate);
		if (device->context && !ibv_query_device(device->context, &device->limits) &&
		    choose_port(device))
			return true;
		if (device->context)
			ibv_close_device(device->context);
	}
	return false;
}

static _Noreturn void give_up(const struct device_choice *choice)
{
	struct phrase wanted = *choice->name ? phrase("%s", choice->name) : phrase("any device");

	if (choice->port)
		phrase_add(&wanted, ", port %d", choice->port);
	if (choice->gid_index >= 0)
		phrase_add(&wanted, ", GID index %d", choice->gid_index);
	worker_diverge("there is no active port on %s; this machine has%s", wanted.text,
		       device_names.text);
}

struct device *device_open(const struct device_record *record)
{
	const struct device_choice *choice = &worker.board.head->device;
	struct bytes name = record_bytes(record, record->name);
	char *recorded = text_copy(name.data, name.size);
	struct device *device = NEW(struct device);

	if (*choice->name ? !open_named(device, choice->name)
			  : !open_named(device, recorded) && !open_named(device, NULL))
		give_up(choice);
	free(recorded);
	fcntl(device->context->async_fd, F_SETFL, O_NONBLOCK);
	if (device->context->ops.HOOKS_SLOT)
		worker.hooks = device->context->ops.HOOKS_SLOT();
	return device;
}

struct ibv_ah_attr device_route(const struct device *device, const struct address *to)
{
	return (struct ibv_ah_attr){
		.grh = {.dgid = to->gid, .sgid_index = device->gid_index, .hop_limit = HOP_LIMIT},
		.dlid = to->lid,
		.is_global = device->global,
		.port_num = device->port_number};
}
