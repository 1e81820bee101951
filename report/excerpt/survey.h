/*
 * The traffic around some findings, as exchanges: units that can be left out of tapes whole.
 * Memory follows the size of the windows, and not the length of the tapes.
 */
#pragma once

#include "check/report.h"

#define NO_PROCESS SIZE_MAX

enum part { PART_POST, PART_COMPLETION, PART_RECEIVE, PART_ARRIVAL, PART_COUNT };

struct exchange_part {
	bool present;
	struct origin origin; /* without its process */
	struct place place;
	/* Of a post: its counter, or zero, and what that shows when the operation is over. */
	uint64_t counter, count;
};

/* A transmit with the receive that took it; or else a lone receive, completion or refusal. */
struct exchange {
	struct exchange_part parts[PART_COUNT];
	size_t from, to;
	uint64_t len, tag, ignore, data, addr;
	uint64_t regions[3]; /* as region_name gives them, or zeros */
	uint64_t number;
	uint64_t companion; /* the number of a write's announcement, or of a message's write */
	int64_t time;
	bool tagged, has_data, failed, open, mentioned;
	struct link link;
};

struct contact {
	struct place place; /* of the insertion of an address */
	const struct fabric_address *address;
	size_t process;
};

struct moment {
	int64_t time;
	size_t process;
};

struct survey_request {
	const struct tapeset *set;
	const struct report *report;
	/* The first one leads. With none, the window is at the end of the tapes. */
	struct finding *const *findings;
	size_t finding_count;
	size_t before, after; /* exchanges around each finding */
};

struct survey {
	const struct tapeset *set;
	const struct report *report;
	const struct finding *finding; /* the leading one, or NULL */
	int64_t focus;
	VECTOR(struct exchange *) exchanges; /* in order of time */
	VECTOR(struct exchange *) mentioned;
	struct map by_number;
	VECTOR(struct period) unseen; /* where exchanges lie outside the windows */
	VECTOR(struct contact) contacts;
	VECTOR(struct moment) setup;
	struct map mentions;
	struct map live_regions; /* at the focus */
	int64_t *ends;		 /* by process */
	bool has_connections;
};

void survey_take(struct survey *survey, const struct survey_request *request);
void survey_free(struct survey *survey);
bool survey_mentions(const struct survey *survey, size_t process, int64_t time);
/* The moment that a finding's evidence leads up to. */
int64_t finding_focus(const struct finding *finding);

static inline uint64_t region_name(size_t process, uint64_t object)
{
	return hash_pair(process, object) | 1;
}

static inline enum action exchange_action(const struct exchange *exchange)
{
	return exchange->parts[PART_POST].present
		       ? call_table[exchange->parts[PART_POST].origin.call].action
		       : ACTION_COMPLETION;
}
