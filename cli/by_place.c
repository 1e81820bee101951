#include "cli/by_place.h"

#include "cli/output.h"
#include "format/hash.h"

#include <inttypes.h>
#include <sys/param.h>

enum { SHOWN_PLACES = 16 };

struct place_row {
	const struct user_place *place;
	uint64_t transmits, bytes, receives;
};

static const char *name_of(const struct user_place *place)
{
	return *place->text ? place->text : place->runtime ? place->runtime->name : "?";
}

static struct place_row *row_for(struct by_place *table, const struct user_place *place)
{
	struct place_row *row = map_get(&table->by_address, (uintptr_t)place);

	if (row)
		return row;
	row = map_obtain(&table->by_text, hash_bytes(name_of(place), strlen(name_of(place))),
			 sizeof(*row));
	if (!row->place) {
		row->place = place;
		vector_push(&table->rows, row);
	}
	map_put(&table->by_address, (uintptr_t)place, row);
	return row;
}

void by_place_count(struct by_place *table, const struct user_place *place,
		    const struct record *post)
{
	struct place_row *row = row_for(table, place);

	if (call_table[post->call].action == ACTION_RECEIVE) {
		row->receives++;
	} else {
		row->transmits++;
		row->bytes += as_post(post)->len;
	}
}

static int by_traffic(const void *a, const void *b)
{
	const struct place_row *first = *(struct place_row *const *)a,
			       *second = *(struct place_row *const *)b;

	if (first->bytes != second->bytes)
		return ORDER(second->bytes, first->bytes);
	if (first->transmits + first->receives != second->transmits + second->receives)
		return ORDER(second->transmits + second->receives,
			     first->transmits + first->receives);
	return strcmp(name_of(first->place), name_of(second->place));
}

void by_place_print(struct by_place *table)
{
	size_t count = table->rows.count;
	enum lack lack = LACKS_NOTHING;

	if (!count || (count == 1 && !*table->rows.items[0]->place->text))
		return;
	vector_sort(&table->rows, by_traffic);
	printf("\n%12s %12s %12s  %s\n", "transmits", "bytes", "receives", "posted in");
	for (size_t i = 0; i < MIN(count, SHOWN_PLACES); i++) {
		const struct place_row *row = table->rows.items[i];

		printf("%12" PRIu64 " %12s %12" PRIu64 "  %s\n", row->transmits,
		       row->bytes ? phrase_size(row->bytes).text : "", row->receives,
		       name_of(row->place));
		lack = MAX(lack, row->place->lack);
	}
	if (count > SHOWN_PLACES)
		printf("%zu more moved fewer bytes; --json has all.\n", count - SHOWN_PLACES);
	if (lack)
		puts(lack_advice(lack));
}

json_t *by_place_to_json(struct by_place *table)
{
	json_t *array = json_array();

	vector_sort(&table->rows, by_traffic);
	vector_each(row, &table->rows) {
		json_t *object = json_pack("{sI sI sI}", "transmits", (json_int_t)(*row)->transmits,
					   "bytes", (json_int_t)(*row)->bytes, "receives",
					   (json_int_t)(*row)->receives);

		json_array_append_new(array, json_with_place(object, (*row)->place));
	}
	return array;
}

void by_place_free(struct by_place *table)
{
	map_free(&table->by_address, NULL);
	map_free(&table->by_text, free);
	vector_free(&table->rows);
}
