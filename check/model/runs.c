/* Which processes are on one host, and which are one run. */
#include "check/model/halves.h"
#include "check/model/names.h"

#include <sys/param.h>

static size_t run_of(struct model *model, size_t index)
{
	struct process *processes = model->processes;

	while (processes[index].run != index)
		index = processes[index].run = processes[processes[index].run].run;
	return index;
}

void model_join_runs(struct model *model, const struct process *first, const struct process *second)
{
	if (first->run == second->run)
		return;

	size_t one = run_of(model, first->index), other = run_of(model, second->index);

	model->processes[MAX(one, other)].run = model->processes[first->index].run =
		model->processes[second->index].run = MIN(one, other);
}

static struct process *first_with(struct map *known, uint64_t key, struct process *process)
{
	if (!map_get(known, key))
		map_put(known, key, process);
	return map_get(known, key);
}

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

/* The ranks of a job step are a run, whenever they lived. */
void runs_start(struct model *model)
{
	struct map hosts = {0}, jobs = {0};

	for (struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		const struct tape *tape = process->tape;
		const char *job = tape_setting(tape, "SLURM_JOB_ID"),
			   *step = tape_setting(tape, "SLURM_STEP_ID");

		process->run = process->index;
		process->host =
			first_with(&hosts, hash_pair(hash_text(tape->host), hash_text(tape->boot)),
				   process)
				->index;
		if (tape->process->rank != RANK_UNKNOWN && job && step && !model->of_replay)
			model_join_runs(model, process,
					first_with(&jobs,
						   hash_pair(hash_text(job), hash_text(step)),
						   process));
	}
	map_free(&hosts, NULL);
	map_free(&jobs, NULL);
}

/* A name may be taken again by a later run, which then owns it. */
static void join_owner(struct model *model, const struct object *object,
		       const struct fabric_address *address)
{
	const struct object *owner = address ? address_last_owner(address) : NULL;

	if (owner && owner->opened.time < object->opened.process->end &&
	    object->opened.time < owner->opened.process->end)
		model_join_runs(model, object->opened.process, owner->opened.process);
}

struct life {
	struct process *process;
	struct period during;
};

static int by_birth(const void *a, const void *b)
{
	return ORDER(((const struct life *)a)->during.start,
		     ((const struct life *)b)->during.start);
}

/* The end of one that was killed unseen may be far too late. */
static struct life life_of(struct process *process)
{
	const struct tape *tape = process->tape;
	bool unseen = process->killed && !tape->running && !tape->status && !tape->stopped_by;

	int64_t seen = process->last_seen;

	if (tape->backtraces.count)
		seen = MAX(
			seen,
			tape_time(tape, tape->backtraces.items[tape->backtraces.count - 1].tick));
	return (struct life){
		process, {tape_time(tape, tape->process->head.time), unseen ? seen : process->end}};
}

/* One `record` may launch a script, whose programs are runs of their own if they take turns. */
static void join_launches(struct model *model, struct life *lives, size_t count)
{
	struct map launches = {0}, pids = {0};

	for (struct life *life = lives; life < lives + count; life++) {
		const struct tape *tape = life->process->tape;
		size_t host = life->process->host;
		struct life *longest = tape->owner ? map_get(&launches, tape->owner) : NULL;
		const struct life *parent = map_get(&pids, hash_pair(host, tape->process->parent));

		if (longest && life->during.start <= longest->during.end)
			model_join_runs(model, longest->process, life->process);
		if (parent && life->during.start <= parent->during.end)
			model_join_runs(model, parent->process, life->process);
		if (tape->owner && (!longest || life->during.end > longest->during.end))
			map_put(&launches, tape->owner, life);
		map_put(&pids, hash_pair(host, tape->process->pid), life);
	}
	map_free(&launches, NULL);
	map_free(&pids, NULL);
}

/* Ranks that live at one time are a job, unless a rank comes twice. Returns how many those are. */
static size_t join_ranks(struct model *model, const struct life *lives, size_t count)
{
	int64_t end = lives->during.end;
	struct map ranks = {0};
	size_t together = 0;

	for (; together < count && lives[together].during.start <= end; together++) {
		end = MAX(end, lives[together].during.end);
		first_with(&ranks, lives[together].process->tape->process->rank,
			   lives[together].process);
	}
	for (size_t i = 1; i < together && ranks.count == together; i++)
		model_join_runs(model, lives->process, lives[i].process);
	map_free(&ranks, NULL);
	return MAX(together, 1);
}

/* The processes of one launch are a run even if they never came to talk. */
static void join_by_launch(struct model *model)
{
	struct life *lives = allocate(model_size(model), sizeof(*lives));
	size_t ranked = 0;

	for (size_t i = 0; i < model_size(model); i++)
		lives[i] = life_of(&model->processes[i]);
	qsort(lives, model_size(model), sizeof(*lives), by_birth);
	join_launches(model, lives, model_size(model));
	for (size_t i = 0; i < model_size(model); i++)
		if (lives[i].process->tape->process->rank != RANK_UNKNOWN)
			lives[ranked++] = lives[i];
	for (size_t at = 0; at < ranked;)
		at += join_ranks(model, lives + at, ranked - at);
	free(lives);
}

void runs_finish(struct model *model)
{
	join_by_launch(model);
	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *object = slot->value;

			if (object->kind == KIND_ENDPOINT)
				join_owner(model, object, object->endpoint->peer_address);
			if (object->kind == KIND_ADDRESSES)
				map_each(entry, &object->addresses->by_peer)
					join_owner(model, object, entry->value);
		}
	}
	for (size_t i = 0; i < model_size(model); i++)
		model->processes[i].run = run_of(model, i);
}
