/*
 * A hang under a runtime, in its user's terms. Its collectives tie all ranks together in ways that
 * tell the user nothing, so a run has one finding unless it shows several causes.
 */
#include "check/rules/hang.h"
#include "format/runtimes.h"

#include <sys/param.h>

static const struct whereabouts *where(const struct hang *hang, size_t index)
{
	return &hang->whereabouts[index];
}

static struct phrase name_of(const struct hang *hang, size_t index)
{
	return say_process(hang->inquiry, process_at(hang, index));
}

/* For a message of the user's own, and not for one of a collective or a protocol. */
static bool awaits_users_message(const struct hang *hang, size_t index)
{
	struct envelope envelope;

	return waits(hang, index) && awaited_envelope(hang->waits[index].operation, &envelope);
}

static bool has_own_cause(const struct hang *hang, size_t root)
{
	const struct wait *wait = &hang->waits[root];

	return waits(hang, root) && !hang->in_cycle[root] &&
	       (wait->blame || has_unread_error(wait));
}

/* How much a process tells of the hang, as the one that a finding starts from. */
static int merit(const struct hang *hang, const struct gatherings *gatherings, size_t index)
{
	const struct gathering *oddest = gatherings->list.items;
	bool is_odd = oddest && oddest->members.items[0]->index == index;

	if (hang->waits[index].explained && !hang->waits[index].idle)
		return 6;
	if (!waits(hang, index))
		return 0;
	if (hang->roots[index] == index && has_own_cause(hang, index))
		return 5;
	if (next_of(hang, index) == hang->roots[index] && !waits(hang, hang->roots[index]) &&
	    !hang->waits[hang->roots[index]].origin.process)
		return 4;
	if (awaits_users_message(hang, index) && !is_behind(hang, index, hang->roots[index]))
		return 3;
	return is_odd ? 2 : 1;
}

size_t runtime_hang_leader(const struct hang *hang, const struct gatherings *gatherings, size_t run)
{
	size_t best = NOBODY;

	for (size_t i = 0; i < model_size(hang->model); i++)
		if (process_at(hang, i)->run == run &&
		    merit(hang, gatherings, i) >
			    (best == NOBODY ? 0 : merit(hang, gatherings, best)))
			best = i;
	return best;
}

bool stands_apart(const struct hang *hang, size_t root)
{
	return has_own_cause(hang, root);
}

/* Two collectives that differ, with every process in one. */
static bool collectives_differ(const struct gatherings *gatherings)
{
	bool differ = false;

	vector_each(gathering, &gatherings->list) {
		if (!is_in_runtime(gathering->where) ||
		    runtime_call_role(gathering->where->place->entry) < RUNTIME_COLLECTIVE)
			return false;
		differ |= strcmp(gathering->where->place->entry,
				 gatherings->list.items->where->place->entry) != 0;
	}
	return differ;
}

/* Each is in the very call that posted what it waits for, so nothing else could end its wait. */
static bool is_sure_deadlock(const struct hang *hang, size_t root)
{
	for (size_t i = 0; i < model_size(hang->model); i++)
		if (hang->in_cycle[i] && hang->roots[i] == root &&
		    (!is_in_runtime(where(hang, i)) || !hang->waits[i].operation ||
		     (awaits_users_message(hang, i) && hang->waits[i].for_anyone &&
		      !hang->waits[i].on) ||
		     strcmp(place_of_origin(hang->inquiry, &hang->waits[i].origin)->text,
			    where(hang, i)->place->text) != 0))
			return false;
	return hang->in_cycle[root];
}

void runtime_hang_judge(const struct hang *hang, const struct gatherings *gatherings, size_t leader,
			struct claim *claim)
{
	size_t root = hang->roots[leader];

	if (has_own_cause(hang, root))
		return;
	if (!awaits_users_message(hang, leader) && collectives_differ(gatherings)) {
		claim->cause = CAUSE_COLLECTIVES_DIFFER;
		claim->blame = BLAME_APPLICATION;
	} else if (is_sure_deadlock(hang, root)) {
		claim->blame = BLAME_APPLICATION;
	}
	if (claim->severity != SEVERITY_ERROR)
		claim->blame = BLAME_UNKNOWN;
}

/* Of a wait for the user's message. */
static bool is_sending(const struct wait *wait)
{
	return wait->operation->action != ACTION_RECEIVE ||
	       !users_envelope(wait->operation, &(struct envelope){0});
}

static struct phrase say_tag(const struct envelope *envelope)
{
	return envelope->any_tag ? phrase("any tag") : phrase("tag %" PRId64, envelope->tag);
}

/* "for tag 43 from rank 0", or nothing. */
static struct phrase say_awaited(const struct hang *hang, const struct wait *wait)
{
	const struct operation *operation = wait->operation;
	struct envelope envelope;

	if (!awaited_envelope(operation, &envelope))
		return wait->on ? phrase(" for %s", name_of(hang, wait->on->index).text)
				: phrase("%s", "");

	const struct process *peer = peer_of_operation(hang->model, operation);

	if (is_sending(wait))
		return phrase(" to send %s to %s", say_tag(&envelope).text,
			      peer ? name_of(hang, peer->index).text : "a peer");
	return phrase(
		" for %s from %s", say_tag(&envelope).text,
		peer ? name_of(hang, peer->index).text
		: envelope.any_source || !envelope.has_source
			? "any rank"
			: phrase("rank %" PRId64 " of its communicator", envelope.source).text);
}

/* "rank 1 waits in MPI_Wait (a.c:20) for tag 43 from rank 0, posted in MPI_Irecv (a.c:15)" */
static struct phrase say_wait(const struct hang *hang, size_t index)
{
	const struct wait *wait = &hang->waits[index];
	const struct whereabouts *own = where(hang, index);
	const char *posted = place_of_origin(hang->inquiry, &wait->origin)->text;
	const char *waiting = own->place && own->how != LEFT_IT ? own->place->text : posted;
	struct phrase text = phrase("%s waits%s%s%s", name_of(hang, index).text,
				    *waiting ? " in " : "", waiting, say_awaited(hang, wait).text);

	if (wait->operation && *posted && strcmp(posted, waiting) != 0)
		phrase_add(&text, ", posted in %s", posted);
	return text;
}

static struct phrase say_peer(const struct hang *hang, size_t index)
{
	const struct process *process = process_at(hang, index);
	enum state state = state_at(hang, index);

	if (state >= STATE_GONE)
		return phrase("%s %s", name_of(hang, index).text, say_ending(process).text);
	return phrase("%s is %s%s%s", name_of(hang, index).text,
		      state == STATE_COMPUTING || state == STATE_ASLEEP ? state_name(state) : "",
		      state == STATE_COMPUTING || state == STATE_ASLEEP ? " " : "",
		      say_whereabouts(where(hang, index)).text);
}

static void tell_near_miss(const struct hang *hang, struct finding *finding,
			   const struct wait *wait)
{
	struct envelope wanted, sent;

	if (!users_envelope(wait->operation, &wanted) || !users_envelope(wait->other, &sent))
		return;

	const char *place = place_of_origin(hang->inquiry, &wait->other->origin)->text;

	finding_add(finding, "%s sent it %s%s%s%s",
		    say_process(hang->inquiry, wait->other->origin.process).text,
		    say_tag(&sent).text,
		    wait->cause == CAUSE_COMMUNICATOR_DIFFERS ? " on another communicator" : "",
		    *place ? ", in " : "", place);
}

static void tell_deadlock(const struct hang *hang, struct finding *finding, size_t leader)
{
	enum { TOLD_IN_CYCLE = 3 };
	size_t length = 0, at = leader;
	bool alike = true;

	do {
		alike &= !strcmp(say_whereabouts(where(hang, at)).text,
				 say_whereabouts(where(hang, leader)).text);
		if (length++ < TOLD_IN_CYCLE && at != leader)
			finding_add(finding, "%s", say_wait(hang, at).text);
		at = next_of(hang, at);
	} while (at != leader);
	finding->summary = phrase(
		"deadlock: %s; %s %s", say_wait(hang, leader).text,
		name_of(hang, next_of(hang, leader)).text,
		alike ? length == 2 ? "waits there for it"
				    : phrase("waits there too, round a cycle of %zu", length).text
		      : phrase("is %s", say_whereabouts(where(hang, next_of(hang, leader))).text)
				.text);
}

/* The message that was meant for the receive may have come from, or gone to, another rank. */
static void tell_stray(const struct hang *hang, struct finding *finding, const struct wait *wait)
{
	const struct operation *stray = find_stray(hang->model, wait->operation);

	if (!stray)
		return;

	const char *place = place_of_origin(hang->inquiry, &stray->origin)->text;

	finding_add(finding, "%s sent that tag to %s%s%s, and no receive took it",
		    name_of(hang, stray->origin.process->index).text,
		    name_of(hang, stray->target->opened.process->index).text, *place ? ", in " : "",
		    place);
	finding->advice = phrase("Check the ranks that this send and the receive name.");
}

static struct phrase advice_for_cycle(const struct hang *hang, size_t leader)
{
	size_t next = next_of(hang, leader);
	bool sends = is_sending(&hang->waits[leader]);
	struct phrase name = name_of(hang, next);

	if (!awaits_users_message(hang, next))
		return phrase("See why %s came there without %s that message.", name.text,
			      sends ? "receiving" : "sending");
	if (sends)
		return phrase("That send waits for its receive. Let %s post that first, or send "
			      "without blocking.",
			      name.text);
	return phrase("Let %s send before it waits.", name.text);
}

static struct phrase advice_for(const struct hang *hang, const struct gatherings *gatherings,
				const struct finding *finding, size_t leader)
{
	const struct gathering *oddest = gatherings->list.items,
			       *usual = oddest + gatherings->list.count - 1;
	size_t root = hang->roots[leader];

	if (has_own_cause(hang, root))
		return finding->advice;
	if (oddest->where->exited)
		return advice_on_early_exit(hang->inquiry, gatherings);
	if (finding->cause == CAUSE_COLLECTIVES_DIFFER)
		return phrase(
			"All ranks must make the same collective calls in the same order. See why "
			"%s came to %s, and not to %s.",
			say_members(hang->inquiry, oddest).text, oddest->where->place->text,
			usual->where->place->text);
	if (!waits(hang, root) && state_at(hang, root) == STATE_GONE)
		return phrase("See why %s ended before the others were done with it.",
			      name_of(hang, root).text);
	if (!waits(hang, root))
		return phrase("See what keeps %s from its next call.%s", name_of(hang, root).text,
			      where(hang, root)->how == LEFT_IT
				      ? " Record with --hang-after 2s to learn its line."
				      : "");
	if (hang->in_cycle[leader] && awaits_users_message(hang, leader))
		return advice_for_cycle(hang, leader);
	return phrase("Start from %s: see what that call waits for, and who should have given it.",
		      say_members(hang->inquiry, oddest).text);
}

void tell_runtime_hang(const struct hang *hang, const struct gatherings *gatherings,
		       struct finding *finding, size_t leader)
{
	size_t root = hang->roots[leader];
	const struct wait *wait = &hang->waits[leader];
	struct phrase places = say_gatherings(hang->inquiry, gatherings);

	finding->in_users_terms = true;
	finding->advice = wait->advice;
	if (has_own_cause(hang, root)) {
		finding->summary = say_wait(hang, leader);
		tell_near_miss(hang, finding, wait);
	} else if (!waits(hang, root)) {
		finding->summary = phrase("%s, while %s", say_peer(hang, root).text,
					  say_wait(hang, leader).text);
	} else if (!awaits_users_message(hang, leader)) {
		finding->summary = places;
	} else if (hang->in_cycle[leader]) {
		tell_deadlock(hang, finding, leader);
	} else {
		finding->summary = say_wait(hang, leader);
	}
	if (has_unread_error(wait) || (has_own_cause(hang, root) && !wait->advice.text[0]))
		finding->advice = phrase("Report it to the runtime, or try another provider.");
	finding->advice = advice_for(hang, gatherings, finding, leader);
	if (!has_own_cause(hang, root))
		tell_stray(hang, finding, wait);
	if (strcmp(finding->summary.text, places.text) != 0)
		finding_add(finding, "%s", places.text);
	finding_add(finding, "nothing came to %s for %s", name_of(hang, leader).text,
		    phrase_duration(wait->waited).text);
	if (wait->operation || wait->reason.text[0])
		tell_wait(hang, finding, leader, false);
	if (wait->cause == CAUSE_RUNTIME_WAITS && process_at(hang, leader)->last_written)
		finding_add(finding, "%s; this is the last write to its memory",
			    say_post(hang->inquiry, process_at(hang, leader)->last_written).text);
	if (!waits(hang, root))
		tell_last_act(hang->inquiry, finding, process_at(hang, root), state_at(hang, root));
}
