/* Stand-ins for whatever names a machine or a person. The same thing always gets the same one. */
#pragma once

#include "format/tapeset.h"

enum alias_kind {
	ALIAS_HOST,
	ALIAS_USER,
	ALIAS_PATH,
	ALIAS_BINARY,
	ALIAS_ADDRESS,
	ALIAS_OTHER,
	ALIAS_SUM,
	ALIAS_KINDS
};

struct aliases {
	struct map numbers[ALIAS_KINDS];
	struct map words; /* to be replaced in any text */
	size_t longest_word;
	struct map programs; /* the file names of the recorded binaries */
};

/* A host may be called "node" and a user "data". In prose such a word is only a word. */
enum text_style { STYLE_NAME, STYLE_PROSE };

/* Reads all of the tapes, for the names in them. */
void aliases_start(struct aliases *aliases, const struct tapeset *set);
/* The caller frees the result. */
char *alias_text(struct aliases *aliases, const char *text, enum text_style style);
/* Returns the copy. Checksums become numbers that say only which of them are equal, or of zeros. */
struct record *alias_record(struct aliases *aliases, const struct record *record,
			    union record_buffer *copy);
void aliases_free(struct aliases *aliases);
