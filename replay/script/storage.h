/* How a script's file says what a tape does not: a mark for each record, and notes for a few. */
#pragma once

#include "replay/script/script.h"

enum { MARKS_PER_BLOCK = 62 };

struct mark {
	uint64_t operation : 44;
	uint64_t api : 4;
	uint64_t kind : 4;
	uint64_t awaited : 4;
	uint64_t is_step : 1;
	uint64_t completes : 1;
	uint64_t may_be_lost : 1;
	uint64_t failed : 1;
	uint64_t cancelled : 1;
	uint64_t shows_count : 1;  /* a poll that gives a count at once */
	uint64_t awaits_count : 1; /* and one that ends when it has come */
};

/* A record of a tape: its thread, and how many came before it there. */
struct record_place {
	uint32_t process, thread;
	uint64_t position;
};

struct mark_block {
	struct record_place first;
	struct mark marks[MARKS_PER_BLOCK];
};

/* Each sets the fields of a step that have its name. */
enum note_kind {
	NOTE_TARGET,
	NOTE_POINTER,
	NOTE_PEER,
	NOTE_FINDS_MESSAGE,
	NOTE_BUFFER_CHANGES,
	NOTE_WRONG_LOCAL_KEY,
	NOTE_NEVER_ACCEPTED,
	NOTE_ACCEPTED_LATER,
	NOTE_MISSING,
	NOTE_OWED,
	NOTE_UNDELIVERED,
	NOTE_DATA,
	NOTE_OWN_NAME,
	NOTE_LAST_EFFECT,
	NOTE_ATTRIBUTES,
	NOTE_PORT,
	NOTE_SHARED_QUEUE,
	NOTE_UNRESOLVED,
	NOTE_FATAL,
};

struct note {
	struct record_place place;
	enum note_kind kind;
	uint32_t order; /* among those of its kind on one record */
	union {
		struct {
			struct remote_address address;
			union {
				uint64_t label, pointer_at;
			};
		};
		struct {
			uint64_t operation, position;
		} later;
		struct peer peer;
		struct undelivered undelivered;
		struct {
			uint32_t own_name;
			uint64_t caller;
		};
		uint64_t missing_from, data, attributes_offset, registered_before, shared_queue;
		int64_t last_effect;
	};
};
