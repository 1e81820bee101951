/* Looks where the program would have looked, and puts what it saw on the tape. */
#include "format/pattern.h"
#include "format/sums.h"
#include "replay/worker/worker.h"

#include <sys/param.h>

/* Messages can overtake each other by this many announcements. */
enum { LOOK_AHEAD = 256, POINTER_GROUPS = 5 };

static size_t first_open, next_audit;
static bool announced[LOOK_AHEAD];

static void report(struct inspection_record *inspection, const unsigned char *bytes)
{
	uint64_t group = roundup(inspection->offset, PATTERN_GROUP);

	if (inspection->wrong && group + PATTERN_GROUP <= inspection->len)
		inspection->found = pattern_label(bytes + group, group);
	if (worker.hooks)
		worker.hooks->inspection(inspection);
}

static void inspect_write(const struct expectation *expected, enum purpose purpose)
{
	const unsigned char *bytes = worker.arena + expected->arena_offset;
	struct inspection_record inspection = {.label = expected->label,
					       .len = expected->len,
					       .purpose = purpose,
					       .buf = (uintptr_t)bytes};

	inspection.wrong =
		pattern_compare(bytes, expected->len, expected->label, 0, &inspection.offset);
	report(&inspection, bytes);
}

static bool points_at(const struct expectation *expected, const unsigned char *header, size_t len)
{
	uintptr_t pointer = (uintptr_t)worker.arena + expected->arena_offset;

	return expected->pointer_at < len && len - expected->pointer_at >= sizeof(pointer) &&
	       !memcmp(header + expected->pointer_at, &pointer, sizeof(pointer));
}

/* With no header, the announcement is a completion that has this data. */
static const struct expectation *take_announcement(const unsigned char *header, size_t len,
						   uint64_t data)
{
	const struct expectation *all = plan_array(worker.plan, announcements, struct expectation);
	size_t count = worker.plan->announcements.count;

	for (size_t i = first_open; i < MIN(count, first_open + LOOK_AHEAD); i++) {
		if (announced[i % LOOK_AHEAD] ||
		    !(header ? points_at(&all[i], header, len)
			     : all[i].pointer_at == POSITION_NONE && all[i].data == data))
			continue;
		announced[i % LOOK_AHEAD] = true;
		while (first_open < count &&
		       (announced[first_open % LOOK_AHEAD] || first_open + LOOK_AHEAD / 2 < i))
			announced[first_open++ % LOOK_AHEAD] = false;
		return &all[i];
	}
	return NULL;
}

void inspect_written(uint64_t data)
{
	const struct expectation *expected = take_announcement(NULL, 0, data);

	if (expected)
		inspect_write(expected, PURPOSE_ANNOUNCED);
}

static uint64_t label_of(const unsigned char *bytes, size_t len)
{
	uint64_t label = 0;

	for (size_t group = 0;
	     !label && group < POINTER_GROUPS && (group + 1) * PATTERN_GROUP <= len; group++)
		label = pattern_label(bytes + group * PATTERN_GROUP, group * PATTERN_GROUP);
	return label;
}

/* Only for a message that is wrong: its sums prove that, and this gives the very byte. */
void inspect_message(const unsigned char *bytes, size_t len, bool knows_length, size_t prefix)
{
	struct inspection_record inspection = {.purpose = PURPOSE_MESSAGE, .buf = (uintptr_t)bytes};

	if (len < prefix)
		return;
	bytes += prefix;
	len -= prefix;

	const struct expectation *expected = take_announcement(bytes, len, 0);
	size_t skipped = expected ? expected->pointer_at + sizeof(uintptr_t) : 0;

	if (expected)
		inspect_write(expected, PURPOSE_ANNOUNCED);
	if (worker.plan->keeps_bytes || len <= PATTERN_SHORT)
		return;
	inspection.label = label_of(bytes, len);
	inspection.len = len =
		knows_length || !inspection.label ? len : strnlen((const char *)bytes, len);
	if (len <= skipped)
		return;
	inspection.wrong = pattern_compare(bytes + skipped, len - skipped, inspection.label,
					   skipped, &inspection.offset);
	inspection.offset += skipped;
	if (inspection.wrong && (inspection.label || !bytes[0]))
		report(&inspection, bytes);
}

void inspect_read(const unsigned char *bytes, size_t len, uint64_t remote_addr)
{
	struct payload payload = {&(struct iovec){(void *)bytes, len}, 1, 0, len, NULL};
	uint32_t blocks[MAX_BLOCKS];

	if (worker.hooks)
		worker.hooks->inspection(&(struct inspection_record){
			.purpose = PURPOSE_READ,
			.buf = (uintptr_t)bytes,
			.len = len,
			.found = range_sum(remote_addr, &payload, blocks)});
}

bool audits_left(void)
{
	return next_audit < worker.plan->audits.count;
}

int64_t audit_due(void)
{
	return audits_left() ? plan_array(worker.plan, audits, struct expectation)[next_audit].time
			     : INT64_MAX;
}

void audit_next(void)
{
	worker_passed(next_audit);
	inspect_write(plan_array(worker.plan, audits, struct expectation) + next_audit++,
		      PURPOSE_AUDIT);
}
