/* Finds a device, a port and a GID on this machine for a recorded device. */
#include "format/names.h"
#include "replay/verbs/backend.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

static struct ibv_device **devices;
static struct phrase device_names;

static void take_hooks(const struct ibv_context *context)
{
	if (context && context->ops.HOOKS_SLOT)
		worker.hooks = context->ops.HOOKS_SLOT();
}

void backend_load(void)
{
	devices = ibv_get_device_list(NULL);
	if (!devices || !*devices)
		worker_diverge("this machine has no RDMA device. Soft-RoCE gives it one on any "
			       "network interface: "
			       "modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0");
	for (struct ibv_device **device = devices; *device; device++)
		phrase_add(&device_names, " %s", ibv_get_device_name(*device));
	/* librdmacm's first calls come before any device, and need their sites too. */
	if (worker.script->uses_manager)
		take_hooks(ibv_open_device(*devices));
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

/* With --gid-index, the port seems to have no other. */
static bool choose_gid(struct device *device)
{
	int wanted = worker.board.head->device.gid_index, best = 0, best_of_family[2] = {0};

	memset(device->gids, 0, sizeof(device->gids));
	for (int index = 0; index < MIN(device->port.gid_tbl_len, MAX_GIDS); index++) {
		struct ibv_gid_entry entry;

		if ((wanted >= 0 && index != wanted) ||
		    ibv_query_gid_ex(device->context, device->port_number, (uint32_t)index, &entry,
				     0))
			continue;

		int rank = rank_gid(&entry);
		bool family = gid_is_ipv4(&entry.gid);

		device->gids[index] = entry.gid;
		if (rank > best)
			device->gid_index = (uint8_t)index;
		if (rank > best_of_family[family])
			device->index_by_family[family] = (uint8_t)index;
		best = MAX(best, rank);
		best_of_family[family] = MAX(best_of_family[family], rank);
	}
	for (int family = 0; family <= 1; family++)
		if (!best_of_family[family])
			device->index_by_family[family] = device->gid_index;
	return best || (wanted < 0 && device->port.link_layer != IBV_LINK_LAYER_ETHERNET);
}

/* A port that was down for the program may be so again. */
static bool take_port(struct device *device, uint64_t port)
{
	const struct port_record *recorded = &device->recorded_port;

	device->port_number = (uint8_t)port;
	if (!port || port > device->limits.phys_port_cnt ||
	    ibv_query_port(device->context, device->port_number, &device->port))
		return false;

	bool has_gid = choose_gid(device);

	return device->port.state == IBV_PORT_ACTIVE
		       ? has_gid
		       : port == recorded->port && device->port.state == recorded->state;
}

static bool choose_port(struct device *device)
{
	int wanted = worker.board.head->device.port;

	if (ibv_query_device(device->context, &device->limits))
		return false;
	if (wanted)
		return take_port(device, (uint64_t)wanted);

	bool taken = take_port(device, device->recorded_port.port);

	for (uint64_t port = 1; !taken && port <= device->limits.phys_port_cnt; port++)
		taken = take_port(device, port);
	return taken;
}

static bool open_fitting(struct device *device, const char *recorded, enum rail_fit fit)
{
	for (struct ibv_device **candidate = devices; *candidate; candidate++) {
		if (rail_fit(recorded, ibv_get_device_name(*candidate)) != fit)
			continue;
		device->context = ibv_open_device(*candidate);
		if (device->context && choose_port(device))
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

static bool open_any(struct worker_thread *thread, struct device *device, const char *recorded)
{
	if (thread->step->is_nested) {
		device->context = manager_context(thread, recorded);
		return device->context && choose_port(device);
	}
	for (enum rail_fit fit = RAIL_SAME; fit > RAIL_UNFIT; fit--)
		if (open_fitting(device, recorded, fit))
			return true;
	return false;
}

struct device *device_open(struct worker_thread *thread)
{
	const struct device_record *record = as_device(thread->step->record);
	const struct port_record *port = thread->step->call.port;
	char *name = record_text(&record->head, record->name);
	struct device *device = NEW(struct device);

	device->recorded = *record;
	if (port)
		device->recorded_port = *port;
	if (!open_any(thread, device, name))
		give_up(&worker.board.head->device);
	device->is_recorded_port = port && port->port == device->port_number &&
				   port->link_layer == device->port.link_layer &&
				   port->lid == device->port.lid &&
				   !strcmp(name, ibv_get_device_name(device->context->device));
	/* One that the program only looked at is no rail. */
	if (port)
		rail_take(name, ibv_get_device_name(device->context->device));
	free(name);
	fcntl(device->context->async_fd, F_SETFL, O_NONBLOCK);
	take_hooks(device->context);
	return device;
}

uint8_t device_fit_port(const struct device *device, uint8_t recorded)
{
	if (recorded == device->port_number || !recorded ||
	    recorded > MAX(device->recorded.ports, device->limits.phys_port_cnt))
		return recorded;
	worker_adapt("port %u to %u", recorded, device->port_number);
	return device->port_number;
}

uint64_t limit_fit(const struct record *record, const char *name, uint64_t value,
		   struct limit limit)
{
	bool was_too_large = limit.recorded && value > limit.recorded;

	if (value <= limit.here ||
	    (was_too_large && (record->result < 0 || limit.here >= limit.recorded)))
		return value;
	worker_adapt("%s %" PRIu64 " to %" PRIu64, name, value, limit.here);
	return limit.here;
}

uint32_t limit_fit_size(const struct record *record, const char *name, uint64_t value,
			struct limit limit)
{
	if (!record->result && limit.recorded)
		value = MIN(value, limit.recorded);
	return (uint32_t)limit_fit(record, name, value, limit);
}
