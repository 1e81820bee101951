#include "check/rules/hang.h"

#include <sys/param.h>

bool waits(const struct hang *hang, size_t index)
{
	const struct wait *wait = &hang->waits[index];

	return wait->origin.process && !wait->explained && !wait->idle;
}

enum state state_at(const struct hang *hang, size_t index)
{
	const struct process *process = process_at(hang, index);
	enum state state = state_of(hang->model, process);

	return state < STATE_GONE && was_ended(process) && !hang->waits[index].origin.process &&
			       process->end + WAITING < hang->endings[process->run].end
		       ? STATE_GONE
		       : state;
}

bool was_advancing(const struct hang *hang, size_t index)
{
	const struct process *process = process_at(hang, index);

	return !hang->waits[index].origin.process && state_at(hang, index) == STATE_POLLING &&
	       process->last_progress > process->busy_until - WAITING &&
	       process->last_progress != process->last_error;
}

size_t next_of(const struct hang *hang, size_t index)
{
	return waits(hang, index) && hang->waits[index].on ? hang->waits[index].on->index : NOBODY;
}

bool is_member(const struct hang *hang, size_t index, size_t root)
{
	return hang->roots[index] == root && waits(hang, index);
}

bool is_behind(const struct hang *hang, size_t index, size_t root)
{
	return is_member(hang, index, root) && !hang->in_cycle[index] && index != root &&
	       (waits(hang, root) || next_of(hang, index) != root);
}

const struct wait *leading_wait(const struct hang *hang, size_t root)
{
	size_t first = 0;

	if (waits(hang, root))
		return &hang->waits[root];
	while (next_of(hang, first) != root)
		first++;
	return &hang->waits[first];
}

struct roll roll_of(const struct hang *hang, bool (*chosen)(const struct hang *, size_t, size_t),
		    size_t root)
{
	struct roll roll = {0};

	for (size_t i = 0; i < model_size(hang->model); i++)
		if (chosen(hang, i, root))
			roll_add(&roll, hang->inquiry, process_at(hang, i));
	return roll;
}

/* A process that has found an error gives up for that reason, and leaves its peers waiting. */
static bool has_error_before(const struct hang *hang, const struct wait *wait)
{
	const struct process *processes = hang->model->processes;

	vector_each(finding, &hang->inquiry->report->findings)
		if ((*finding)->severity == SEVERITY_ERROR && (*finding)->kind != FINDING_CRASH &&
		    (*finding)->mentions.count &&
		    processes[(*finding)->mentions.items[0].process].run ==
			    wait->origin.process->run)
			return true;
	return false;
}

static void find_waits(const struct hang *hang)
{
	struct wait *all = hang->waits;

	for (size_t i = 0; i < model_size(hang->model); i++) {
		all[i] = wait_of(hang->inquiry, hang->model, process_at(hang, i),
				 &hang->whereabouts[i]);
		const struct process *first = hang->endings[process_at(hang, i)->run].first_failed;

		if (all[i].origin.process && !all[i].blame &&
		    (!all[i].reason.text[0] || all[i].for_anyone ||
		     all[i].cause == CAUSE_PEER_GONE) &&
		    (all[i].idle || gave_up(process_at(hang, i)) || (first && gave_up(first))))
			all[i].explained |= has_error_before(hang, &all[i]);
	}
	explain_by_dropped_posts(hang->inquiry, hang->model, all);
	/* A send that a near miss has explained since is no wait of its own. */
	for (size_t i = 0; i < model_size(hang->model); i++)
		if (all[i].on && all[all[i].on->index].other && !all[all[i].on->index].on)
			all[i].reason = (struct phrase){{0}};
}

/* A wait that had become a stall before the crash, and is not for the dead, stands by itself. */
static bool follows_crash(const struct hang *hang, size_t index)
{
	const struct wait *wait = &hang->waits[index];
	const struct process *process = process_at(hang, index),
			     *dead = hang->endings[process->run].first_crashed;

	if (!wait->origin.process || wait->explained ||
	    !crash_finding(hang->inquiry, hang->model, &hang->endings[process->run]))
		return false;
	if (wait->blame && !wait->on && wait->other &&
	    !tape_crashed(wait->other->origin.process->tape) && process != dead)
		return false;
	return process->end - wait->waited + WAITING > dead->end ||
	       (process != dead && !gave_up(dead)) || wait->idle;
}

static void set_aside_behind_crashes(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		struct census *census = &hang->censuses[process_at(hang, i)->run];

		if (!follows_crash(hang, i))
			continue;
		hang->waits[i].explained = true;
		/* Where an error came first, those that wait need not be the crash's victims. */
		if (tape_crashed(process_at(hang, i)->tape) ||
		    has_error_before(hang, &hang->waits[i]))
			continue;
		if (!census->behind_crash.count)
			census->first_behind_crash = i;
		roll_add(&census->behind_crash, hang->inquiry, process_at(hang, i));
	}
}

static void take_census(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		const struct process *process = process_at(hang, i);
		struct census *census = &hang->censuses[process->run];
		bool other = !waits(hang, i);

		census->waiting += !other;
		census->others += other;
		census->advancing += was_advancing(hang, i);
		census->others_failed +=
			other && process->failed && !process->tape->running && !hang->waits[i].idle;
		census->working += process->tape->running && (!hang->waits[i].origin.process ||
							      only_tests(&hang->whereabouts[i]) ||
							      state_at(hang, i) >= STATE_COMPUTING);
	}
}

static void find_root(struct hang *hang, size_t start)
{
	size_t at = start, steps = model_size(hang->model);

	while (next_of(hang, at) != NOBODY && hang->roots[at] == NOBODY && steps--)
		at = next_of(hang, at);

	size_t root = hang->roots[at] == NOBODY ? at : hang->roots[at];

	for (bool cycle = hang->roots[at] == NOBODY && next_of(hang, at) != NOBODY;
	     cycle && !hang->in_cycle[at]; at = next_of(hang, at)) {
		hang->in_cycle[at] = true;
		root = MIN(root, at);
	}
	for (at = start; at != NOBODY && hang->roots[at] == NOBODY; at = next_of(hang, at))
		hang->roots[at] = root;
}

static void find_roots(struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		hang->roots[i] = NOBODY;
		hang->in_cycle[i] = false;
	}
	for (size_t i = 0; i < model_size(hang->model); i++)
		find_root(hang, i);
}

/* A cycle is no deadlock where one of its members would only have to poll another endpoint. */
static void open_cycles(struct hang *hang)
{
	bool *opened = allocate(model_size(hang->model), sizeof(bool));

	for (size_t i = 0; i < model_size(hang->model); i++) {
		if (!hang->in_cycle[i] || hang->waits[i].cause != CAUSE_NO_PROGRESS ||
		    opened[hang->roots[i]])
			continue;
		hang->waits[i].on = NULL;
		opened[hang->roots[i]] = true;
	}
	free(opened);
	find_roots(hang);
}

struct hang hang_find(struct inquiry *inquiry, const struct model *model)
{
	size_t count = model_size(model);
	struct hang hang = {inquiry,
			    model,
			    run_endings(model),
			    allocate(count, sizeof(struct census)),
			    whereabouts_of_all(inquiry, model),
			    allocate(count, sizeof(struct wait)),
			    allocate(count, sizeof(size_t)),
			    allocate(count, sizeof(bool))};

	find_waits(&hang);
	set_aside_behind_crashes(&hang);
	take_census(&hang);
	find_roots(&hang);
	open_cycles(&hang);
	return hang;
}

void hang_free(struct hang *hang)
{
	free(hang->in_cycle);
	free(hang->roots);
	free(hang->waits);
	free(hang->whereabouts);
	free(hang->censuses);
	free(hang->endings);
}
