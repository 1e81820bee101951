#include "replay/platform.h"

#include "format/names.h"
#include "format/stream.h"
#include "format/verbs.h"

#include <inttypes.h>
#include <sys/param.h>

struct search {
	struct platform of[2]; /* libfabric, verbs */
	struct map devices;    /* their names, by object */
	bool sends[2];
};

static void follow_path(struct platform *platform, const struct path_record *path)
{
	platform->path_mtu = MAX(platform->path_mtu, path->path_mtu);
	platform->read_depth = MAX(platform->read_depth, path->max_rd_atomic);
	if (path->head.call == CALL_IBV_CREATE_AH || path->mask & VERBS_QP_AV) {
		platform->has_route = true;
		platform->global = path->is_global;
		platform->gid_index = path->sgid_index;
	}
}

static void follow(struct search *search, const struct record *record)
{
	struct platform *verbs = &search->of[true];
	enum shape shape = call_table[record->call].shape;
	const char *device = record->call == CALL_IBV_PORT
				     ? map_get(&search->devices, as_port(record)->object)
				     : NULL;

	if (record->call == CALL_FABRIC || record->call == CALL_FABRIC2) {
		char *name = record_text(record, as_open(record)->provider);

		search->of[false] =
			(struct platform){phrase("%s", name), .library = as_open(record)->library};
		free(name);
	} else if (shape == SHAPE_device && !map_get(&search->devices, as_device(record)->object)) {
		map_put(&search->devices, as_device(record)->object,
			record_text(record, as_device(record)->name));
	} else if (device && !verbs->provider.text[0]) {
		verbs->provider = phrase("%s", device);
		verbs->link_layer = as_port(record)->link_layer;
	} else if (shape == SHAPE_pair) {
		verbs->send_depth = MAX(verbs->send_depth, as_pair(record)->max_send_wr);
		verbs->inline_size = MAX(verbs->inline_size, as_pair(record)->max_inline_data);
	} else if (shape == SHAPE_path) {
		follow_path(verbs, as_path(record));
	} else if (call_table[record->call].action != ACTION_RECEIVE && call_posts(record->call)) {
		search->sends[call_has(record->call, TRAIT_VERBS)] = true;
	}
}

static struct platform platform_of_tape(struct tape *tape)
{
	struct tapeset alone = {.tapes = {&tape, 1, 1}};
	struct search search = {.of[true].is_verbs = true};
	struct stream stream;

	stream_start(&stream, &alone);
	for (const struct cursor *cursor;
	     !search.sends[false] && !search.sends[true] && (cursor = stream_next(&stream));)
		if (!cursor->record->result)
			follow(&search, cursor->record);
	stream_free(&stream);
	map_free(&search.devices, free);
	return search.of[search.sends[true] || !search.of[false].provider.text[0]];
}

struct platform platform_of(const struct tapeset *set)
{
	struct platform platform = {0};

	for (size_t i = 0; i < set->tapes.count && !platform.provider.text[0]; i++)
		platform = platform_of_tape(set->tapes.items[i]);
	return platform;
}

const char *platform_link(const struct platform *platform)
{
	return platform->link_layer == VERBS_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand";
}

struct phrase platform_name(const struct platform *platform)
{
	if (!platform->provider.text[0])
		return phrase("no provider");
	if (platform->is_verbs)
		return phrase("%s (verbs on %s)", platform->provider.text, platform_link(platform));
	return phrase("%s with libfabric %s", platform->provider.text,
		      name_value(ROLE_VERSION, platform->library).text);
}

static struct phrase say_route(const struct platform *platform)
{
	return platform->global ? phrase("GID index %" PRIu64, platform->gid_index) : phrase("LID");
}

static void note_reduction(struct phrase *text, const char *what, uint64_t recorded,
			   uint64_t replayed)
{
	if (replayed < recorded)
		phrase_add(text, "%s%s %" PRIu64 " to %" PRIu64, text->text[0] ? "; " : "", what,
			   recorded, replayed);
}

struct phrase platform_adaptations(const struct platform *recorded, const struct platform *replayed)
{
	struct phrase text = {{0}};

	if (!recorded->is_verbs || !replayed->is_verbs || !replayed->has_route)
		return text;
	if (recorded->has_route && strcmp(say_route(recorded).text, say_route(replayed).text) != 0)
		text = phrase("addressing by %s to %s", say_route(recorded).text,
			      say_route(replayed).text);
	note_reduction(&text, "path MTU", verbs_mtu_bytes(recorded->path_mtu),
		       verbs_mtu_bytes(replayed->path_mtu));
	note_reduction(&text, "read depth", recorded->read_depth, replayed->read_depth);
	note_reduction(&text, "send queue", recorded->send_depth, replayed->send_depth);
	note_reduction(&text, "inline size", recorded->inline_size, replayed->inline_size);
	return text;
}
