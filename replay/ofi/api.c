/* The row of libfabric. It is part of the tools, and not of the worker. */
#include "format/names.h"
#include "format/ofi.h"
#include "replay/platform.h"
#include "replay/script/builder.h"

static const struct call_meaning calls[CALL_COUNT] = {
	[CALL_CONNECT] = {.connects = true},
	[CALL_SHUTDOWN] = {.disconnects = true},
	[CALL_ALIAS] = {.aliases = true},
	[CALL_CNTR_READ] = {.shows_count = true},
	[CALL_CNTR_READERR] = {.shows_errors = true},
	[CALL_CNTR_WAIT] = {.awaits_count = true},
};

static const char *const environment[] = {
	"FI_PROVIDER",
	/* Or libinfinipath would turn a crash into an exit, and leave a file behind. */
	"IPATH_NO_BACKTRACE=1", NULL};

static bool has_call(enum call call)
{
	return !call_has(call, TRAIT_VERBS);
}

static bool opens_fabric(enum call call)
{
	return call == CALL_FABRIC || call == CALL_FABRIC2;
}

/* A fabric is opened by name only; the first of its children says what is wanted of it. */
static void note_attributes(struct builder *builder, struct process_script *process,
			    uint64_t parent, const struct info_record *info)
{
	struct record_place *place = map_remove(&process->places, parent);

	if (place)
		note_add_record(builder, (struct note){*place, .kind = NOTE_ATTRIBUTES},
				&info->head);
	free(place);
}

static void follow_open(struct builder *builder, const struct open_record *record)
{
	struct process_script *process = script_of(builder, builder->model->process);
	const struct info_record *info = builder->model->thread->details.info;
	enum call call = record->head.call;

	if (info && !opens_fabric(call))
		note_attributes(builder, process, record->parent, info);
	if (opens_fabric(call) || call == CALL_ENDPOINT || call == CALL_ENDPOINT2)
		*(struct record_place *)map_obtain(&process->places, record->object,
						   sizeof(struct record_place)) =
			place_at_hand(builder);
	process->head.shares_contexts |=
		call == CALL_SCALABLE_EP || call == CALL_STX_CONTEXT || call == CALL_SRX_CONTEXT;
}

/* Some providers must know where an endpoint will connect when they open it. */
static void follow_peer(struct builder *builder, const struct fabric_address *address,
			const struct object *owner)
{
	const struct record *record = builder->model->cursor->record;
	const struct record_place *opened = map_get(
		&script_of(builder, builder->model->process)->places, as_address(record)->object);

	if (record->call == CALL_CONNECT && opened)
		note_peer(builder, *opened, address, owner);
}

static void describe_platform(struct platform *platform, struct map *texts,
			      const struct record *record)
{
	(void)texts;
	if (!opens_fabric(record->call))
		return;

	char *provider = record_text(record, as_open(record)->provider);
	struct phrase version = name_value(ROLE_VERSION, as_open(record)->library);

	platform->provider = phrase("%s", provider);
	platform->name = phrase("%s with libfabric %s", provider, version.text);
	platform->fields[0] = (struct platform_field){"provider", platform->provider};
	platform->fields[1] = (struct platform_field){"libfabric", version};
	free(provider);
}

const struct replay_api ofi_replay_api = {
	.name = "ofi",
	.title = "libfabric",
	.has_call = has_call,
	.calls = calls,
	.connects_on_demand = true,
	.tuning = "FI_* PSM2_* PSM3_*",
	.environment = environment,
	.stand_ins = (const char *const[]){"tcp;ofi_rxm", "sockets", "tcp", NULL},
	.local_provider = "shm",
	.follow_open = follow_open,
	.follow_peer = follow_peer,
	.describe_platform = describe_platform};
