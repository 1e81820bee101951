/* Which runtime a tape is of, and what its tags mean. */
#include "format/runtimes.h"

#include "format/ofi.h"
#include "format/stream.h"

/* MPICH has other things above these bits of the completion data. */
#define SOURCE_IN_DATA ((UINT64_C(1) << 30) - 1)

enum { SEARCHED_THREADS = 8, SEARCHED_RECORDS = 4096 };

static const struct runtime *runtime_of_module(const struct module_record *module)
{
	struct bytes path = record_bytes(module, module->path);

	return runtime_of_library(phrase("%.*s", (int)path.size, (const char *)path.data).text);
}

const struct runtime *runtime_of_call(const struct tape *tape, uint64_t site)
{
	const struct stack_record *stack = map_get(&tape->stacks, site);
	struct bytes frames = stack ? record_bytes(stack, stack->frames) : (struct bytes){0};
	const struct module_record *module =
		frames.size >= sizeof(uint64_t)
			? map_get(&tape->modules,
				  *(const uint64_t *)frames.data >> FRAME_MODULE_SHIFT)
			: NULL;

	return module ? runtime_of_module(module) : NULL;
}

const struct runtime *runtime_of_tape(const struct tape *tape)
{
	const char *noted = tape_setting(tape, SETTING_RUNTIME);
	const struct runtime *first = runtimes;

	while (first->name && (!noted || strcmp(noted, first->name) != 0))
		first++;
	map_each(slot, &tape->modules) {
		const struct runtime *runtime = runtime_of_module(slot->value);

		first = runtime && runtime < first ? runtime : first;
	}
	return first->name ? first : NULL;
}

/* MPICH asks for its layout as a format. Open MPI asks for data if its source is to go there. */
static bool fits_hints(const struct tag_layout *layout, const struct info_record *hints)
{
	if (layout->hints_give_format)
		return hints->mem_tag_format ==
		       (layout->passengers | (layout->source ? layout->source : layout->tag));
	return !layout->source == !!hints->cq_data_size;
}

/* A bit for each layout that some hints fit; all, if the tape has none. */
static uint64_t layouts_asked_for(const struct tape *tape, const struct tag_layout *layouts)
{
	uint64_t asked = 0;
	bool any = false;

	for (size_t i = 0; i < tape->threads.count && i < SEARCHED_THREADS && !asked; i++) {
		const struct record *record;
		struct cursor cursor;

		cursor_start(&cursor, (struct tape *)tape, &tape->threads.items[i]);
		while ((record = cursor_next(&cursor)) && cursor.position < SEARCHED_RECORDS) {
			if (record->call != CALL_HINTS || !(as_info(record)->caps & OFI_TAGGED))
				continue;
			any = true;
			for (const struct tag_layout *layout = layouts; layout->tag; layout++)
				asked |= (uint64_t)fits_hints(layout, as_info(record))
					 << (layout - layouts);
		}
		cursor_free(&cursor);
	}
	return any ? asked : UINT64_MAX;
}

static int64_t field(uint64_t tag, uint64_t mask)
{
	return mask ? (int64_t)((tag & mask) >> __builtin_ctzll(mask)) : 0;
}

static const char *collective_of(const struct runtime *runtime, const struct tag_layout *layout,
				 uint64_t tag)
{
	for (const struct collective_tag *known = runtime->collectives; known->name; known++)
		if (!(((uint64_t)known->tag ^ tag) & layout->tag))
			return known->name;
	return NULL;
}

struct tagging {
	uint64_t tag, ignore, data;
	bool has_data;
};

/* False if a runtime with that layout would not have made the post. */
static bool decode(const struct runtime *runtime, const struct tag_layout *layout,
		   const struct tagging *post, struct envelope *out)
{
	uint64_t protocol = post->tag & ~(layout->tag | layout->source | layout->communicator |
					  layout->passengers | layout->collective);
	bool collective = !protocol && post->tag & layout->collective;
	bool any_tag = post->ignore & layout->tag, any_source = post->ignore & layout->source;

	*out = (struct envelope){
		.internal = protocol || collective,
		.acknowledges =
			protocol == layout->acknowledgement && !(post->tag & layout->collective),
		.collective = collective ? collective_of(runtime, layout, post->tag) : NULL,
		.any_tag = any_tag,
		.any_source = any_source,
		.has_source = !protocol && (layout->source ? !any_source : post->has_data),
		.tag = field(post->tag, layout->tag),
		.communicator = field(post->tag, layout->communicator)};
	if (out->has_source)
		out->source = layout->source ? field(post->tag, layout->source)
					     : (int64_t)(post->data & SOURCE_IN_DATA);
	if (post->ignore)
		return post->ignore == (layout->passengers | (any_tag ? layout->tag : 0) |
					(any_source ? layout->source : 0));
	return protocol || post->has_data == !layout->source;
}

/* Keeps what both readings agree on. False if that is not all but the source. */
static bool reconcile(struct envelope *kept, const struct envelope *other)
{
	if (kept->has_source != other->has_source || kept->source != other->source)
		kept->source = kept->has_source = false;
	return kept->internal == other->internal && kept->acknowledges == other->acknowledges &&
	       kept->collective == other->collective && kept->tag == other->tag &&
	       kept->communicator == other->communicator;
}

struct tag_reader tag_reader_of(const struct tape *tape)
{
	const struct runtime *runtime = runtime_of_tape(tape);

	if (!runtime || !runtime->layouts)
		return (struct tag_reader){0};

	const char *mode = runtime->tag_mode ? tape_setting(tape, runtime->tag_mode) : NULL;
	uint64_t asked = layouts_asked_for(tape, runtime->layouts);

	for (const struct tag_layout *layout = runtime->layouts; layout->tag; layout++)
		if (mode && !patterns_fit(layout->modes, mode))
			asked &= ~(UINT64_C(1) << (layout - runtime->layouts));
	return (struct tag_reader){runtime, asked};
}

bool runtime_decode_tag(struct tag_reader reader, uint64_t tag, uint64_t ignore, bool has_data,
			uint64_t data, struct envelope *out)
{
	const struct runtime *runtime = reader.runtime;
	struct envelope agreed, reading;
	bool found = false;

	if (!runtime)
		return false;
	for (const struct tag_layout *layout = runtime->layouts; layout->tag; layout++) {
		if (!(reader.layouts >> (layout - runtime->layouts) & 1) ||
		    !decode(runtime, layout, &(struct tagging){tag, ignore, data, has_data},
			    &reading))
			continue;
		if (!found)
			agreed = reading;
		else if (!reconcile(&agreed, &reading))
			return false;
		found = true;
	}
	if (found)
		*out = agreed;
	return found;
}
