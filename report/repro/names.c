#include <ctype.h>

#include "base/message.h"
#include "format/names.h"
#include "format/pattern.h"
#include "report/repro/program.h"

enum { MAX_QUEUES = 64 };

uint64_t index_in(struct rank *rank, enum array array, uint64_t key)
{
	struct map *indexes = &rank->indexes[array];

	if (!map_get(indexes, key))
		map_put(indexes, key, (void *)(indexes->count + 1));
	if (array == ARRAY_QUEUE && indexes->count > MAX_QUEUES)
		die("a C file can have %d queues in a process; send a bundle", MAX_QUEUES);
	return (uintptr_t)map_get(indexes, key) - 1;
}

struct declared *declare(struct rank *rank, enum array array, uint64_t id, uint64_t parent)
{
	uint64_t index = array == ARRAY_COUNT ? 0 : index_in(rank, array, id);
	uint64_t domain = array == ARRAY_DOMAIN ? index
			  : parent		? declared_object(rank, parent)->domain
						: 0;
	struct declared *object = map_obtain(&rank->objects, id, sizeof(*object));

	*object = (struct declared){array, index, domain,
				    .queues = array == ARRAY_QUEUE ? UINT64_C(1) << index : 0};
	return object;
}

struct declared *declared_object(struct rank *rank, uint64_t id)
{
	struct declared *object = map_get(&rank->objects, id);

	if (!object)
		die("the tapes use an object that they never open; a C file needs the whole "
		    "set-up");
	return object;
}

const struct name_owner *owner_of_name(const struct program *program, uint32_t slot)
{
	return map_get(&program->name_owners, slot);
}

static void add_extent(struct program *program, struct listing *listing, uint32_t slot)
{
	struct rank *rank = program->ranks.items;
	const struct share *shares = script_array(rank->script, shares, struct share);

	while (shares[rank->index + 1].first_extent <= slot)
		rank++;
	listing_extend(listing, NUMBERS(rank->index, index_in(rank, ARRAY_REGION, slot)),
		       "cards[#].extent[#]");
}

void add_remote_address(struct program *program, struct listing *listing,
			struct remote_address address)
{
	if (address.extent == NO_SLOT || address.base == BASE_ZERO) {
		listing_extend(listing, NUMBERS(address.offset), "#");
		return;
	}
	add_extent(program, listing, address.extent);
	if (address.base == BASE_POINTER)
		listing_extend(listing, NUMBERS(address.offset), ".pointer + #");
	else if ((int64_t)address.offset < 0)
		listing_extend(listing, NUMBERS(-address.offset), ".addr - #");
	else
		listing_extend(listing, NUMBERS(address.offset), ".addr + #");
}

void add_remote_key(struct program *program, struct listing *listing, struct remote_address address)
{
	if (address.extent == NO_SLOT) {
		listing_extend(listing, NUMBERS(WRONG_KEY), "$ /* no region's */");
	} else {
		add_extent(program, listing, address.extent);
		listing_extend(listing, NULL, ".key");
	}
}

void each_exposure(struct program *program, const struct kept_step *kept,
		   void (*expose)(struct program *program, const struct kept_step *kept,
				  uint64_t index, const struct extent *extent))
{
	const struct region_record *record = as_region(kept->step.record);
	size_t count;
	const struct extent *extents =
		script_extents_of(kept->rank->script, record->object, &count);

	/* A provider can answer a registration with a region that the program already has. */
	if (!record->head.result && map_get(&kept->rank->objects, record->object))
		return;
	declare(kept->rank, ARRAY_COUNT, record->object, 0);
	for (size_t i = 0; i < count; i++) {
		uint64_t index = index_in(kept->rank, ARRAY_REGION, extents[i].slot);

		expose(program, kept, index, &extents[i]);
		if (reads_need_filling(program, extents[i].slot))
			listing_add(&kept->rank->listing, NUMBERS(index, extents[i].len),
				    "fill(memory[#], #);");
	}
	/* Its size may be what the set-up failed by. */
	if (!count && (is_about(program, FINDING_SETUP_FAILURE) || is_named(program, kept)))
		expose(program, kept, index_in(kept->rank, ARRAY_REGION, NO_SLOT + kept->order),
		       &(struct extent){.len = record->len});
}

void close_extents(const struct kept_step *kept, const char *statement)
{
	size_t count;
	const struct extent *extents = script_extents_of(
		kept->rank->script, as_control(kept->step.record)->object, &count);

	for (size_t i = 0; i < count; i++)
		listing_add(&kept->rank->listing,
			    NUMBERS(index_in(kept->rank, ARRAY_REGION, extents[i].slot)), "%s",
			    statement);
}

uint64_t seed_of(uint64_t label)
{
	return (uint32_t)label_number(label);
}

/* Takes over the text, which may be NULL. */
static char *join(char *text, const char *more)
{
	char *joined = text ? format("%s | %s", text, more) : format("%s", more);

	free(text);
	return joined;
}

static const char *keep(struct program *program, char *text)
{
	vector_push(&program->texts, text);
	return text ? text : "0";
}

/* Flag by flag, because all of them together may not fit a phrase. */
const char *say_constant(struct program *program, enum role role, uint64_t value)
{
	struct phrase whole = name_value(role, value);
	char *text = NULL;

	if (!strchr(whole.text, '|'))
		return keep(program, join(NULL, whole.text));
	for (uint64_t rest = value; rest; rest &= rest - 1) {
		struct phrase name = name_value(role, rest & -rest);

		if (!isdigit((unsigned char)name.text[0])) {
			text = join(text, name.text);
			value &= ~(rest & -rest);
		}
	}
	if (value)
		text = join(text, name_value(ROLE_HEX, value).text);
	return keep(program, text);
}

const char *say_queues(struct program *program, struct polled polled)
{
	char *text = NULL;

	for (uint64_t rest = polled.read; rest; rest &= rest - 1)
		text = join(text, phrase("Q(%d)", __builtin_ctzll(rest)).text);
	for (uint64_t rest = polled.touched & ~polled.read; rest; rest &= rest - 1)
		text = join(text, phrase("NO_ENTRY(%d)", __builtin_ctzll(rest)).text);
	return keep(program, text);
}
