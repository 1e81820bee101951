/*
 * Processes waited in vain. Those that wait for the same root, or the same cycle, are one finding.
 * It is an error unless the tapes show why the wait may have been harmless.
 */
#include "check/rules/hang.h"

#include <sys/param.h>

static enum blame blame_of(const struct hang *hang, size_t root)
{
	const struct wait *wait = &hang->waits[root];
	enum blame blame = BLAME_UNKNOWN;

	if (has_unread_error(wait))
		return BLAME_APPLICATION;
	/* A receive may be only one of several things that a process waits for, so a cycle needs
	 * more. */
	for (size_t i = 0; i < model_size(hang->model) && !blame; i++)
		if (is_member(hang, i, root) && (i == root || !is_behind(hang, i, root)))
			blame = hang->waits[i].blame;
	return blame;
}

static enum cause cause_of(const struct hang *hang, size_t root, const struct wait *wait)
{
	if (has_unread_error(&hang->waits[root]))
		return CAUSE_ERROR_UNREAD;
	return hang->in_cycle[root] ? CAUSE_DEADLOCK : wait->cause;
}

static uint64_t key_of(const struct hang *hang, size_t root)
{
	const struct process *process = &hang->model->processes[root];

	if (!waits(hang, root))
		return hash_pair(process->last_call.process
					 ? key_of_origin(hang->inquiry, &process->last_call)
					 : 0,
				 state_at(hang, root));
	/* Receives with no reason and no sender are all alike, whatever their sites. */
	if (!hang->waits[root].reason.text[0] && !hang->in_cycle[root])
		return call_table[hang->waits[root].origin.call].action;
	return key_of_origin(hang->inquiry, &hang->waits[root].origin) + hang->in_cycle[root];
}

/* Why the wait may have been none of the program's troubles, or NULL. */
static const char *excuse_for(const struct hang *hang, size_t root)
{
	const struct wait *wait = leading_wait(hang, root);
	const struct process *waiter = wait->origin.process;
	const struct census *census = &hang->censuses[waiter->run];
	bool root_is_gone = !waits(hang, root) && state_at(hang, root) == STATE_GONE;
	bool all_ended_well = true;

	for (size_t i = 0; i < model_size(hang->model); i++) {
		const struct process *process = process_at(hang, i);

		if (!is_member(hang, i, root))
			continue;
		if (!process->killed || gave_up(process))
			return NULL;
		all_ended_well &= !process->failed;
	}
	if (wait->blame == BLAME_PROVIDER || has_unread_error(wait))
		return NULL;
	if (wait->excuse)
		return wait->excuse;
	if (wait->for_anyone && !wait->blame && all_ended_well)
		return "it stopped in good order when it was told to, as an idle server does";
	if (wait->for_anyone && waiter->answers && !waits(hang, root) && !root_is_gone &&
	    state_at(hang, root) >= STATE_COMPUTING)
		return "it has only answered others, and an idle server waits like this too";
	if (wait->for_anyone && !hang->in_cycle[root] && !census->others_failed &&
	    !(is_in_runtime(&hang->whereabouts[waiter->index]) &&
	      waiter->tape->process->rank != RANK_UNKNOWN) &&
	    (waits(hang, root) || !was_ended(process_at(hang, root))) &&
	    (census->others || census->waiting == 1))
		return "an idle server waits like this too";
	if (root_is_gone)
		return NULL;
	if (wait->for_anyone && !hang->in_cycle[root] &&
	    may_talk_unseen(hang->inquiry, waiter, NULL))
		return "what it waits for may come a way that is not recorded";
	if (was_advancing(hang, root))
		return "the other side was still getting work done";
	if (wait->for_anyone && !hang->in_cycle[root] && census->advancing)
		return "others were still getting work done";
	if (waiter->tape->running && (census->working || !waits(hang, root)))
		return "the run goes on, so the wait may yet end";
	return waiter->longest_wait >= wait->waited / 2 &&
			       (!wait->blame || wait->cause == CAUSE_NO_PROGRESS)
		       ? "it had waited about as long before, and got what it wanted"
		       : NULL;
}

static struct claim claim_of(const struct hang *hang, size_t root, const struct wait *wait,
			     const char *excuse)
{
	int64_t since = NEVER;

	for (size_t i = 0; i < model_size(hang->model); i++)
		since = is_member(hang, i, root) ? MIN(since, hang->waits[i].origin.time) : since;
	return (struct claim){
		cause_of(hang, root, wait),
		excuse ? SEVERITY_WARNING : SEVERITY_ERROR,
		.blame = excuse ? BLAME_UNKNOWN : blame_of(hang, root),
		.time = since,
		.key = key_of(hang, root),
		.count = roll_of(hang, is_member, root).count,
		.calls = {call_has(wait->origin.call, TRAIT_NOT_A_CALL) ? NULL : &wait->origin,
			  wait->other ? &wait->other->origin : wait->refused},
		.subjects = {subject_of_process(process_at(hang, root))}};
}

static void weigh(const struct hang *hang, struct finding *finding, size_t root, const char *excuse)
{
	finding->weight =
		hang->in_cycle[root] || !waits(hang, root) || hang->waits[root].reason.text[0]
			? (int64_t)finding->count
			: 0;
	if (has_unread_error(&hang->waits[root]) || finding->blame == BLAME_PROVIDER)
		finding->weight += (int64_t)model_size(hang->model);
	if (excuse)
		finding_add(finding, "this is no error, for %s", excuse);
}

/* What others wait for behind another finding's operation is that finding's consequence. */
static void report(const struct hang *hang, size_t root)
{
	if (hang->waits[root].explained)
		return;

	const char *excuse = excuse_for(hang, root);
	struct claim claim = claim_of(hang, root, leading_wait(hang, root), excuse);
	struct finding *finding = report_add(hang->inquiry->report, &claim);

	if (!finding)
		return;
	tell_hang(hang, finding, root);
	weigh(hang, finding, root, excuse);
}

static void report_under_runtime(const struct hang *hang, const struct gatherings *gatherings,
				 size_t leader, uint64_t count)
{
	size_t root = hang->roots[leader];

	if (hang->waits[root].explained || hang->waits[leader].explained)
		return;

	const char *excuse = excuse_for(hang, root);
	struct claim claim = claim_of(hang, root, &hang->waits[leader], excuse);

	claim.count = count;
	runtime_hang_judge(hang, gatherings, leader, &claim);

	struct finding *finding = report_add(hang->inquiry->report, &claim);

	if (!finding)
		return;
	tell_runtime_hang(hang, gatherings, finding, leader);
	weigh(hang, finding, root, excuse);
}

static void report_run(const struct hang *hang, size_t run, const bool *has_members)
{
	struct gatherings gatherings = gatherings_of(hang->model, hang->whereabouts, run);
	size_t leader =
		gatherings.has_runtime ? runtime_hang_leader(hang, &gatherings, run) : NOBODY;
	uint64_t rest = hang->censuses[run].waiting;

	for (size_t i = 0; i < model_size(hang->model); i++)
		if (leader != NOBODY && process_at(hang, i)->run == run && i != leader &&
		    stands_apart(hang, i))
			rest--;
	if (leader != NOBODY)
		report_under_runtime(hang, &gatherings, leader, rest);
	for (size_t i = 0; i < model_size(hang->model); i++) {
		if (!has_members[i] || process_at(hang, i)->run != run)
			continue;
		if (leader == NOBODY)
			report(hang, i);
		else if (i != leader && stands_apart(hang, i))
			report_under_runtime(hang, &gatherings, i, 1);
	}
	gatherings_free(&gatherings);
}

static void report_idle(const struct hang *hang, size_t index)
{
	const struct wait *wait = &hang->waits[index];
	const struct process *process = process_at(hang, index);
	struct finding *finding = report_add(
		hang->inquiry->report,
		&(struct claim){CAUSE_IDLE,
				process->tape->running ? SEVERITY_NOTE : SEVERITY_WARNING,
				.time = wait->origin.time, .calls = {&wait->origin}});

	if (!finding)
		return;
	finding->summary = phrase(
		"nothing came to %s for %s, but nothing shows that it needed anything",
		say_process(hang->inquiry, process).text, phrase_duration(wait->waited).text);
	tell_wait(hang, finding, index, true);
	finding->advice =
		hang->whereabouts[index].works
			? phrase("If that work is only a pause in a loop that never ends, see who "
				 "should have answered.")
			: phrase("If it hangs, it may wait for traffic that is not recorded, as "
				 "through "
				 "a runtime's own shared memory.");
}

static void tell_of_waits_behind_crash(const struct hang *hang, size_t run)
{
	const struct census *census = &hang->censuses[run];
	const struct wait *wait = &hang->waits[census->first_behind_crash];
	struct finding *crash = crash_finding(hang->inquiry, hang->model, &hang->endings[run]);
	const struct whereabouts *where = &hang->whereabouts[census->first_behind_crash];

	if (crash->subjects[0].process == hang->endings[run].first_crashed->index)
		finding_add(crash, "%s then waited in vain%s %s",
			    say_roll(&census->behind_crash).text,
			    census->behind_crash.count > 1 ? ", the first" : "",
			    is_in_runtime(where)
				    ? say_whereabouts(where).text
				    : phrase("for %s%s", wait->awaited, wait->what.text).text);
}

static void on_finished(void *self, const struct model *model)
{
	size_t count = model_size(model);
	struct hang hang = hang_find(self, model);
	bool *has_members = allocate(count, sizeof(bool));
	bool any_behind_crash = false;

	for (size_t i = 0; i < count; i++) {
		has_members[hang.roots[i]] |= waits(&hang, i);
		if (hang.censuses[i].behind_crash.count) {
			tell_of_waits_behind_crash(&hang, i);
			any_behind_crash = true;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (hang.censuses[i].waiting)
			report_run(&hang, i, has_members);
	for (size_t i = 0; i < count; i++)
		if (hang.waits[i].idle && !hang.waits[i].explained &&
		    !hang.censuses[model->processes[i].run].waiting)
			report_idle(&hang, i);
	if (any_behind_crash || report_has(hang.inquiry->report, FINDING_STALL, SEVERITY_NOTE))
		list_processes(&hang);
	free(has_members);
	hang_free(&hang);
}

const struct rule stall_rule = {.on = {.finished = on_finished}};
