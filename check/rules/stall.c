/* Processes waited in vain. Those that wait for the same root, or the same cycle, are one finding.
 */
#include "check/rules/waits.h"

#include <inttypes.h>
#include <sys/param.h>

enum { NAMED_PROCESSES = 4, TOLD_IN_CYCLE = 3, TOLD_BYSTANDERS = 2 };

#define NOBODY SIZE_MAX

struct hang {
	struct inquiry *inquiry;
	const struct model *model;
	struct wait *waits;
	/* By process: where following the waits ends. That of a cycle is its lowest member. */
	size_t *roots;
	bool *in_cycle;
};

static bool waits(const struct hang *hang, size_t index)
{
	return hang->waits[index].origin.process && !hang->waits[index].explained;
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

static struct phrase say_state(const struct hang *hang, size_t index)
{
	const struct process *process = &hang->model->processes[index];
	enum state state = state_of(hang->model, process);

	if (state == STATE_GONE || state == STATE_UNKNOWN)
		return say_ending(process);
	return phrase("%s %s%s", process->tape->running ? "is" : "was", state_name(state),
		      state >= STATE_COMPUTING ? " outside the library" : "");
}

/* "rank 1, rank 2 and 7 more" */
static struct phrase say_some(const struct hang *hang,
			      bool (*chosen)(const struct hang *, size_t, size_t), size_t root,
			      uint64_t *count)
{
	struct phrase names = {{0}};

	*count = 0;
	for (size_t i = 0; i < model_size(hang->model); i++)
		if (chosen(hang, i, root) && (*count)++ < NAMED_PROCESSES)
			phrase_add(&names, "%s%s", *count > 1 ? ", " : "", name_of(hang, i).text);
	if (*count > NAMED_PROCESSES)
		phrase_add(&names, " and %" PRIu64 " more", *count - NAMED_PROCESSES);
	return names;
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
	struct phrase what = wait->what;

	if (wait->count > 1)
		phrase_add(&what, ", and %" PRIu64 " more behind it", wait->count - 1);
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
	if (wait->reason.text[0])
		finding_add(finding, "%s", wait->reason.text);
	if (wait->other)
		finding_add(finding, "%s", say_post(hang->inquiry, wait->other).text);
	if (in_full && state_of(hang->model, process) < STATE_GONE)
		finding_add(finding, "%s %s, and %s", name_of(hang, index).text,
			    say_state(hang, index).text, say_ending(process).text);
	else if (in_full)
		finding_add(finding, "%s %s", name_of(hang, index).text, say_ending(process).text);
}

static void tell_idler(const struct hang *hang, struct finding *finding, size_t index)
{
	const struct process *process = &hang->model->processes[index];
	struct phrase line =
		phrase("%s %s", name_of(hang, index).text, say_state(hang, index).text);

	if (state_of(hang->model, process) < STATE_GONE)
		phrase_add(&line, ", and %s", say_ending(process).text);
	if (process->last_call.process)
		vector_push(&finding->mentions,
			    (struct mention){finding->evidence.count, index,
					     process->last_call.call, process->last_call.time});
	if (process->last_call.process)
		phrase_add(&line, "; its last call was %s at %s%s%s",
			   call_table[process->last_call.call].name,
			   say_moment(process->busy_until).text,
			   *say_site(hang->inquiry, &process->last_call) ? ", in " : "",
			   say_site(hang->inquiry, &process->last_call));
	finding_add(finding, "%s", line.text);
}

static void tell_cycle(const struct hang *hang, struct finding *finding, size_t root)
{
	size_t length = 0, at = root;

	finding->summary = phrase("deadlock: %s", name_of(hang, root).text);
	do {
		if (length < TOLD_IN_CYCLE)
			tell_wait(hang, finding, at, !length);
		at = next_of(hang, at);
		if (length++ < NAMED_PROCESSES)
			phrase_add(&finding->summary, "%s waits for %s",
				   length > 1 ? ", which" : "", name_of(hang, at).text);
	} while (at != root);
	if (length > NAMED_PROCESSES)
		phrase_add(&finding->summary, ", and so on round a cycle of %zu", length);
	finding->advice = phrase("Each waits for the next to act first. Look at what one of them "
				 "should have done before it began to wait.");
}

static void tell_root_that_does_not_wait(const struct hang *hang, struct finding *finding,
					 size_t root)
{
	size_t first = first_to_wait_for(hang, root);
	uint64_t count;
	struct phrase names = say_some(hang, waits_directly, root, &count);
	const struct wait *wait = &hang->waits[first];

	finding->summary = phrase("%s waited %s in vain for %s, which %s", names.text,
				  phrase_duration(wait->waited).text, name_of(hang, root).text,
				  say_state(hang, root).text);
	tell_idler(hang, finding, root);
	tell_wait(hang, finding, first, true);
	finding->advice = phrase(
		"Start from what %s was doing; fabtape dump --process %zu shows its last calls.",
		name_of(hang, root).text, root);
}

static bool is_bystander(const struct hang *hang, size_t index, size_t root)
{
	const struct process *processes = hang->model->processes;

	return !hang->waits[index].origin.process && processes[index].run == processes[root].run;
}

static void tell_root_that_waits(const struct hang *hang, struct finding *finding, size_t root)
{
	const struct wait *wait = &hang->waits[root];
	uint64_t idlers = 0;
	struct phrase names = say_some(hang, is_bystander, root, &idlers);

	finding->summary =
		phrase("%s waited %s in vain for %s%s", name_of(hang, root).text,
		       phrase_duration(wait->waited).text, wait->awaited, wait->what.text);
	/* A receive that any process could answer: those that do not wait are the suspects. */
	for (size_t i = 0, told = 0;
	     !wait->reason.text[0] && i < model_size(hang->model) && told < TOLD_BYSTANDERS; i++) {
		if (!is_bystander(hang, i, root))
			continue;
		if (!told++)
			phrase_add(&finding->summary, "; only %s did not wait", names.text);
		tell_idler(hang, finding, i);
	}
	tell_wait(hang, finding, root, true);
	finding->advice =
		phrase(finding->blame == BLAME_PROVIDER
			       ? "Both sides did their part. Replay on another provider or version."
		       : finding->blame ? "Mend that, and the wait can end."
					: "Start from what the other side was doing; fabtape dump "
					  "shows its last calls.");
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
				 state_of(hang->model, process));
	/* Receives with no reason and no sender are all alike, whatever their sites. */
	if (!hang->waits[root].reason.text[0] && !hang->in_cycle[root])
		return call_table[hang->waits[root].origin.call].action;
	return key_of_origin(hang->inquiry, &hang->waits[root].origin) + hang->in_cycle[root];
}

static void report(const struct hang *hang, size_t root)
{
	uint64_t members, behind;
	int64_t since = NEVER;

	say_some(hang, is_member, root, &members);
	for (size_t i = 0; i < model_size(hang->model); i++)
		since = is_member(hang, i, root) ? MIN(since, hang->waits[i].origin.time) : since;
	/* What others wait for behind another finding's operation is that finding's consequence. */
	if (hang->waits[root].explained)
		return;

	const struct wait *wait =
		&hang->waits[waits(hang, root) ? root : first_to_wait_for(hang, root)];
	struct finding *finding = report_add(
		hang->inquiry->report,
		&(struct claim){cause_of(hang, root, wait), .blame = blame_of(hang, root),
				.time = since, .key = key_of(hang, root), .count = members,
				.calls = {&wait->origin, wait->other ? &wait->other->origin : NULL},
				.subjects = {subject_of_process(&hang->model->processes[root])}});

	if (!finding)
		return;
	finding->weight =
		hang->in_cycle[root] || !waits(hang, root) || hang->waits[root].reason.text[0]
			? (int64_t)members
			: 0;
	if (has_unread_error(&hang->waits[root]))
		finding->weight += (int64_t)model_size(hang->model);
	if (hang->in_cycle[root])
		tell_cycle(hang, finding, root);
	else if (!waits(hang, root))
		tell_root_that_does_not_wait(hang, finding, root);
	else
		tell_root_that_waits(hang, finding, root);

	struct phrase others = say_some(hang, is_behind, root, &behind);

	if (behind)
		finding_add(finding, "%s in turn: %s",
			    phrase_count(behind, "more process waits", "more processes wait").text,
			    others.text);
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
				    state_name(state_of(hang->model, process)),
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
	struct hang hang = {self, model, allocate(count, sizeof(struct wait)),
			    allocate(count, sizeof(size_t)), allocate(count, sizeof(bool))};
	bool *has_members = allocate(count, sizeof(bool));

	for (size_t i = 0; i < count; i++) {
		hang.waits[i] = wait_of(self, model, &model->processes[i]);
		hang.roots[i] = NOBODY;
	}
	/* A send that a near miss has explained since is no wait of its own. */
	for (size_t i = 0; i < count; i++)
		if (hang.waits[i].on && hang.waits[hang.waits[i].on->index].other &&
		    !hang.waits[hang.waits[i].on->index].on)
			hang.waits[i].reason = (struct phrase){{0}};
	for (size_t i = 0; i < count; i++) {
		find_root(&hang, i);
		has_members[hang.roots[i]] |= waits(&hang, i);
	}
	for (size_t i = 0; i < count; i++)
		if (hang.roots[i] == i && has_members[i])
			report(&hang, i);
	free(has_members);
	if (report_has(hang.inquiry->report, FINDING_STALL, SEVERITY_ERROR))
		list_processes(&hang);
	free(hang.in_cycle);
	free(hang.roots);
	free(hang.waits);
}

const struct rule stall_rule = {.on = {.finished = on_finished}};
