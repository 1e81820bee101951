/*
 * Processes waited in vain. Those that wait for the same root, or the same cycle, are one finding.
 * It is an error only if the tapes show that the wait would not have ended.
 */
#include "check/rules/waits.h"

#include <inttypes.h>
#include <sys/param.h>

enum { NAMED_IN_CYCLE = 4, TOLD_IN_CYCLE = 3, TOLD_BYSTANDERS = 2 };

#define NOBODY SIZE_MAX

/* Of the processes of one run. */
struct census {
	uint64_t waiting, others, others_failed;
	uint64_t working; /* they still run, and do something else than wait in the library */
	struct roll behind_crash;
	size_t first_behind_crash;
	bool has_stall;
};

struct hang {
	struct inquiry *inquiry;
	const struct model *model;
	struct run_ending *endings;
	struct census *censuses;
	struct wait *waits;
	/* By process: where following the waits ends. That of a cycle is its lowest member. */
	size_t *roots;
	bool *in_cycle;
};

static const struct process *process_at(const struct hang *hang, size_t index)
{
	return &hang->model->processes[index];
}

static bool waits(const struct hang *hang, size_t index)
{
	const struct wait *wait = &hang->waits[index];

	return wait->origin.process && !wait->explained && !wait->idle;
}

/* One that was killed long before the others is dead, whatever it did until then. */
static enum state state_at(const struct hang *hang, size_t index)
{
	const struct process *process = process_at(hang, index);
	enum state state = state_of(hang->model, process);

	return state < STATE_GONE && was_ended(process) && !hang->waits[index].origin.process &&
			       process->end + WAITING < hang->endings[process->run].end
		       ? STATE_GONE
		       : state;
}

static size_t next_of(const struct hang *hang, size_t index)
{
	return waits(hang, index) && hang->waits[index].on ? hang->waits[index].on->index : NOBODY;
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

static struct phrase name_of(const struct hang *hang, size_t index)
{
	return say_process(hang->inquiry, &hang->model->processes[index]);
}

static struct roll roll_of(const struct hang *hang,
			   bool (*chosen)(const struct hang *, size_t, size_t), size_t root)
{
	struct roll roll = {0};

	for (size_t i = 0; i < model_size(hang->model); i++)
		if (chosen(hang, i, root))
			roll_add(&roll, hang->inquiry, process_at(hang, i));
	return roll;
}

static bool is_member(const struct hang *hang, size_t index, size_t root)
{
	return hang->roots[index] == root && waits(hang, index);
}

static bool is_behind(const struct hang *hang, size_t index, size_t root)
{
	return is_member(hang, index, root) && !hang->in_cycle[index] && index != root &&
	       (waits(hang, root) || next_of(hang, index) != root);
}

static bool waits_directly(const struct hang *hang, size_t index, size_t root)
{
	return next_of(hang, index) == root;
}

/* For a root that does not wait itself. */
static size_t first_to_wait_for(const struct hang *hang, size_t root)
{
	size_t first = 0;

	while (!waits_directly(hang, first, root))
		first++;
	return first;
}

static void tell_wait(const struct hang *hang, struct finding *finding, size_t index, bool in_full)
{
	const struct wait *wait = &hang->waits[index];
	const struct process *process = wait->origin.process;
	const struct queue *queue = wait->queue;
	struct phrase what = call_table[wait->origin.call].action == ACTION_POLL
				     ? phrase("%s", call_table[wait->origin.call].name)
				     : wait->what;

	if (wait->count > 1)
		phrase_add(&what, ", with %" PRIu64 " more open", wait->count - 1);
	finding_add(finding, "%s", say_event(hang->inquiry, &wait->origin, what.text).text);
	if (in_full && queue && queue->last_poll.process &&
	    queue->last_poll.time != wait->origin.time)
		finding_add(finding, "%s",
			    say_event(hang->inquiry, &queue->last_poll,
				      phrase("last polled with %s",
					     call_table[queue->last_poll.call].name)
					      .text)
				    .text);
	if (queue && queue->error_waits_since != NEVER)
		finding_add(finding,
			    "an error has waited in that queue since %s, and nobody read it",
			    say_moment(queue->error_waits_since).text);
	if (process->last_error && process->last_error == process->last_progress)
		finding_add(finding, "the last thing that it got was an error, at %s",
			    say_moment(process->last_error).text);
	if (wait->detail.text[0])
		finding_add(finding, "%s", wait->detail.text);
	if (wait->reason.text[0])
		finding_add(finding, "%s", wait->reason.text);
	if (wait->other)
		finding_add(finding, "%s", say_post(hang->inquiry, wait->other).text);
	if (in_full)
		finding_add(finding, "%s",
			    say_state(hang->inquiry, process, state_at(hang, index)).text);
}

static void tell_cycle(const struct hang *hang, struct finding *finding, size_t root)
{
	size_t length = 0, at = root;

	finding->summary = phrase("deadlock: %s", name_of(hang, root).text);
	do {
		if (length < TOLD_IN_CYCLE)
			tell_wait(hang, finding, at, !length);
		at = next_of(hang, at);
		if (length++ < NAMED_IN_CYCLE)
			phrase_add(&finding->summary, "%s waits for %s",
				   length > 1 ? ", which" : "", name_of(hang, at).text);
	} while (at != root);
	if (length > NAMED_IN_CYCLE)
		phrase_add(&finding->summary, ", and so on round a cycle of %zu", length);
	finding->advice = phrase("Each waits for the next to act first. Look at what one of them "
				 "should have done before it began to wait.");
}

static struct phrase say_root(const struct hang *hang, size_t root, const struct wait *wait)
{
	const struct process *process = process_at(hang, root);
	enum state state = state_at(hang, root);

	if (wait->cause == CAUSE_NO_PROGRESS && (state == STATE_GONE || state == STATE_POLLING))
		return phrase("did not poll its endpoint");
	if (state >= STATE_GONE)
		return say_ending(process);
	return phrase("%s %s%s", process->tape->running ? "is" : "was", state_name(state),
		      state >= STATE_COMPUTING ? " outside the library" : "");
}

static void tell_root_that_does_not_wait(const struct hang *hang, struct finding *finding,
					 size_t root)
{
	size_t first = first_to_wait_for(hang, root);
	struct roll waiters = roll_of(hang, waits_directly, root);
	const struct wait *wait = &hang->waits[first];

	finding->summary = phrase("%s waited %s in vain for %s, which %s", say_roll(&waiters).text,
				  phrase_duration(wait->waited).text, name_of(hang, root).text,
				  say_root(hang, root, wait).text);
	tell_last_act(hang->inquiry, finding, process_at(hang, root), state_at(hang, root));
	tell_wait(hang, finding, first, true);
	finding->advice =
		wait->advice.text[0]
			? wait->advice
			: phrase("Start from what %s was doing; fabtape dump --process %zu "
				 "shows its last calls.",
				 name_of(hang, root).text, root);
}

static bool is_bystander(const struct hang *hang, size_t index, size_t root)
{
	return !hang->waits[index].origin.process &&
	       process_at(hang, index)->run == process_at(hang, root)->run;
}

static void tell_root_that_waits(const struct hang *hang, struct finding *finding, size_t root)
{
	const struct wait *wait = &hang->waits[root];
	struct roll idlers = roll_of(hang, is_bystander, root);

	finding->summary =
		phrase("%s waited %s in vain for %s%s", name_of(hang, root).text,
		       phrase_duration(wait->waited).text, wait->awaited, wait->what.text);
	/* A receive that any process could answer: those that do not wait are the suspects. */
	for (size_t i = 0, told = 0;
	     !wait->reason.text[0] && i < model_size(hang->model) && told < TOLD_BYSTANDERS; i++) {
		if (!is_bystander(hang, i, root))
			continue;
		if (!told++)
			phrase_add(&finding->summary, "; only %s did not wait",
				   say_roll(&idlers).text);
		tell_last_act(hang->inquiry, finding, process_at(hang, i), state_at(hang, i));
	}
	tell_wait(hang, finding, root, true);
	finding->advice =
		wait->advice.text[0] ? wait->advice
		: finding->blame == BLAME_PROVIDER
			? phrase("Both sides did their part. Replay on another provider or "
				 "version.")
			: phrase("Start from what the other side was doing; fabtape dump shows its "
				 "last calls.");
}

static bool has_unread_error(const struct wait *wait)
{
	return wait->queue && wait->queue->error_waits_since != NEVER;
}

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

/* The wait that the finding is about. */
static const struct wait *leading_wait(const struct hang *hang, size_t root)
{
	return &hang->waits[waits(hang, root) ? root : first_to_wait_for(hang, root)];
}

/* Why the wait may have been none of the program's troubles, or NULL. */
static const char *excuse_for(const struct hang *hang, size_t root)
{
	const struct wait *wait = leading_wait(hang, root);
	const struct process *waiter = wait->origin.process;
	const struct census *census = &hang->censuses[waiter->run];
	bool root_is_gone = !waits(hang, root) && state_at(hang, root) == STATE_GONE;

	for (size_t i = 0; i < model_size(hang->model); i++)
		if (is_member(hang, i, root) &&
		    (!process_at(hang, i)->killed || gave_up(process_at(hang, i))))
			return NULL;
	if (wait->blame == BLAME_PROVIDER || has_unread_error(wait))
		return NULL;
	if (wait->for_anyone && !hang->in_cycle[root] && !census->others_failed &&
	    (census->others || census->waiting == 1))
		return "an idle server waits like this too";
	if (root_is_gone)
		return NULL;
	if (waiter->tape->running && (census->working || !waits(hang, root)))
		return "the run goes on, so the wait may yet end";
	return waiter->longest_wait >= wait->waited / 2 &&
			       (!wait->blame || wait->cause == CAUSE_NO_PROGRESS)
		       ? "it had waited about as long before, and got what it wanted"
		       : NULL;
}

static void report(const struct hang *hang, size_t root)
{
	uint64_t members = roll_of(hang, is_member, root).count;
	int64_t since = NEVER;

	for (size_t i = 0; i < model_size(hang->model); i++)
		since = is_member(hang, i, root) ? MIN(since, hang->waits[i].origin.time) : since;
	hang->censuses[process_at(hang, root)->run].has_stall = true;
	/* What others wait for behind another finding's operation is that finding's consequence. */
	if (hang->waits[root].explained)
		return;

	const struct wait *wait = leading_wait(hang, root);
	const char *excuse = excuse_for(hang, root);
	struct finding *finding = report_add(
		hang->inquiry->report,
		&(struct claim){cause_of(hang, root, wait),
				excuse ? SEVERITY_WARNING : SEVERITY_ERROR,
				.blame = excuse ? BLAME_UNKNOWN : blame_of(hang, root),
				.time = since, .key = key_of(hang, root), .count = members,
				.calls = {&wait->origin, wait->other ? &wait->other->origin : NULL},
				.subjects = {subject_of_process(process_at(hang, root))}});

	if (!finding)
		return;
	finding->weight =
		hang->in_cycle[root] || !waits(hang, root) || hang->waits[root].reason.text[0]
			? (int64_t)members
			: 0;
	if (has_unread_error(&hang->waits[root]) || finding->blame == BLAME_PROVIDER)
		finding->weight += (int64_t)model_size(hang->model);
	if (hang->in_cycle[root])
		tell_cycle(hang, finding, root);
	else if (!waits(hang, root))
		tell_root_that_does_not_wait(hang, finding, root);
	else
		tell_root_that_waits(hang, finding, root);
	if (has_unread_error(&hang->waits[root]))
		finding->advice = phrase("Read that error when a poll says that one is there.");

	struct roll behind = roll_of(hang, is_behind, root);

	if (behind.count)
		finding_add(finding, "%s in turn: %s",
			    phrase_count(behind.count, "more process waits", "more processes wait")
				    .text,
			    say_roll(&behind).text);
	if (excuse)
		finding_add(finding, "this is no error, for %s", excuse);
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
	finding->summary =
		phrase("nothing came to %s for %s, but nothing shows that it needed anything",
		       name_of(hang, index).text, phrase_duration(wait->waited).text);
	tell_wait(hang, finding, index, true);
	finding->advice =
		phrase("If it hangs, it may wait for traffic that is not recorded, as through "
		       "a runtime's own shared memory.");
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

static void fold_under_crashes(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		struct census *census = &hang->censuses[process_at(hang, i)->run];

		if (!follows_crash(hang, i))
			continue;
		hang->waits[i].explained = true;
		if (tape_crashed(process_at(hang, i)->tape))
			continue;
		if (!census->behind_crash.count)
			census->first_behind_crash = i;
		roll_add(&census->behind_crash, hang->inquiry, process_at(hang, i));
	}
	for (size_t run = 0; run < model_size(hang->model); run++) {
		const struct census *census = &hang->censuses[run];
		const struct wait *wait = &hang->waits[census->first_behind_crash];
		struct finding *crash =
			census->behind_crash.count
				? crash_finding(hang->inquiry, hang->model, &hang->endings[run])
				: NULL;

		if (crash && crash->subjects[0].process == hang->endings[run].first_crashed->index)
			finding_add(crash, "%s then waited in vain%s for %s%s",
				    say_roll(&census->behind_crash).text,
				    census->behind_crash.count > 1 ? ", the first" : "",
				    wait->awaited, wait->what.text);
	}
}

/* A process that has found an error gives up for that reason, whatever it still had posted. */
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
		all[i] = wait_of(hang->inquiry, hang->model, process_at(hang, i));
		hang->roots[i] = NOBODY;
		if (all[i].origin.process && !all[i].reason.text[0] &&
		    (all[i].idle || gave_up(process_at(hang, i))))
			all[i].explained |= has_error_before(hang, &all[i]);
	}
	/* A send that a near miss has explained since is no wait of its own. */
	for (size_t i = 0; i < model_size(hang->model); i++)
		if (all[i].on && all[all[i].on->index].other && !all[all[i].on->index].on)
			all[i].reason = (struct phrase){{0}};
}

static void take_census(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		const struct process *process = process_at(hang, i);
		struct census *census = &hang->censuses[process->run];
		bool other = !waits(hang, i);

		census->waiting += !other;
		census->others += other;
		census->others_failed +=
			other && process->failed && !process->tape->running && !hang->waits[i].idle;
		census->working += process->tape->running && (!hang->waits[i].origin.process ||
							      state_at(hang, i) >= STATE_COMPUTING);
	}
}

static void list_processes(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		const struct wait *wait = &hang->waits[i];
		const struct process *process = &hang->model->processes[i];
		const struct origin *origin =
			wait->origin.process ? &wait->origin : &process->last_call;

		vector_push(&hang->inquiry->report->standstill,
			    (struct standing){
				    format("%s", name_of(hang, i).text),
				    state_name(state_at(hang, i)),
				    wait->origin.process
					    ? format("%s%s", wait->awaited, wait->what.text)
					    : NULL,
				    format("%s",
					   origin->process ? say_site(hang->inquiry, origin) : ""),
				    wait->origin.process ? origin->time : process->busy_until,
				    wait->on ? (int64_t)wait->on->index : -1});
	}
}

static void on_finished(void *self, const struct model *model)
{
	size_t count = model_size(model);
	struct hang hang = {self,
			    model,
			    run_endings(model),
			    allocate(count, sizeof(struct census)),
			    allocate(count, sizeof(struct wait)),
			    allocate(count, sizeof(size_t)),
			    allocate(count, sizeof(bool))};
	bool *has_members = allocate(count, sizeof(bool));
	bool any_behind_crash = false;

	find_waits(&hang);
	fold_under_crashes(&hang);
	take_census(&hang);
	for (size_t i = 0; i < count; i++) {
		find_root(&hang, i);
		has_members[hang.roots[i]] |= waits(&hang, i);
		any_behind_crash |= hang.censuses[i].behind_crash.count > 0;
	}
	for (size_t i = 0; i < count; i++)
		if (hang.roots[i] == i && has_members[i])
			report(&hang, i);
	for (size_t i = 0; i < count; i++)
		if (hang.waits[i].idle && !hang.waits[i].explained &&
		    !hang.censuses[model->processes[i].run].has_stall)
			report_idle(&hang, i);
	if (any_behind_crash || report_has(hang.inquiry->report, FINDING_STALL, SEVERITY_NOTE))
		list_processes(&hang);
	free(has_members);
	free(hang.in_cycle);
	free(hang.roots);
	free(hang.waits);
	free(hang.censuses);
	free(hang.endings);
}

const struct rule stall_rule = {.on = {.finished = on_finished}};
