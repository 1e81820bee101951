/* What the recording waited for in vain. A healthy provider must be able to give all of it. */
#include <sys/param.h>

#include "base/message.h"
#include "replay/api.h"
#include "report/repro/program.h"

/* What one receive queue never got. */
struct shortfall {
	struct rank *rank;
	uint64_t queue;
	uint64_t messages, receives;
	bool has_named_receive;
};

static void add_missing(struct rank *rank, uint64_t queue, uint64_t count)
{
	if (queue && count)
		*(uint64_t *)map_obtain(&rank->missing, queue, sizeof(uint64_t)) += count;
}

static struct shortfall *shortfall_of(struct map *shortfalls, struct rank *rank, uint64_t queue)
{
	struct shortfall *shortfall =
		map_obtain(shortfalls, hash_pair(rank->index, queue), sizeof(*shortfall));

	shortfall->rank = rank;
	shortfall->queue = queue;
	return shortfall;
}

static bool is_waiter(const struct program *program, const struct rank *rank)
{
	const struct mention *wait = failure_wait(program);

	return !wait || wait->process == rank->index;
}

/* A race may strike a later transmit this time. A send that found no receive is owed nothing. */
static bool is_owed(const struct program *program, const struct kept_step *kept)
{
	/* Its receiver shows a loss, whether or not the send completes. */
	if (is_about(program, FINDING_LOST_MESSAGE) && kept->step.post.undelivered.receives)
		return false;
	if (program->finding->cause == CAUSE_NO_PROGRESS && !is_waiter(program, kept->rank))
		return false;
	return is_named(program, kept) ||
	       (program->finding->waited && program->finding->cause != CAUSE_RUNTIME_WAITS &&
		is_waiter(program, kept->rank) && !kept->step.post.undelivered.queue);
}

static bool waits_on_counter(const struct program *program, const struct rank *rank)
{
	const struct mention *wait = failure_wait(program);
	const struct call_meaning *meanings = replay_apis[rank->script->api]->calls;

	return wait && (meanings[wait->call].shows_count || meanings[wait->call].awaits_count);
}

static void judge_post(struct program *program, const struct kept_step *kept,
		       struct map *shortfalls)
{
	const struct post_step *post = &kept->step.post;
	bool receives = step_posts(&kept->step, ACTION_RECEIVE), named = is_named(program, kept);

	if (receives && named && post->completes)
		shortfall_of(shortfalls, kept->rank, post->missing_from)->has_named_receive = true;
	if (!receives && is_owed(program, kept))
		add_missing(kept->rank, post->missing_from, 1);
	if (post->undelivered.queue &&
	    (named || (is_about(program, FINDING_LOST_MESSAGE) && !post->may_be_lost))) {
		struct shortfall *shortfall =
			shortfall_of(shortfalls, &program->ranks.items[post->undelivered.process],
				     post->undelivered.queue);

		shortfall->messages++;
		shortfall->receives = MAX(shortfall->receives, post->undelivered.receives);
	}
}

bool waits_in_vain(const struct rank *rank)
{
	return rank->missing.count || rank->unlanded;
}

static bool has_vain_wait(const struct program *program)
{
	vector_each(rank, &program->ranks)
		if (waits_in_vain(rank))
			return true;
	vector_each(kept, &program->steps)
		if (kept->step.kind == STEP_FAILED_POST)
			return true;
	return false;
}

/* The program watched its memory for a write. */
static void find_unlanded(const struct program *program, struct rank *rank)
{
	const struct write_check *checks =
		script_array(rank->script, timed_checks, struct write_check);

	for (size_t i = 0; i < rank->script->timed_checks.count; i++)
		if (checks[i].time == END_OF_RUN &&
		    evidence_of(program, checks[i].writer, checks[i].posted))
			rank->unlanded = &checks[i];
}

/* It waited for no operation of its own: for a counter's value, or else for one more entry. */
static void add_last_poll(struct program *program, struct rank *rank, enum call call)
{
	const struct call_meaning *meanings = replay_apis[rank->script->api]->calls;
	uint64_t queue = 0, wanted = 0, had = 0;

	vector_each(kept, &program->steps)
		if (kept->rank == rank && kept->step.kind == STEP_POLL &&
		    kept->step.record->call == call)
			queue = kept->step.queue;
	vector_each(kept, &program->steps) {
		const struct step *step = &kept->step;

		if (kept->rank != rank || step->queue != queue)
			continue;
		if (step->kind == STEP_POLL && meanings[step->record->call].awaits_count)
			wanted = as_poll(step->record)->value;
		if (step->kind == STEP_WAIT && step->wait.what == AWAIT_COUNT)
			had = step->wait.count;
	}
	add_missing(rank, queue, wanted > had ? wanted - had : 1);
}

/* A queue that a missing completion has stopped up refuses posts, which is a mere consequence. */
static void drop_later_refusals(struct program *program)
{
	struct rank *stopped = NULL;

	vector_each(rank, &program->ranks) {
		if (rank->missing.count && stopped)
			return;
		stopped = rank->missing.count ? rank : stopped;
	}
	vector_each(kept, &program->steps)
		if (kept->step.kind == STEP_FAILED_POST && kept->rank == stopped &&
		    program->finding->cause == CAUSE_NO_COMPLETION && !is_named(program, kept))
			kept->section = SECTION_LEFT_OUT;
}

void missing_gather(struct program *program)
{
	const struct mention *wait = failure_wait(program);
	struct map shortfalls = {0};

	vector_each(kept, &program->steps)
		if (kept->step.kind == STEP_POST)
			judge_post(program, kept, &shortfalls);
	map_each(slot, &shortfalls) {
		const struct shortfall *shortfall = slot->value;

		/* Its queue may hold entries that the program never read. */
		if (waits_on_counter(program, shortfall->rank))
			continue;
		add_missing(shortfall->rank, shortfall->queue,
			    MAX(MIN(shortfall->messages, shortfall->receives),
				(uint64_t)shortfall->has_named_receive));
	}
	map_free(&shortfalls, free);
	drop_later_refusals(program);
	if (program->finding->cause == CAUSE_NO_PROGRESS && !has_vain_wait(program))
		vector_each(rank, &program->ranks)
			find_unlanded(program, rank);
	if (is_about(program, FINDING_STALL) && wait && !has_vain_wait(program))
		add_last_poll(program, &program->ranks.items[wait->process], wait->call);
	if (program->finding->cause == CAUSE_RUNTIME_WAITS && !has_vain_wait(program))
		die("a C file cannot check for a stall that no operation would end; send a bundle");
}
