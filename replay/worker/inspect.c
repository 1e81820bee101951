/* Looks where the program would have looked, and puts what it saw on the tape. */
#include "base/speed.h"
#include "format/atomic.h"
#include "format/pattern.h"
#include "format/sums.h"
#include "replay/worker/worker.h"

#include <sys/param.h>

/* Messages can overtake each other by this many announcements. */
enum { LOOK_AHEAD = 256, POINTER_GROUPS = 5, WATCHED_FLAGS = 32 };

/* A flag that has not shown by then was replaced before we looked. */
#define FLAG_LIFE (100 * MILLISECOND)

static size_t first_open;
static bool announced[LOOK_AHEAD];

static void report(struct inspection_record *inspection, const unsigned char *bytes)
{
	uint64_t group = roundup(inspection->offset, PATTERN_GROUP);

	if (inspection->wrong && group + PATTERN_GROUP <= inspection->len)
		inspection->found = pattern_label(bytes + group, group);
	if (worker.hooks)
		worker.hooks->inspection(inspection);
}

static const unsigned char *bytes_at(struct remote_address address)
{
	return worker.arena + script_own_extent(worker.script, address.extent)->arena_offset +
	       address.offset;
}

/* Recorded bytes have no label, and the checker knows them by their sums. */
void inspect_write(const struct write_check *check)
{
	static const enum purpose purposes[] = {[TRIGGER_TIME] = PURPOSE_AUDIT,
						[TRIGGER_POINTER] = PURPOSE_ANNOUNCED,
						[TRIGGER_DATA] = PURPOSE_ANNOUNCED,
						[TRIGGER_FLAG] = PURPOSE_FLAGGED};
	const unsigned char *bytes = bytes_at(check->address);
	struct inspection_record inspection = {
		.label = check->label,
		.len = check->len,
		.purpose = check->of_atomic ? PURPOSE_ATOMIC : purposes[check->trigger],
		.buf = (uintptr_t)bytes,
		.flag = check->trigger == TRIGGER_FLAG ? check->flag.label : 0};

	if (check->of_atomic) {
		inspection.found = word_at(bytes, check->len);
		report(&inspection, bytes);
	}
	if (check->has_own_bytes || check->of_atomic)
		return;

	int64_t began = worker.hooks ? worker.hooks->ticks() : 0;

	inspection.wrong = pattern_compare(bytes, check->len, check->label, 0, &inspection.offset);
	/* Writes go on landing meanwhile, so wrong bytes prove something only with both times. */
	if (inspection.wrong)
		inspection.head.time = began;
	report(&inspection, bytes);
}

bool inspect_write_if_right(const struct write_check *check)
{
	const unsigned char *bytes = bytes_at(check->address);
	struct inspection_record inspection = {.label = check->label,
					       .len = check->len,
					       .purpose = PURPOSE_AUDIT,
					       .buf = (uintptr_t)bytes};

	if (check->has_own_bytes)
		return true;
	if (pattern_compare(bytes, check->len, check->label, 0, &inspection.offset))
		return false;
	report(&inspection, bytes);
	return true;
}

static bool points_at(const struct write_check *check, const unsigned char *header, size_t len)
{
	uintptr_t pointer = (uintptr_t)bytes_at(check->address);

	return check->trigger == TRIGGER_POINTER && check->pointer_at < len &&
	       len - check->pointer_at >= sizeof(pointer) &&
	       !memcmp(header + check->pointer_at, &pointer, sizeof(pointer));
}

/* With no header, the announcement is a completion that has this data. */
static const struct write_check *take_announcement(const unsigned char *header, size_t len,
						   uint64_t data)
{
	const struct write_check *all =
		script_array(worker.script, announced_checks, struct write_check);
	size_t count = worker.script->announced_checks.count;

	for (size_t i = first_open; i < MIN(count, first_open + LOOK_AHEAD); i++) {
		if (announced[i % LOOK_AHEAD] ||
		    !(header ? points_at(&all[i], header, len)
			     : all[i].trigger == TRIGGER_DATA && all[i].data == data))
			continue;
		announced[i % LOOK_AHEAD] = true;
		while (first_open < count &&
		       (announced[first_open % LOOK_AHEAD] || first_open + LOOK_AHEAD / 2 < i))
			announced[first_open++ % LOOK_AHEAD] = false;
		return &all[i];
	}
	return NULL;
}

/* One completion may tell of its own write, and of the one before. */
void inspect_written(uint64_t data)
{
	const struct write_check *check = take_announcement(NULL, 0, data);
	const struct write_check *end =
		script_array(worker.script, announced_checks, struct write_check) +
		worker.script->announced_checks.count;

	if (check)
		inspect_write(check);
	if (check && check + 1 < end && check[1].time == check->time &&
	    check[1].trigger == TRIGGER_DATA && check[1].data == data &&
	    (check = take_announcement(NULL, 0, data)))
		inspect_write(check);
}

static bool flag_shows(const struct flag *flag)
{
	bool shows = word_at(bytes_at(flag->address), flag->len) == flag->value;

	/* The data is read after the flag. */
	atomic_thread_fence(memory_order_acquire);
	return shows;
}

static SIDE_PATH void watch_flags(const struct worker_thread *thread)
{
	static size_t first;
	static bool seen[WATCHED_FLAGS];
	const struct write_check *all =
		script_array(worker.script, flagged_checks, struct write_check);
	size_t count = worker.script->flagged_checks.count;

	for (size_t i = first; i < MIN(count, first + WATCHED_FLAGS) && all[i].time <= thread->told;
	     i++) {
		if (!seen[i % WATCHED_FLAGS] && flag_shows(&all[i].flag)) {
			inspect_write(&all[i]);
			seen[i % WATCHED_FLAGS] = true;
		}
		while (first <= i && (seen[first % WATCHED_FLAGS] ||
				      (seen[i % WATCHED_FLAGS] && first + WATCHED_FLAGS / 2 < i) ||
				      all[first].time < thread->time - FLAG_LIFE))
			seen[first++ % WATCHED_FLAGS] = false;
	}
}

void inspect_flagged(const struct worker_thread *thread)
{
	if (worker.script->flagged_checks.count)
		watch_flags(thread);
}

void inspect_fetched(uint64_t label, const void *result, size_t size)
{
	if (worker.hooks && label)
		worker.hooks->inspection(
			&(struct inspection_record){.label = label,
						    .purpose = PURPOSE_FETCHED,
						    .found = word_at(result, size)});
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

	const struct write_check *check = take_announcement(bytes, len, 0);
	size_t skipped = check ? check->pointer_at + sizeof(uintptr_t) : 0;

	if (check)
		inspect_write(check);
	if (worker.script->keeps_bytes || len <= PATTERN_SHORT)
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
