/* The words of a stall. */
#include "check/rules/hang.h"

#include <inttypes.h>

enum { NAMED_IN_CYCLE = 4, TOLD_IN_CYCLE = 3, TOLD_BYSTANDERS = 2 };

static struct phrase name_of(const struct hang *hang, size_t index)
{
	return say_process(hang->inquiry, &hang->model->processes[index]);
}

void tell_wait(const struct hang *hang, struct finding *finding, size_t index, bool in_full)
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
				      phrase("last %s %s",
					     call_has(queue->last_poll.call, TRAIT_BLOCKS)
						     ? "waited in"
						     : "polled with",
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
	if (wait->refused)
		finding_add(finding, "%s",
			    say_event(hang->inquiry, wait->refused,
				      call_table[wait->refused->call].name)
				    .text);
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
	finding->advice = phrase("Each waits for the next to act first. %s",
				 hang->waits[root].advice.text[0]
					 ? hang->waits[root].advice.text
					 : "Look at what one of them should have done before it "
					   "began to wait.");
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

static bool waits_directly(const struct hang *hang, size_t index, size_t root)
{
	return next_of(hang, index) == root;
}

static void tell_root_that_does_not_wait(const struct hang *hang, struct finding *finding,
					 size_t root)
{
	struct roll waiters = roll_of(hang, waits_directly, root);
	const struct wait *wait = leading_wait(hang, root);

	finding->summary = phrase("%s waited %s in vain for %s, which %s", say_roll(&waiters).text,
				  phrase_duration(wait->waited).text, name_of(hang, root).text,
				  say_root(hang, root, wait).text);
	if (hang->whereabouts[root].how == SEEN_IN_IT)
		phrase_add(&finding->summary, ", %s",
			   say_whereabouts(&hang->whereabouts[root]).text);
	tell_last_act(hang->inquiry, finding, process_at(hang, root), state_at(hang, root));
	if (state_at(hang, root) < STATE_GONE &&
	    may_talk_unseen(hang->inquiry, process_at(hang, root), NULL))
		finding_add(finding, "%s may itself wait for traffic that is not recorded",
			    name_of(hang, root).text);
	tell_wait(hang, finding, wait->origin.process->index, true);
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
	       !may_talk_unseen(hang->inquiry, process_at(hang, index), NULL) &&
	       process_at(hang, index)->run == process_at(hang, root)->run;
}

static void tell_root_that_waits(const struct hang *hang, struct finding *finding, size_t root)
{
	const struct wait *wait = &hang->waits[root];
	struct roll idlers = roll_of(hang, is_bystander, root);

	finding->summary =
		phrase("%s waited %s in vain for %s%s", name_of(hang, root).text,
		       phrase_duration(wait->waited).text, wait->awaited, wait->what.text);
	if (has_unread_error(wait))
		phrase_add(&finding->summary, ", behind an error that it never read");
	/* A receive that any process could answer: those that do not wait are the suspects. */
	for (size_t i = 0, told = 0; !wait->reason.text[0] && !has_unread_error(wait) &&
				     i < model_size(hang->model) && told < TOLD_BYSTANDERS;
	     i++) {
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

void tell_hang(const struct hang *hang, struct finding *finding, size_t root)
{
	if (hang->in_cycle[root])
		tell_cycle(hang, finding, root);
	else if (!waits(hang, root))
		tell_root_that_does_not_wait(hang, finding, root);
	else
		tell_root_that_waits(hang, finding, root);
	if (has_unread_error(&hang->waits[root]))
		finding->advice = phrase(
			"Read that error when a poll says that one is there; nothing behind it "
			"shows until then. A cancel leaves one too.");

	struct roll behind = roll_of(hang, is_behind, root);

	if (behind.count)
		finding_add(finding, "%s in turn: %s",
			    phrase_count(behind.count, "more process waits", "more processes wait")
				    .text,
			    say_roll(&behind).text);
}

void list_processes(const struct hang *hang)
{
	for (size_t i = 0; i < model_size(hang->model); i++) {
		const struct wait *wait = &hang->waits[i];
		const struct process *process = &hang->model->processes[i];
		const struct whereabouts *where = &hang->whereabouts[i];
		const struct process *peer = peer_of_operation(hang->model, wait->operation);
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
				    wait->on ? (int64_t)wait->on->index : -1,
				    peer ? (int64_t)peer->index : -1,
				    is_in_runtime(where) && *where->place->entry
					    ? format("%s", where->place->entry)
					    : NULL,
				    where->place && where->how != LEFT_IT
					    ? format("%s", where->place->text)
					    : NULL});
	}
}
