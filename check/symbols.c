#include "check/symbols.h"

#include "check/symbols/place.h"
#include "format/hash.h"

#include <sys/param.h>

static const struct user_place nowhere = {.entry = "", .caller = "", .text = "", .site = ""};

struct address {
	struct binary *binary;
	uint64_t offset;
};

/* Telling whether a file is the recorded one may take a system call. */
static struct binary *binary_of(struct symbols *symbols, const struct tape *tape,
				const struct module_record *module)
{
	if (!map_get(&symbols->by_module, (uintptr_t)module))
		map_put(&symbols->by_module, (uintptr_t)module,
			binary_for(&symbols->binaries, tape, module));
	return map_get(&symbols->by_module, (uintptr_t)module);
}

static struct address address_of(struct symbols *symbols, const struct tape *tape,
				 const struct stack_record *stack, size_t index)
{
	uint64_t frame = ((const uint64_t *)record_bytes(stack, stack->frames).data)[index];
	const struct module_record *module = map_get(&tape->modules, frame >> FRAME_MODULE_SHIFT);

	return (struct address){module ? binary_of(symbols, tape, module) : NULL,
				frame & ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1)};
}

static size_t trusted_frames(struct symbols *symbols, const struct tape *tape,
			     const struct stack_record *stack)
{
	size_t count = tape_trusted_frames(tape, stack);

	if (count != 1 || record_bytes(stack, stack->frames).size < 2 * sizeof(uint64_t))
		return count;

	/* Older recorders did tell apart the callers of a header's function. */
	struct address first = address_of(symbols, tape, stack, 0);
	const struct frames *frames = first.binary ? frames_at(first.binary, first.offset) : NULL;

	return frames && frames->list.items[frames->list.count - 1].owner == OWNER_HEADER ? 2 : 1;
}

/* The processes of one program have the same stacks, so each is described once. */
static struct user_place *place_of_stack(struct symbols *symbols, const struct tape *tape,
					 const struct stack_record *stack)
{
	size_t count = trusted_frames(symbols, tape, stack);
	bool crashed = stack->id == tape->crash.site;
	uint64_t key = crashed;

	for (size_t i = 0; i < count; i++) {
		struct address address = address_of(symbols, tape, stack, i);

		key = hash_pair(key, hash_pair((uintptr_t)address.binary, address.offset));
	}

	struct user_place *place = map_get(&symbols->places, key);
	struct frames frames = {0};

	if (place)
		return place;
	for (size_t i = 0; i < count; i++) {
		struct address address = address_of(symbols, tape, stack, i);
		const struct frames *more =
			address.binary ? frames_at(address.binary, address.offset) : NULL;

		for (size_t j = 0; more && j < more->list.count; j++)
			vector_push(&frames.list, more->list.items[j]);
		/* What lies beyond is libc's, whose debug file takes long to read. */
		if (more && more->list.items[more->list.count - 1].is_main)
			break;
	}
	if (frames.list.count) {
		frames_settle_owners(&frames);
		place = map_obtain(&symbols->places, key, sizeof(*place));
		place_describe(place, &frames, crashed);
		symbols->lack = MAX(symbols->lack, place->lack);
	}
	vector_free(&frames.list);
	return place;
}

static const struct user_place *place_of_record(struct symbols *symbols, const struct tape *tape,
						const struct site_record *record)
{
	/* Older bundles have only a text, whose outer frames are those of the site's first call. */
	bool whole = record->place || record->runtime || record->id == tape->crash.site ||
		     tape->process->true_stacks;
	uint64_t key = hash_pair(hash_bytes(record, record->head.size), whole);
	struct user_place *place = map_obtain(&symbols->places, key, sizeof(*place));

	if (!place->site)
		place_restore(place, record, whole);
	symbols->lack = MAX(symbols->lack, place->lack);
	return place;
}

const struct user_place *symbols_place(struct symbols *symbols, const struct tape *tape,
				       uint64_t site)
{
	const struct stack_record *stack = map_get(&tape->stacks, site);
	const struct site_record *record = stack ? NULL : map_get(&tape->sites, site);

	if (!stack)
		return record ? place_of_record(symbols, tape, record) : &nowhere;

	struct user_place *place = map_get(&symbols->by_stack, (uintptr_t)stack);

	if (!place && (place = place_of_stack(symbols, tape, stack)))
		map_put(&symbols->by_stack, (uintptr_t)stack, place);
	return place ? place : &nowhere;
}

const char *symbols_site(struct symbols *symbols, const struct tape *tape, uint64_t site)
{
	return symbols_place(symbols, tape, site)->site;
}

const char *lack_advice(enum lack lack)
{
	return lack == LACKS_BINARY
		       ? "Some calls have no names, since their binary was missing or had changed."
		       : "Compile with -g to see the source lines of calls.";
}

void symbols_free(struct symbols *symbols)
{
	map_free(&symbols->binaries, frames_forget);
	map_free(&symbols->places, place_free);
	map_free(&symbols->by_module, NULL);
	map_free(&symbols->by_stack, NULL);
}
