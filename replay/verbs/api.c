/* The row of verbs. It is part of the tools, and not of the worker. */
#include "check/verbs/qp.h"
#include "format/names.h"
#include "replay/platform.h"
#include "replay/script/builder.h"

#include <inttypes.h>
#include <sys/param.h>

enum limit { LIMIT_MTU, LIMIT_READ_DEPTH, LIMIT_SEND_QUEUE, LIMIT_INLINE };

static const struct call_meaning calls[CALL_COUNT] = {[CALL_IBV_MODIFY_QP] = {.connects = true}};

static const char *const environment[] = {NULL};

static bool has_call(enum call call)
{
	return call_has(call, TRAIT_VERBS);
}

static void follow_post(struct builder *builder, const struct operation *operation)
{
	const struct process *process = operation->origin.process;

	if (operation->address && !operation->endpoint->grant.connected) {
		note_peer(builder, place_of(operation), operation->address, NULL);
		map_put(&builder->addressees, (uintptr_t)operation->address, operation->address);
	}
	if (process->failed && process->whole_until == NEVER &&
	    !is_opaque(process, operation->origin.time) && !source_is_registered(operation))
		note_add(builder, (struct note){place_of(operation), .kind = NOTE_WRONG_LOCAL_KEY});
}

static uint64_t mtu_of(const struct object *endpoint)
{
	return qp_of(endpoint) ? qp_of(endpoint)->settings.path_mtu : 0;
}

static void raise_limit(struct platform *platform, enum limit limit, uint64_t value)
{
	static const char *const names[PLATFORM_LIMITS] = {"path MTU", "read depth", "send queue",
							   "inline size"};

	platform->limits[limit] =
		(struct platform_limit){names[limit], MAX(platform->limits[limit].most, value)};
}

static void describe_port(struct platform *platform, const char *device,
			  const struct port_record *port)
{
	const char *link =
		port->link_layer == VERBS_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand";

	platform->provider = phrase("%s", device);
	platform->name = phrase("%s (verbs on %s)", device, link);
	platform->fields[0] = (struct platform_field){"provider", phrase("verbs")};
	platform->fields[1] = (struct platform_field){"device", platform->provider};
	platform->fields[2] = (struct platform_field){"link", phrase("%s", link)};
}

static void describe_path(struct platform *platform, const struct path_record *path)
{
	raise_limit(platform, LIMIT_MTU, verbs_mtu_bytes(path->path_mtu));
	raise_limit(platform, LIMIT_READ_DEPTH, path->max_rd_atomic);
	if (path->head.call == CALL_IBV_CREATE_AH || path->mask & VERBS_QP_AV)
		platform->addressing = path->is_global
					       ? phrase("GID index %" PRIu64, path->sgid_index)
					       : phrase("LID");
}

static void describe_platform(struct platform *platform, struct map *devices,
			      const struct record *record)
{
	enum shape shape = call_table[record->call].shape;
	const char *device =
		record->call == CALL_IBV_PORT ? map_get(devices, as_port(record)->object) : NULL;

	if (shape == SHAPE_device && !map_get(devices, as_device(record)->object)) {
		map_put(devices, as_device(record)->object,
			record_text(record, as_device(record)->name));
	} else if (device && !platform->provider.text[0]) {
		describe_port(platform, device, as_port(record));
	} else if (shape == SHAPE_pair) {
		raise_limit(platform, LIMIT_SEND_QUEUE, as_pair(record)->max_send_wr);
		raise_limit(platform, LIMIT_INLINE, as_pair(record)->max_inline_data);
	} else if (shape == SHAPE_path) {
		describe_path(platform, as_path(record));
	}
}

const struct replay_api verbs_replay_api = {.name = "verbs",
					    .title = "verbs",
					    .has_call = has_call,
					    .calls = calls,
					    .environment = environment,
					    .follow_post = follow_post,
					    .mtu_of = mtu_of,
					    .describe_platform = describe_platform};
