/* One tape of an excerpt in the making, shared by cut.c and facts.c. */
#pragma once

#include "format/writer.h"
#include "report/excerpt/cut.h"
#include "report/excerpt/time_map.h"

struct excerpt_tape {
	const struct survey *survey;
	const struct cut_options *options;
	const struct time_map *time_map;
	size_t process;
	struct tape *tape;
	struct map sites; /* that its records use */
	union record_buffer scratch;
};

/* Moves the record to the excerpt's time, and returns its offset in the list. */
size_t excerpt_tape_add(struct excerpt_tape *output, struct record_list *list,
			const struct record *record);
/* All that belongs to no thread. It comes last, because it names the sites of the rest. */
void excerpt_tape_add_facts(struct excerpt_tape *output, struct record_list *list);
