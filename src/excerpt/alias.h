/* Stand-ins for whatever names a machine or a person. The same thing always gets the same one. */
#pragma once

#include "format/tapeset.h"

enum alias_kind {
	ALIAS_HOST,
	ALIAS_USER,
	ALIAS_PATH,
	ALIAS_ADDRESS,
	ALIAS_OTHER,
	ALIAS_SUM,
	ALIAS_KINDS
};

struct private_word {
	char *text;
	enum alias_kind kind;
	uint64_t number;
};

struct aliases {
	struct map numbers[ALIAS_KINDS];
	VECTOR(struct private_word) words; /* the longest first */
};

void aliases_start(struct aliases *aliases, const struct tapeset *set);
/* The caller frees the result. */
char *alias_text(struct aliases *aliases, const char *text);
/* Returns the copy. Checksums become numbers that say only which of them are equal, or of zeros. */
struct record *alias_record(struct aliases *aliases, const struct record *record,
			    union record_buffer *copy);
void aliases_free(struct aliases *aliases);
