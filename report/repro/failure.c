/* A script has all that went wrong in a run. The program checks what belongs to one finding. */
#include <sys/param.h>

#include "base/message.h"
#include "report/repro/program.h"

/* What one receive queue never got. */
struct shortfall {
	struct rank *rank;
	uint64_t queue;
	uint64_t messages, receives;
	bool has_named_receive;
};

bool is_about(const struct program *program, enum finding_kind kind)
{
	return program->finding && program->finding->kind == kind;
}

const char *evidence_of(const struct program *program, size_t process, int64_t time)
{
	const struct finding *finding = program->finding;

	if (finding)
		vector_each(mention, &finding->mentions)
			if (mention->process == process && mention->time == time &&
			    mention->line < finding->evidence.count)
				return finding->evidence.items[mention->line];
	return NULL;
}

/* The checker excuses writes that race, and a C file cannot. */
bool failure_needs_check(const struct program *program, const struct write_check *check)
{
	if (check->trigger == TRIGGER_TIME)
		return is_about(program, FINDING_DATA_MISMATCH) &&
		       evidence_of(program, check->writer, check->posted);
	return check->promised || is_about(program, FINDING_DATA_MISMATCH) ||
	       is_about(program, FINDING_ORDERING_HAZARD);
}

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

static void judge_post(struct program *program, const struct kept_step *kept,
		       struct map *shortfalls)
{
	const struct post_step *post = &kept->step.post;
	enum action action = call_table[kept->step.record->call].action;
	bool named = evidence_of(program, kept->rank->index, kept->step.time);

	if (action == ACTION_READ && named && is_about(program, FINDING_DATA_MISMATCH))
		die("a C file cannot check what a read brings; send a bundle");
	if (action == ACTION_RECEIVE && named && post->completes)
		shortfall_of(shortfalls, kept->rank, post->missing_from)->has_named_receive = true;
	if (action != ACTION_RECEIVE && (named || program->finding->waited))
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

/* An error that the program survived, or that is no part of the failure, is none here either. */
static void excuse_errors(struct program *program)
{
	const struct finding *finding = program->finding;
	struct map posts = {0};

	vector_each(kept, &program->steps) {
		const struct step *step = &kept->step;

		if (step->kind == STEP_POST)
			map_put(&posts, hash_pair(kept->rank->index, step->post.operation), kept);

		struct kept_step *failed =
			step->kind == STEP_WAIT && step->wait.failed
				? map_get(&posts,
					  hash_pair(kept->rank->index, step->wait.operation))
				: NULL;

		if (failed)
			failed->may_fail = !finding || !kept->rank->script->failed ||
					   finding->severity != SEVERITY_ERROR;
	}
	map_free(&posts, NULL);
}

void failure_prepare(struct program *program)
{
	struct map shortfalls = {0};

	excuse_errors(program);
	vector_each(kept, &program->steps)
		if (program->finding && kept->step.kind == STEP_POST)
			judge_post(program, kept, &shortfalls);
	map_each(slot, &shortfalls) {
		const struct shortfall *shortfall = slot->value;

		add_missing(shortfall->rank, shortfall->queue,
			    MAX(MIN(shortfall->messages, shortfall->receives),
				(uint64_t)shortfall->has_named_receive));
	}
	map_free(&shortfalls, free);
}

const char *failure_symptoms(const struct program *program)
{
	static const char *const symptoms[FINDING_KIND_COUNT] = {
		[FINDING_SETUP_FAILURE] = "FAILED_CALL",
		[FINDING_DATA_MISMATCH] = "WRONG_DATA",
		[FINDING_ORDERING_HAZARD] = "WRONG_DATA",
		[FINDING_DUPLICATE_COMPLETION] = "WRONG_ENTRY",
		[FINDING_COMPLETION_MISMATCH] = "WRONG_ENTRY | WRONG_DATA",
		[FINDING_ERROR_COMPLETION] = "ERROR_ENTRY",
		[FINDING_LOST_MESSAGE] = "NO_PROGRESS",
		[FINDING_STALL] = "NO_PROGRESS",
	};

	if (!program->finding)
		return "NO_PROGRESS | WRONG_DATA | WRONG_ENTRY | ERROR_ENTRY | CRASH";
	return symptoms[program->finding->kind] ? symptoms[program->finding->kind]
						: "NO_PROGRESS | ERROR_ENTRY";
}

void failure_word_start(const struct program *program, struct listing *listing)
{
	if (is_about(program, FINDING_STALL) && program->finding->blame == BLAME_APPLICATION)
		listing_add(listing, NULL, "strict = 1;");
	if (program->dialect->word_start)
		program->dialect->word_start(program, listing);
}
