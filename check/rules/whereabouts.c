#include "check/rules/whereabouts.h"

#include "format/hash.h"
#include "format/runtimes.h"

#include <sys/param.h>

enum { TOLD_PLACES = 4, TOLD_RANGES = 4 };

/* A loop of nothing but tests is far quicker than this, even on a crowded node. */
#define WORK_PAUSE (100 * MICROSECOND)

/* The name of the entry may be lost to a tail call. */
static bool has_entry(const struct whereabouts *where)
{
	return where->place &&
	       (*where->place->entry || (where->place->runtime && *where->place->caller));
}

bool is_in_runtime(const struct whereabouts *where)
{
	return has_entry(where) && where->how != LEFT_IT;
}

bool only_tests(const struct whereabouts *where)
{
	return is_in_runtime(where) && runtime_call_role(where->place->entry) == RUNTIME_TEST;
}

/* A runtime's own threads poll too, but only the user's come through an entry. */
static struct whereabouts by_calls(struct inquiry *inquiry, const struct model *model,
				   const struct process *process)
{
	struct whereabouts best = {0};

	for (size_t i = 0; i < process->tape->threads.count; i++) {
		const struct thread_state *thread = &model->threads[process->first_thread + i];
		const struct origin *call = &thread->last_site;
		bool stays =
			is_blocked(thread) || thread->busy_until >= cut_off_at(process) - WAITING;
		struct whereabouts own = {
			call->process ? place_of_origin(inquiry, call) : NULL, *call,
			stays ? CALLS_FROM_IT : LEFT_IT,
			.since = MAX(thread->at_site_since, process->last_progress)};

		if (!own.place || !*own.place->text)
			continue;
		own.works = only_tests(&own) &&
			    (uint64_t)(thread->busy_until - thread->polling_since) / WORK_PAUSE >
				    thread->polls;
		if (!best.place || has_entry(&own) > has_entry(&best) ||
		    (has_entry(&own) == has_entry(&best) &&
		     (own.how != best.how ? own.how > best.how
					  : own.origin.time > best.origin.time)))
			best = own;
	}
	return best;
}

/* The first thread speaks for the process, unless only another is in a runtime's call. */
static struct whereabouts by_backtraces(struct inquiry *inquiry, const struct process *process,
					int64_t since, bool first_thread)
{
	struct whereabouts found = {0};
	uint32_t thread = 0;

	for (size_t i = process->tape->backtraces.count; i--;) {
		const struct backtrace *backtrace = &process->tape->backtraces.items[i];
		struct origin origin = {process->started.process, CALL_BACKTRACE, backtrace->site,
					tape_time(process->tape, backtrace->tick)};

		if (origin.time < since)
			break;
		if (origin.time > process->told_to_stop || backtrace->is_main != first_thread ||
		    (found.place && backtrace->tid != thread))
			continue;

		const struct user_place *place = place_of_origin(inquiry, &origin);

		if (!found.place && (first_thread ? *place->text : *place->entry)) {
			found = (struct whereabouts){place, origin, SEEN_IN_IT, .since = since};
			thread = backtrace->tid;
		} else if (found.place && strcmp(place->text, found.place->text) != 0) {
			found.moves = true;
			return found;
		} else if (found.place) {
			return found;
		}
	}
	return found;
}

struct whereabouts whereabouts_of(struct inquiry *inquiry, const struct model *model,
				  const struct process *process)
{
	struct whereabouts called = by_calls(inquiry, model, process);

	if (is_in_runtime(&called))
		return called;

	int64_t since = MAX(process->started.time, process->last_progress);

	if (has_entry(&called))
		since = MAX(since, called.origin.time);

	struct whereabouts seen = by_backtraces(inquiry, process, since, true),
			   aside = by_backtraces(inquiry, process, since, false);

	if (!has_entry(&seen) && aside.place)
		return aside;
	return seen.place && (called.how == LEFT_IT || !called.place || !*called.place->caller ||
			      called.place->runtime)
		       ? seen
		       : called;
}

/* A rank that took its leave of the runtime had the others' consent. */
static struct whereabouts early_exit_of(struct inquiry *inquiry, const struct model *model,
					const struct process *process, const struct run_ending *run)
{
	if (process->tape->ending != ENDING_EXIT || process->tape->process->rank == RANK_UNKNOWN ||
	    process->end >= (run->first_failed ? run->first_failed->end : run->end) ||
	    !(run->first_failed || run->goes_on))
		return (struct whereabouts){0};

	struct whereabouts last = by_calls(inquiry, model, process);

	if (!last.place || !last.place->runtime || !*last.place->entry ||
	    runtime_call_role(last.place->entry) == RUNTIME_ENDS)
		return (struct whereabouts){0};
	return (struct whereabouts){last.place, last.origin, LEFT_IT, .exited = true};
}

struct whereabouts *whereabouts_of_all(struct inquiry *inquiry, const struct model *model)
{
	struct whereabouts *all = allocate(model_size(model), sizeof(*all));
	struct run_ending *runs = run_endings(model);

	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];

		all[i] = process->failed
				 ? whereabouts_of(inquiry, model, process)
				 : early_exit_of(inquiry, model, process, &runs[process->run]);
	}
	free(runs);
	return all;
}

struct phrase say_whereabouts(const struct whereabouts *where)
{
	if (!where->place)
		return phrase("at a place that the tapes do not show");
	if (where->exited)
		return phrase("gone, with exit status 0 after %s", where->place->text);
	if (where->how == LEFT_IT)
		return phrase("somewhere after %s", where->place->text);
	if (where->works)
		return phrase("at work between calls of %s", where->place->text);
	return phrase("in %s%s", where->place->text, where->moves ? ", and moving" : "");
}

/* Where processes come together, they are the least likely to have gone astray. */
static int usualness(const struct whereabouts *where)
{
	if (!is_in_runtime(where))
		return where->how == SEEN_IN_IT ? 0 : 1;
	return 2 + (int)runtime_call_role(where->place->entry);
}

static int by_oddness(const void *a, const void *b)
{
	const struct gathering *first = a, *second = b;
	int order = ORDER(second->where->exited, first->where->exited);

	order = order ? order : ORDER(is_in_runtime(first->where), is_in_runtime(second->where));
	order = order ? order : ORDER(first->members.count, second->members.count);
	order = order ? order : ORDER(usualness(first->where), usualness(second->where));
	return order ? order
		     : ORDER(first->members.items[0]->index, second->members.items[0]->index);
}

struct gatherings gatherings_of(const struct model *model, const struct whereabouts *all,
				size_t run)
{
	struct gatherings gatherings = {0};
	struct map numbers = {0};

	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];

		if (process->run != run || (!process->failed && !all[i].exited) ||
		    tape_crashed(process->tape))
			continue;

		struct phrase text = say_whereabouts(&all[i]);
		size_t *number = map_obtain(&numbers, hash_bytes(text.text, strlen(text.text)),
					    sizeof(*number));

		if (!gatherings.list.items || !*number) {
			vector_push(&gatherings.list, (struct gathering){.where = &all[i]});
			*number = gatherings.list.count;
		}
		vector_push(&gatherings.list.items[*number - 1].members, process);
		gatherings.has_backtrace |= all[i].how == SEEN_IN_IT;
		gatherings.has_runtime |= has_entry(&all[i]);
	}
	map_free(&numbers, free);
	vector_sort(&gatherings.list, by_oddness);
	return gatherings;
}

void gatherings_free(struct gatherings *gatherings)
{
	vector_each(gathering, &gatherings->list)
		vector_free(&gathering->members);
	vector_free(&gatherings->list);
}

static bool follows(const struct gathering *gathering, size_t at)
{
	return at < gathering->members.count &&
	       gathering->members.items[at]->tape->process->rank ==
		       gathering->members.items[at - 1]->tape->process->rank + 1;
}

static bool goes_by_rank(const struct inquiry *inquiry, const struct process *process)
{
	return !strcmp(say_process(inquiry, process).text,
		       phrase("rank %" PRIu64, process->tape->process->rank).text);
}

struct phrase say_members(const struct inquiry *inquiry, const struct gathering *gathering)
{
	size_t count = gathering->members.count, at = 0;
	struct phrase text = phrase("ranks");
	struct roll roll = {0};
	bool by_rank = count > 1;

	vector_each(member, &gathering->members) {
		roll_add(&roll, inquiry, *member);
		by_rank &= goes_by_rank(inquiry, *member);
	}
	if (!by_rank)
		return say_roll(&roll);
	for (unsigned told = 0; at < count && told < TOLD_RANGES; told++) {
		size_t first = at;

		while (follows(gathering, ++at))
			;
		if (at - first == 2)
			at--;
		phrase_add(&text, "%s%" PRIu64,
			   !told	 ? " "
			   : at == count ? " and "
					 : ", ",
			   gathering->members.items[first]->tape->process->rank);
		if (at - first > 1)
			phrase_add(&text, " to %" PRIu64,
				   gathering->members.items[at - 1]->tape->process->rank);
	}
	if (at < count)
		phrase_add(&text, " and %zu more", count - at);
	return text;
}

struct phrase say_gatherings(const struct inquiry *inquiry, const struct gatherings *gatherings)
{
	size_t count = gatherings->list.count, others = 0;
	struct phrase text = {{0}};

	for (size_t i = 0; i < count; i++) {
		const struct gathering *gathering = &gatherings->list.items[i];

		if (i >= TOLD_PLACES - 1 && i < count - 1)
			others += gathering->members.count;
		else
			phrase_add(&text, "%s%s %s %s", i ? "; " : "",
				   say_members(inquiry, gathering).text,
				   gathering->members.count > 1 ? "are" : "is",
				   say_whereabouts(gathering->where).text);
	}
	if (others)
		phrase_add(&text, "; %zu more %s in %s", others, others > 1 ? "are" : "is",
			   phrase_count(count - TOLD_PLACES, "other place", "other places").text);
	return text;
}

struct phrase advice_on_early_exit(const struct inquiry *inquiry,
				   const struct gatherings *gatherings)
{
	const struct gathering *oddest = gatherings->list.items;

	return oddest && oddest->where->exited ? phrase("See why %s exited without finalizing %s.",
							say_members(inquiry, oddest).text,
							oddest->where->place->runtime->name)
					       : (struct phrase){{0}};
}
