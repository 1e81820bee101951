/* What can be wrong with the address of a peer. On RoCE, a GID is an IP address. */
#include "check/verbs/diagnosis.h"
#include "format/names.h"

#include <inttypes.h>

enum { TOLD_GIDS = 4 };

const char *gid_family(const unsigned char *gid)
{
	static const unsigned char zeros[GID_SIZE], mapped[12] = {[10] = 0xff, 0xff};

	if (!memcmp(gid, zeros, GID_SIZE))
		return NULL;
	return memcmp(gid, mapped, sizeof(mapped)) ? "IPv6" : "IPv4";
}

/* Adapters list an address for RoCE v1 and then for v2, which alone is routed. */
static const struct port_gid *find_gid(const struct device *device, uint64_t port,
				       const char *family)
{
	const struct port_gid *found = NULL;

	for (const struct port_gid *at = device->gids; at < device->gids + device->gid_count; at++)
		if (at->port == port && gid_family(at->gid) &&
		    !strcmp(gid_family(at->gid), family) &&
		    (!found || !memcmp(found->gid, at->gid, GID_SIZE)))
			found = at;
	return found;
}

static struct phrase advise_gid_index(const struct device *device, uint64_t port,
				      const unsigned char *peer)
{
	const char *family = peer && gid_family(peer) ? gid_family(peer) : "IPv4";
	const struct port_gid *fitting = find_gid(device, port, family);

	if (!fitting)
		return phrase("Port %" PRIu64 " has no %s GID: give its interface such an address, "
			      "or use another family at both ends.",
			      port, family);
	return phrase("Use sgid_index %" PRIu64
		      " (%s), and give the peer that GID. Both ends need the same family.",
		      fitting->index, name_gid(fitting->gid).text);
}

/* Both ends may get this advice, so it leads both to the same family. */
struct phrase advise_gid(const struct device *device, uint64_t port, const unsigned char *own,
			 const unsigned char *peer)
{
	if (!own || !peer || strcmp(gid_family(own), "IPv4") != 0)
		return advise_gid_index(device, port, peer);
	return phrase("Let the peer use an IPv4 GID too, as its sgid_index and as the one that it "
		      "gives out. ibv_devinfo -v lists them.");
}

static struct phrase say_gids(const struct device *device, uint64_t port)
{
	struct phrase text = phrase("port %" PRIu64 " has", port);
	unsigned count = 0;

	for (const struct port_gid *at = device->gids; at < device->gids + device->gid_count; at++)
		if (at->port == port && gid_family(at->gid) && count++ < TOLD_GIDS)
			phrase_add(&text, "%s %s at index %" PRIu64, count > 1 ? "," : "",
				   name_gid(at->gid).text, at->index);
	if (!count)
		phrase_add(&text, " no GID");
	else if (count > TOLD_GIDS)
		phrase_add(&text, " and %u more", count - TOLD_GIDS);
	return text;
}

static const unsigned char *gid_in(const struct path_record *path, uint64_t field)
{
	struct bytes gid = record_bytes(path, field);

	return gid.size == GID_SIZE && gid_family(gid.data) ? gid.data : NULL;
}

static bool is_unreachable(int64_t result)
{
	return result == -ENETUNREACH || result == -EHOSTUNREACH || result == -ETIMEDOUT;
}

static struct diagnosis of_own_gid(const struct path_record *path, const struct port_record *port)
{
	if (port->gid_tbl_len && path->sgid_index >= port->gid_tbl_len)
		return (struct diagnosis){
			CAUSE_OVER_LIMIT, BLAME_APPLICATION,
			.reason = phrase("sgid_index %" PRIu64
					 " is not below the port's gid_tbl_len of %" PRIu64,
					 path->sgid_index, port->gid_tbl_len)};
	return (struct diagnosis){
		CAUSE_GID_MISSING, BLAME_APPLICATION,
		.reason = phrase("the port has no GID at sgid_index %" PRIu64, path->sgid_index)};
}

/* The cause is none if all looks right. */
static struct diagnosis of_gids(const struct path_record *path, const struct port_record *port)
{
	const unsigned char *own = gid_in(path, path->sgid), *peer = gid_in(path, path->dgid);
	bool ethernet = port->link_layer == VERBS_LINK_LAYER_ETHERNET;

	if (path->is_global && !own)
		return of_own_gid(path, port);
	if (!ethernet)
		return (struct diagnosis){0};
	if (!path->is_global)
		return (struct diagnosis){
			CAUSE_GRH_MISSING, BLAME_APPLICATION,
			phrase("is_global is 0, and RoCE needs a GRH, since it has no LIDs"),
			.advice = phrase("Set is_global to 1, grh.dgid to the peer's GID and "
					 "grh.hop_limit to 1 or more. ")};
	if (!peer)
		return (struct diagnosis){
			CAUSE_GID_MISSING, BLAME_APPLICATION, phrase("grh.dgid is all zeros"),
			.advice = phrase("Set grh.dgid to what ibv_query_gid gives the peer, at an "
					 "index that is in use. ")};
	if (strcmp(gid_family(own), gid_family(peer)) != 0)
		return (struct diagnosis){
			CAUSE_GID_FAMILIES_DIFFER, BLAME_APPLICATION,
			phrase("its own GID is %s and the peer's is %s", gid_family(own),
			       gid_family(peer)),
			.evidence = {phrase("sgid_index %" PRIu64 " is %s, and dgid is %s",
					    path->sgid_index, name_gid(own).text,
					    name_gid(peer).text)}};
	if (is_unreachable(path->head.result))
		return (struct diagnosis){
			CAUSE_GID_UNREACHABLE, BLAME_UNKNOWN,
			phrase("the kernel found no way from %s to %s", name_gid(own).text,
			       name_gid(peer).text),
			.advice = phrase(
				"Try ping from the one address to the other. If that fails, mend "
				"the route, or choose GIDs on one network at both ends.")};
	return (struct diagnosis){0};
}

bool diagnose_route(const struct path_record *path, const struct device *device,
		    struct diagnosis *diagnosis)
{
	const struct port_record *port = port_of(device, path->port);

	if (!port || path->head.result == -ENOMEM)
		return false;

	struct diagnosis found = of_gids(path, port);

	if (port->state == VERBS_PORT_DOWN && (found.cause == CAUSE_GID_UNREACHABLE ||
					       (path->is_global && !gid_in(path, path->sgid)))) {
		*diagnosis =
			(struct diagnosis){CAUSE_PORT_DOWN,
					   BLAME_SYSTEM,
					   phrase("port %" PRIu64 " is down", path->port),
					   {say_gids(device, path->port)},
					   .advice = phrase("Bring its link up, or use a port that "
							    "ibv_devinfo shows as PORT_ACTIVE.")};
		return true;
	}
	if (!found.cause)
		return false;
	found.evidence[1] = found.evidence[0];
	found.evidence[0] = say_gids(device, path->port);
	if (port->link_layer != VERBS_LINK_LAYER_ETHERNET)
		found.advice = phrase("Use sgid_index 0.");
	else if (found.cause != CAUSE_GID_UNREACHABLE)
		phrase_add(&found.advice, "%s",
			   advise_gid(device, path->port,
				      path->is_global ? gid_in(path, path->sgid) : NULL,
				      gid_in(path, path->dgid))
				   .text);
	*diagnosis = found;
	return true;
}
