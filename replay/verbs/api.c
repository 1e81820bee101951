/* The row of verbs. It is part of the tools, and not of the worker. */
#include "check/verbs/qp.h"
#include "format/hash.h"
#include "format/names.h"
#include "replay/platform.h"
#include "replay/script/builder.h"

static const struct call_meaning calls[CALL_COUNT] = {
	[CALL_IBV_MODIFY_QP] = {.connects = true},
	[CALL_CM_CREATE_EP] = {.takes_address = true},
	[CALL_CM_BIND_ADDR] = {.takes_address = true},
	[CALL_CM_LISTEN] = {.takes_address = true},
	[CALL_CM_RESOLVE_ADDR] = {.takes_address = true},
};

static const char *const environment[] = {NULL};

static bool has_call(enum call call)
{
	return call_has(call, TRAIT_VERBS);
}

static void follow_open(struct builder *builder, const struct open_record *record)
{
	if (call_table[record->head.call].shape == SHAPE_device ||
	    (record->head.call == CALL_IBV_CREATE_QP_EX &&
	     as_pair(&record->head)->type == VERBS_QPT_XRC_RECV))
		*(struct record_place *)map_obtain(
			&script_of(builder, builder->model->process)->places, record->object,
			sizeof(struct record_place)) = place_at_hand(builder);
}

/* A replay chooses a port when it opens the device. */
static void follow_port(struct builder *builder, const struct port_record *record)
{
	struct map *places = &script_of(builder, builder->model->process)->places;
	struct record_place *opened =
		record->head.call == CALL_IBV_PORT ? map_remove(places, record->object) : NULL;

	if (opened)
		note_add_record(builder, (struct note){*opened, .kind = NOTE_PORT}, &record->head);
	free(opened);
}

/* Without XRC, the QP at the far end must be made with the SRQ that its traffic goes to. */
static void follow_xrc(struct builder *builder, const struct operation *operation)
{
	const struct object *far = work_queue_peer(operation->endpoint), *queue = operation->target;
	struct map *places = far && queue ? &script_of(builder, far->opened.process)->places : NULL;
	const struct record_place *made = places ? map_get(places, far->id) : NULL;

	if (!made || map_get(places, hash_pair(far->id, (uintptr_t)queue)))
		return;
	note_add(builder, (struct note){*made, NOTE_SHARED_QUEUE,
					.shared_queue = queue->opened.process == far->opened.process
								? queue->id
								: SEVERAL_OBJECTS});
	map_obtain(places, hash_pair(far->id, (uintptr_t)queue), sizeof(*made));
}

static void follow_post(struct builder *builder, const struct operation *operation)
{
	bool is_xrc = qp_of(operation->endpoint) &&
		      qp_of(operation->endpoint)->made.type == VERBS_QPT_XRC_SEND;

	if (is_xrc)
		follow_xrc(builder, operation);
	if (operation->address && (is_xrc || !operation->endpoint->grant.connected)) {
		note_peer(builder, place_of(operation), operation->address, NULL);
		map_put(&builder->addressees, (uintptr_t)operation->address, operation->address);
	}
}

/* A key that the tape lacks was wrong, unless such keys work in that process. */
static void follow_outcome(struct builder *builder, const struct operation *operation,
			   bool went_through)
{
	const struct process *process = operation->origin.process;
	struct process_script *script = script_of(builder, process);

	if (went_through && operation->target && operation->action != ACTION_SEND &&
	    !is_opaque(operation->target->opened.process, NEVER - 1) && operation->len &&
	    !operation->named && !operation->region && operation->endpoint->grant.reliable)
		script->head.obstacle =
			phrase("it reaches memory whose registration is on no tape");
	if (!process->failed || process->whole_until != NEVER || process->has_unseen_objects ||
	    script->registers_unseen || is_opaque(process, operation->origin.time) ||
	    source_is_registered(operation))
		return;
	script->registers_unseen = went_through;
	if (!went_through)
		note_add(builder, (struct note){place_of(operation), .kind = NOTE_WRONG_LOCAL_KEY});
}

static uint64_t mtu_of(const struct object *endpoint)
{
	return qp_of(endpoint) ? qp_of(endpoint)->settings.path_mtu : 0;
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
	}
}

const struct replay_api verbs_replay_api = {.name = "verbs",
					    .title = "verbs",
					    .has_call = has_call,
					    .calls = calls,
					    .environment = environment,
					    .follow_open = follow_open,
					    .follow_port = follow_port,
					    .follow_post = follow_post,
					    .follow_outcome = follow_outcome,
					    .mtu_of = mtu_of,
					    .describe_platform = describe_platform};
