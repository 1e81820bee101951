/* A plan in the making. */
#pragma once

#include "base/spool.h"
#include "check/report.h"
#include "replay/plan.h"

struct range {
	uint64_t start, end;
};

/* A note that waits for the layout of a target's memory, or for the owner of a name. */
struct draft_note {
	struct note note;
	const struct object *object; /* a region, or an endpoint */
	const struct node *node;
	enum call call;
	uint32_t process;
};

struct draft_window {
	const struct object *region;
	struct range range;
	uint64_t arena_offset;
};

struct draft_expectation {
	struct expectation expectation;
	const struct object *region;
	uint32_t process;
	bool audit;
};

/* How far a process went with an API. */
enum use { USE_NOTHING, USE_SOMETHING, USE_ENDPOINTS, USE_RECEIVES, USE_TRANSMITS };

struct draft {
	struct plan plan;
	enum use uses[2];		 /* libfabric, verbs */
	VECTOR(struct draft_note) notes; /* those of the set-up */
	VECTOR(struct draft_window) windows;

	VECTOR(unsigned char) bytes;
	struct map touched; /* for each stretch of each region, a window */
	struct map partners, name_slots, last_effects, fabric_notes, opening_notes, addressees;
	struct share share;
};

/* In layout.c: the memory that peers touch, packed into one arena. */
void layout_touch(struct draft *draft, const struct object *region, struct range range);
void layout_finish(struct draft *draft);
/* The index of the region's window that holds a recorded address, or NO_SLOT. */
uint32_t layout_window(const struct draft *draft, const struct object *region, uint64_t address);
uint64_t layout_arena_offset(const struct draft *draft, const struct object *region,
			     uint64_t address);

/* What grows with the traffic, for all processes. Expectations are at recorded addresses. */
struct bulk {
	struct spool notes, expectations;
};

/* In plan_file.c. Plans are written in the order of their processes, and each takes its part of the
 * bulk. */
struct bulk bulk_start(const char *scratch);
bool draft_write(const struct draft *drafts, size_t index, struct bulk *bulk,
		 const struct tape *tape, const char *scratch);
/* The owner of a name, if it ever had one. */
const struct object *draft_owner(const struct node *node);

static inline bool ends_an_endpoint(enum call call)
{
	return call_table[call].action == ACTION_CLOSE || call == CALL_SHUTDOWN;
}
