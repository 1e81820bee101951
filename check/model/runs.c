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

/* The ranks of one job are a run even if they never came to talk. */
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

void runs_finish(struct model *model)
{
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
