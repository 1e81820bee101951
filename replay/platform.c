#include "replay/platform.h"

#include "format/stream.h"

static bool transmits(const struct record *record)
{
	return call_posts(record->call) && call_table[record->call].action != ACTION_RECEIVE;
}

/* Of several, the one that carried its first transmit. */
static struct platform platform_of_tape(struct tape *tape)
{
	struct tapeset alone = {.tapes = {&tape, 1, 1}};
	struct platform platforms[API_COUNT] = {0};
	const struct platform *chosen = NULL;
	struct map texts = {0};
	struct stream stream;

	stream_start(&stream, &alone);
	for (const struct cursor *cursor; !chosen && (cursor = stream_next(&stream));) {
		unsigned api = api_index_of(cursor->record->call);

		if (cursor->record->result)
			continue;
		platforms[api].api = replay_apis[api];
		replay_apis[api]->describe_platform(&platforms[api], &texts, cursor->record);
		if (transmits(cursor->record) && platforms[api].provider.text[0])
			chosen = &platforms[api];
	}
	stream_free(&stream);
	map_free(&texts, free);
	for (unsigned api = 0; !chosen && api < API_COUNT; api++)
		if (platforms[api].provider.text[0])
			chosen = &platforms[api];
	return chosen ? *chosen : (struct platform){0};
}

struct platform platform_of(const struct tapeset *set)
{
	struct platform platform = {0};

	for (size_t i = 0; i < set->tapes.count && !platform.provider.text[0]; i++)
		platform = platform_of_tape(set->tapes.items[i]);
	return platform;
}

struct phrase platform_name(const struct platform *platform)
{
	return platform->provider.text[0] ? platform->name : phrase("no provider");
}
