/*
 * A replay binds where the program did if this machine has that address. It dials only what one of
 * its own processes has bound, or a port of this machine that it has found vacant.
 */
#include "replay/verbs/cm/manager.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/param.h>
#include <unistd.h>

enum standing { FOREIGN, IN_USE, VACANT, VACANT_ON_DEVICE };

/* On the board. */
struct bound_address {
	union socket_address address, in_place_of_wildcard;
};

static in_port_t *port_in(union socket_address *address)
{
	return address->any.sa_family == AF_INET6 ? &address->v6.sin6_port : &address->v4.sin_port;
}

static union socket_address with_port(union socket_address address, in_port_t port)
{
	*port_in(&address) = port;
	return address;
}

static bool is_wildcard(const union socket_address *address)
{
	return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
						  : !address->v4.sin_addr.s_addr;
}

/* Any other family, such as AF_IB, gives an address that no machine has. */
static union socket_address address_from(const void *bytes, size_t size)
{
	union socket_address address = {0};

	if (size)
		memcpy(&address, bytes, MIN(size, sizeof(address)));
	if (size && address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6)
		address = (union socket_address){.v4 = {AF_INET, .sin_addr = {INADDR_NONE}}};
	return address;
}

static struct phrase say_host(const union socket_address *address)
{
	struct phrase text = {{0}};

	inet_ntop(address->any.sa_family,
		  address->any.sa_family == AF_INET6 ? (const void *)&address->v6.sin6_addr
						     : &address->v4.sin_addr,
		  text.text, sizeof(text.text));
	return text;
}

static union socket_address adapt(union socket_address recorded, union socket_address used,
				  bool names_port)
{
	if (strcmp(say_host(&recorded).text, say_host(&used).text) != 0)
		worker_adapt("address %s to %s", say_host(&recorded).text, say_host(&used).text);
	if (names_port && *port_in(&recorded) != *port_in(&used))
		worker_adapt("port %u to another", ntohs(*port_in(&recorded)));
	return used;
}

/* Binds for a moment, and fills in a port of 0. The recorder does not know an id made this way. */
static enum standing probe(union socket_address *address, enum rdma_port_space space)
{
	static __typeof__(rdma_create_id) *create;
	const char *wanted = worker.board.head->device.name;
	struct rdma_cm_id *id;

	if (!create)
		create = (__typeof__(create))dlsym(dlopen("librdmacm.so.1", RTLD_LAZY),
						   "rdma_create_id");
	if (create(NULL, &id, NULL, space))
		return FOREIGN;

	enum standing standing = !rdma_bind_addr(id, &address->any)	  ? VACANT
				 : errno == EADDRINUSE || errno == EACCES ? IN_USE
									  : FOREIGN;

	if (standing == VACANT)
		*port_in(address) = rdma_get_src_port(id);
	if (standing == VACANT && id->verbs)
		standing = *wanted && strcmp(wanted, ibv_get_device_name(id->verbs->device)) != 0
				   ? FOREIGN
				   : VACANT_ON_DEVICE;
	rdma_destroy_id(id);
	return standing;
}

static enum standing standing_of_host(union socket_address address)
{
	*port_in(&address) = 0;
	return probe(&address, RDMA_PS_TCP);
}

/* The side channel's address reaches the other machines, so it comes first. */
static union socket_address best_host(void)
{
	union socket_address best = {.v4.sin_family = AF_INET};
	struct ifaddrs *all = NULL;
	bool found = inet_pton(AF_INET, worker.board.head->address, &best.v4.sin_addr) == 1 &&
		     standing_of_host(best) == VACANT_ON_DEVICE;

	getifaddrs(&all);
	for (const struct ifaddrs *at = all; at && !found; at = at->ifa_next) {
		if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET) {
			best = address_from(at->ifa_addr, sizeof(best.v4));
			found = standing_of_host(best) == VACANT_ON_DEVICE;
		}
	}
	freeifaddrs(all);
	if (!found)
		worker_diverge(
			"librdmacm needs an IPv4 address on an RDMA device, and this machine "
			"has none; rdma link shows the interfaces");
	return best;
}

static union socket_address vacant_near(union socket_address recorded, enum rdma_port_space space)
{
	in_port_t port = *port_in(&recorded);
	union socket_address used =
		standing_of_host(recorded) == FOREIGN ? with_port(best_host(), port) : recorded;

	if (port && probe(&used, space) == IN_USE) {
		*port_in(&used) = 0;
		probe(&used, space);
	}
	return adapt(recorded, used, true);
}

/* A port that the system chose is a name like a QP's number, and no value of the program's. */
static union socket_address peers_address(struct worker_thread *thread,
					  union socket_address recorded)
{
	struct bound_address peer;

	memcpy(&peer, peers_await_name(thread, thread->step->peer.name)->name, sizeof(peer));

	union socket_address host = peer.address;

	if (is_wildcard(&recorded))
		host = recorded;
	else if (is_wildcard(&host))
		host = peer.in_place_of_wildcard;
	/* Then both are on one machine, and any of its addresses leads there. */
	if (is_wildcard(&peer.address) && standing_of_host(host) != FOREIGN &&
	    standing_of_host(recorded) != FOREIGN)
		host = recorded;
	return adapt(recorded, with_port(host, *port_in(&peer.address)), false);
}

static union socket_address recorded_in(const struct cm_record *record, uint64_t field)
{
	struct bytes bytes = record_bytes(record, field);

	return address_from(bytes.data, bytes.size);
}

union socket_address addresses_own(struct worker_thread *thread, enum rdma_port_space space)
{
	const struct cm_record *record = as_cm(thread->step->record);
	union socket_address recorded = recorded_in(record, record->src);
	int64_t result = record->head.result;

	if (!recorded.any.sa_family)
		return recorded;
	if (!record->dst && thread->step->peer.name != NO_SLOT)
		return peers_address(thread, recorded);
	if (result == -EADDRINUSE || result == -EADDRNOTAVAIL || result == -ENODEV ||
	    result == -EACCES)
		return recorded;
	return vacant_near(recorded, space);
}

/* Connecting a datagram socket sends nothing. */
static bool has_no_route(const union socket_address *address)
{
	int probe = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool unreachable = probe >= 0 && connect(probe, &address->any, sizeof(*address)) &&
			   errno == ENETUNREACH;

	if (probe >= 0)
		close(probe);
	return unreachable;
}

/* The loopback interface has no neighbours. */
static union socket_address nowhere(void)
{
	return (union socket_address){.v6 = {AF_INET6, .sin6_addr.s6_addr = {0xfe, 0x80, [15] = 1},
					     .sin6_scope_id = if_nametoindex("lo")}};
}

union socket_address addresses_far(struct worker_thread *thread, enum rdma_port_space space)
{
	const struct step *step = thread->step;
	const struct cm_record *record = as_cm(step->record);
	union socket_address recorded = recorded_in(record, record->dst);
	bool unresolved = step->call.unresolved ||
			  (record->head.result < 0 && !record_unfinished(step->record));

	if (!recorded.any.sa_family || (unresolved && has_no_route(&recorded)))
		return recorded;
	if (unresolved && standing_of_host(recorded) == FOREIGN)
		return adapt(recorded, with_port(nowhere(), *port_in(&recorded)), true);
	return step->peer.name == NO_SLOT ? vacant_near(recorded, space)
					  : peers_address(thread, recorded);
}

void addresses_publish(const struct step *step, struct rdma_cm_id *id)
{
	struct bound_address own = {
		.address = address_from(rdma_get_local_addr(id), sizeof(own.address))};

	if (step->call.own_name == NO_SLOT || worker.board.names[step->call.own_name].size)
		return;
	if (is_wildcard(&own.address))
		own.in_place_of_wildcard = best_host();
	peers_publish_name(step->call.own_name, &own, sizeof(own));
}
