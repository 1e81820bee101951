/* Traffic by the user's call, summed over all processes. */
#pragma once

#include "check/symbols.h"

#include <jansson.h>

struct by_place {
	struct map by_address, by_text;
	VECTOR(struct place_row *) rows;
};

/* For an accepted post. The place must outlast the table. */
void by_place_count(struct by_place *table, const struct user_place *place,
		    const struct record *post);
void by_place_print(struct by_place *table);
json_t *by_place_to_json(struct by_place *table);
void by_place_free(struct by_place *table);
