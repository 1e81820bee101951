/* A plan in the making. */
#pragma once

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
};

struct draft_window {
	const struct object *region;
	struct range range;
	uint64_t arena_offset;
};

struct draft_expectation {
	struct expectation expectation;
	const struct object *region;
	bool audit;
};

/* How far a process went with an API. */
enum use { USE_NOTHING, USE_SOMETHING, USE_ENDPOINTS, USE_RECEIVES, USE_TRANSMITS };

struct draft {
	struct plan plan;
	enum use uses[2]; /* libfabric, verbs */
	VECTOR(struct draft_note) notes;
	VECTOR(struct draft_window) windows;
	VECTOR(struct draft_expectation) expectations; /* at recorded addresses, until laid out */
	VECTOR(unsigned char) bytes;
	struct map touched; /* for each stretch of each region, a window */
	struct map partners, name_slots, last_effects, fabric_notes, opening_notes;
	struct share share;
};

/* In layout.c: the memory that peers touch, packed into one arena. */
void layout_touch(struct draft *draft, const struct object *region, struct range range);
void layout_finish(struct draft *draft);
/* The index of the region's window that holds a recorded address, or NO_SLOT. */
uint32_t layout_window(const struct draft *draft, const struct object *region, uint64_t address);
uint64_t layout_arena_offset(const struct draft *draft, const struct object *region,
			     uint64_t address);

/* In plan_file.c. */
bool draft_write(const struct draft *drafts, size_t index, const struct tape *tape,
		 const char *scratch);
