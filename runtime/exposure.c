#include "runtime/exposure.h"

#include "runtime/aside.h"
#include "runtime/lock.h"
#include "runtime/snapshot.h"
#include "runtime/space.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MOST_BYTES = 256 * 1024,
	MOST_FINE_BYTES = 64 * 1024,
	FINE_BYTES_PER_SECOND = 16 * 1024,
	SHARE_OF_TIME = 10, /* one part in so many */
	/* A larger region is a segment, whose first content says little about later reads. */
	LARGEST_AT_REGISTRATION = 16 * 1024 * 1024,
};

#define MOST_TIME (200 * MILLISECOND)
#define TIME_AT_GOOD_ENDING (50 * MILLISECOND)

/* What registrations and closes may still spend, and as of when. */
static struct {
	struct lock lock;
	struct snapshot_budget left;
	int64_t time;
} allowance = {.left = {MOST_TIME, .fine = MOST_FINE_BYTES}};

static _Atomic pid_t finished;
static _Atomic int64_t delay;
static _Atomic bool may_be_shared;

static bool takes_snapshots(void)
{
	return recorder.options.payload != PAYLOAD_NONE && !recorder.options.replays &&
	       recorder.pid == getpid() && !recorder.stopped;
}

static struct snapshot_budget draw_budget(void)
{
	lock_take(&allowance.lock);

	int64_t now = time_now(), passed = MIN(now - allowance.time, 10 * SECOND);
	struct snapshot_budget left = allowance.left = (struct snapshot_budget){
		MIN(allowance.left.time + passed / SHARE_OF_TIME, MOST_TIME), MOST_BYTES,
		MIN(allowance.left.fine + passed * FINE_BYTES_PER_SECOND / SECOND,
		    MOST_FINE_BYTES)};

	allowance.time = now;
	lock_release(&allowance.lock);
	return left;
}

static void charge(struct snapshot_budget drawn, struct snapshot_budget left)
{
	lock_take(&allowance.lock);
	allowance.left.time -= drawn.time - left.time;
	allowance.left.fine -= drawn.fine - left.fine;
	lock_release(&allowance.lock);
}

static void put_in_ring(void *thread, const struct record *record)
{
	thread_commit(thread, memcpy(thread_reserve(thread, record->size), record, record->size));
}

static void take_in_ring(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct snapshot_request *request = argument;
	struct snapshot_budget drawn = draw_budget(), budget = drawn;
	int64_t start = clock_ticks();

	request->budget = &budget;
	snapshot_take(request);
	request->budget = NULL;
	charge(drawn, budget);
	((struct thread *)request->argument)->usage.summing += clock_ticks() - start;
}

static void take(struct thread *thread, const struct exposed_region *region, enum occasion occasion)
{
	if (thread && takes_snapshots())
		aside_run(take_in_ring,
			  &(struct snapshot_request){*region, occasion, NULL, thread->piece,
						     put_in_ring, thread});
}

/* The rings are drained by now, or belong to a thread that has crashed in the middle of a record.
 */
struct last_chunks {
	struct encoder encoder;
	size_t used;
	_Alignas(struct record) unsigned char records[CHUNK_INPUT_SIZE];
	unsigned char room[LOOK_PIECE];
	bool failed;
};

static void append_chunk(struct last_chunks *chunks)
{
	struct bytes chunk = recorder_encode(&chunks->encoder, THREAD_NONE, 0,
					     (struct bytes){chunks->records, chunks->used});

	chunks->failed = chunks->failed || !space_for_chunk(chunk.size) || !recorder_append(chunk);
	chunks->used = 0;
}

static void put_in_chunk(void *argument, const struct record *record)
{
	struct last_chunks *chunks = argument;

	if (chunks->used + record->size > sizeof(chunks->records))
		append_chunk(chunks);
	memcpy(chunks->records + chunks->used, record, record->size);
	chunks->used += record->size;
}

static void take_last(void *ends_badly)
{
	PRESERVE_CALLER_STATE;
	struct last_chunks *chunks = system_allocate(sizeof(*chunks));
	struct snapshot_budget budget = {ends_badly ? MOST_TIME : TIME_AT_GOOD_ENDING, MOST_BYTES,
					 ends_badly ? MOST_FINE_BYTES : MOST_FINE_BYTES / 4};

	if (!chunks)
		return;

	struct snapshot_request request = {.occasion = OCCASION_ENDING,
					   .budget = &budget,
					   .room = chunks->room,
					   .put = put_in_chunk,
					   .argument = chunks};

	for (unsigned age = 0; regions_by_age(age, &request.region); age++)
		snapshot_take(&request);
	append_chunk(chunks);
	system_free(chunks, sizeof(*chunks));
}

void exposures_finish(bool ends_badly)
{
	int64_t start = clock_ticks();

	if (!takes_snapshots() || !regions_by_age(0, &(struct exposed_region){0}) ||
	    atomic_exchange(&finished, recorder.pid) == recorder.pid)
		return;
	aside_run(take_last, (void *)(uintptr_t)ends_badly);
	delay = clock_ticks() - start;
}

int64_t exposures_delay(void)
{
	return finished == recorder.pid ? delay : 0;
}

static void finish_at_exit(int status, void *unused)
{
	(void)unused;
	exposures_finish(status);
}

bool exposures_were_private(void)
{
	return recorder.options.readback && !may_be_shared;
}

static void note_sharing(void *argument)
{
	const struct exposed_region *region = argument;

	if (!memory_is_private(region->start, region->len))
		may_be_shared = true;
}

void exposure_begin(struct thread *thread, const struct exposed_region *region)
{
	static _Atomic bool awaits_exit;

	if (exposures_were_private())
		aside_run(note_sharing,
			  &(struct exposed_region){.start = region->start, .len = region->len});
	if (!regions_expose(region))
		return;
	/* Ahead of the destructors, after which the program's other threads must not run for long.
	 */
	if (!atomic_exchange(&awaits_exit, true))
		on_exit(finish_at_exit, NULL);
	if (region->readable && region->len <= LARGEST_AT_REGISTRATION)
		take(thread, region, OCCASION_REGISTRATION);
}

void exposure_end(struct thread *thread, uint64_t region)
{
	struct exposed_region exposed;

	if (regions_withdraw(region, &exposed))
		take(thread, &exposed, OCCASION_CLOSE);
}
