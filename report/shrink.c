#include "report/shrink.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "check/check.h"

enum {
	MAX_SURVEYED = 200000,
	GROWTH = 8,
	MOST_FIRST_TRIES = 4,
	CALIBRATION_ROUNDS = 4,
	MOST_TRIES = 12,
	SMALLEST_TRANSFER = 64,
	/* Taking out one of more than this many, at a replay each, is not worth the wait. */
	MOST_PIECES = 64,
};

struct shrinker {
	const struct shrink_request *request;
	struct shrink_result result;
	struct symbols symbols;
	struct excerpt best;
	struct survey survey;		/* of the best */
	uint64_t rounds, reproductions; /* of all that was accepted */
	bool hurried;
	/* A replay in which the whole tapes are clean, and so every cut must be; if it has an
	 * output. */
	struct replay_request control;
};

static bool may_go_on(const struct shrinker *shrinker)
{
	return time_now() < shrinker->request->deadline && !interrupt_caught();
}

static void survey_around(struct survey *survey, const struct tapeset *set,
			  const struct report *report, struct finding *finding)
{
	survey_take(survey,
		    &(struct survey_request){set, report, &finding, 1, MAX_SURVEYED, MAX_SURVEYED});
}

static void cut(struct shrinker *shrinker, struct excerpt *excerpt, const struct choice *choice,
		struct cut_options options)
{
	options.with_payloads = true;
	options.hurried = shrinker->hurried;
	options.symbols = &shrinker->symbols;
	excerpt_cut(excerpt, choice, &options);
}

/* The new tapes stay in the output folder until the next replay. */
static enum replay_verdict replay_as(struct shrinker *shrinker,
				     const struct replay_request *request, struct tapeset *set)
{
	struct replay_result result;
	struct replay replay;

	folder_remove(request->output);
	folder_make(request->output);
	progress_say("replay %" PRIu64 ": %s", ++shrinker->result.replays,
		     phrase_count(set->tapes.count, "process", "processes").text);
	replay_lead(&replay, request, set, &result);

	const struct finding *aim = shrinker->request->finding,
			     *same = report_find_same(&result.replayed, aim);
	enum replay_verdict verdict = interrupt_caught() ? REPLAY_DIVERGED : result.verdict;

	if (verdict == REPLAY_REPRODUCED && (!same || same->severity > aim->severity))
		verdict = REPLAY_DIFFERENT;
	if (result.verdict == REPLAY_DIVERGED && request != &shrinker->control)
		shrinker->result.divergence = result.round.message;
	replay_end(&replay, &result);
	return verdict;
}

static bool replay_once(struct shrinker *shrinker, struct tapeset *set)
{
	return replay_as(shrinker, &shrinker->request->replay, set) == REPLAY_REPRODUCED;
}

static bool passes_control(struct shrinker *shrinker, struct tapeset *set)
{
	return !shrinker->control.output ||
	       replay_as(shrinker, &shrinker->control, set) == REPLAY_CLEAN;
}

/* Twice, or the search would drift to tapes that fail only by luck. */
static bool reproduces(struct shrinker *shrinker, struct tapeset *set)
{
	unsigned rounds = 0, successes = 0;

	for (unsigned left = shrinker->result.tries; left && successes < 2 && may_go_on(shrinker);
	     rounds++) {
		bool shows = replay_once(shrinker, set);

		successes += shows;
		left = shows ? shrinker->result.tries + 1 : left - 1;
	}
	if (successes < 2)
		return false;
	shrinker->rounds += rounds;
	shrinker->reproductions += successes;
	return true;
}

static void calibrate(struct shrinker *shrinker)
{
	while (shrinker->rounds < CALIBRATION_ROUNDS && may_go_on(shrinker)) {
		shrinker->reproductions += replay_once(shrinker, &shrinker->best.set);
		shrinker->rounds++;
	}
	shrinker->result.tries =
		shrinker->reproductions == shrinker->rounds
			? 1
			: (unsigned)MIN(3 * shrinker->rounds / shrinker->reproductions, MOST_TRIES);
}

/* It takes the candidate either way. */
static bool adopt_if_it_fails(struct shrinker *shrinker, struct excerpt *candidate)
{
	if (!report_find_like(&candidate->report, shrinker->request->finding) ||
	    !reproduces(shrinker, &candidate->set) || !passes_control(shrinker, &candidate->set)) {
		excerpt_free(candidate);
		return false;
	}
	if (shrinker->result.found) {
		survey_free(&shrinker->survey);
		excerpt_free(&shrinker->best);
	}
	shrinker->result.found = true;
	shrinker->best = *candidate;
	shrinker->request->improved(shrinker->request->self, &shrinker->best);
	survey_around(&shrinker->survey, &shrinker->best.set, &shrinker->best.report,
		      report_find_like(&shrinker->best.report, shrinker->request->finding));
	calibrate(shrinker);
	return true;
}

/* It frees the choice. */
static bool try_choice(struct shrinker *shrinker, struct choice *choice, bool whole)
{
	struct excerpt candidate;

	if (may_go_on(shrinker))
		cut(shrinker, &candidate, choice, (struct cut_options){.whole = whole});
	else
		candidate = (struct excerpt){0};
	choice_free(choice);
	return adopt_if_it_fails(shrinker, &candidate);
}

/* Most failures need little besides what the finding mentions, so the search starts from there. */
static void grow_until_it_fails(struct shrinker *shrinker, const struct survey *survey)
{
	uint64_t tried[2] = {0};
	struct choice choice;

	for (size_t count = 0; !shrinker->result.found && count / GROWTH <= survey->exchanges.count;
	     count = MAX(count, 1) * GROWTH) {
		for (enum process_scope scope = SCOPE_INVOLVED;
		     scope <= SCOPE_RUN && !shrinker->result.found; scope++) {
			choice_around(&choice, survey, scope, count);

			uint64_t size =
				hash_pair(choice.exchanges.count, choice_process_count(&choice));
			bool is_new = size != tried[SCOPE_INVOLVED] && size != tried[SCOPE_RUN];

			tried[scope] = size;
			if (is_new)
				try_choice(shrinker, &choice, false);
			else
				choice_free(&choice);
		}
	}
	if (!shrinker->result.found && survey->report->tally.operations <= MAX_SURVEYED) {
		choice_around(&choice, survey, SCOPE_RUN, 0);
		try_choice(shrinker, &choice, true);
	}
}

static void choose_all(const struct shrinker *shrinker, struct choice *choice)
{
	choice_around(choice, &shrinker->survey, SCOPE_RUN, shrinker->survey.exchanges.count);
}

static void drop_processes(struct shrinker *shrinker)
{
	for (size_t width = shrinker->best.set.tapes.count / 2; width; width /= 2) {
		for (size_t first = 0;
		     first < shrinker->best.set.tapes.count && may_go_on(shrinker);) {
			size_t count = shrinker->best.set.tapes.count;
			struct choice choice;

			choose_all(shrinker, &choice);
			for (size_t i = first; i < MIN(first + width, count); i++)
				choice_drop_process(&choice, i);
			if (!choice_process_count(&choice))
				choice_free(&choice);
			else if (try_choice(shrinker, &choice, false))
				continue;
			first += width;
		}
	}
}

/* From the end, so that what is taken out does not move what is still to be tried. */
static void drop_exchanges(struct shrinker *shrinker)
{
	for (size_t width = shrinker->survey.exchanges.count; width > 1;) {
		width = (width + 1) / 2;
		if (shrinker->survey.exchanges.count / width > MOST_PIECES)
			return;
		for (size_t end = shrinker->survey.exchanges.count; end && may_go_on(shrinker);
		     end = MIN(end - MIN(end, width), shrinker->survey.exchanges.count)) {
			struct choice choice;

			choose_all(shrinker, &choice);
			for (size_t i = end - MIN(end, width); i < end; i++)
				choice_drop(&choice, shrinker->survey.exchanges.items[i]);
			try_choice(shrinker, &choice, false);
		}
	}
}

/* Shorter transfers were never recorded, so the tapes of their replay become the candidate. */
static bool adopt_replay(struct shrinker *shrinker, const struct tapeset *recording)
{
	char *folder = (char *)shrinker->request->replay.output;
	struct excerpt candidate = {0};
	struct tapeset set;
	struct report report;
	struct phrase error;

	if (!tapeset_open(&set, &folder, 1, &error))
		return false;
	check_run(&(struct check_request){.set = &set}, &report);

	struct finding *finding = report_find_like(&report, shrinker->request->finding);

	if (finding) {
		struct survey survey;
		struct choice choice;

		survey_around(&survey, &set, &report, finding);
		choice_around(&choice, &survey, SCOPE_RUN, survey.exchanges.count);
		cut(shrinker, &candidate, &choice, (struct cut_options){.recording = recording});
		choice_free(&choice);
		survey_free(&survey);
	}
	report_free(&report);
	tapeset_close(&set);
	return adopt_if_it_fails(shrinker, &candidate);
}

static bool try_largest(struct shrinker *shrinker, uint64_t largest, bool adopts)
{
	struct excerpt shorter;
	struct choice choice;

	choose_all(shrinker, &choice);
	cut(shrinker, &shorter, &choice, (struct cut_options){.largest = largest});
	choice_free(&choice);

	bool fails = reproduces(shrinker, &shorter.set) &&
		     (!adopts || adopt_replay(shrinker, &shorter.set));

	excerpt_free(&shorter);
	return fails;
}

/* A binary search over the powers of two. */
static void shorten_transfers(struct shrinker *shrinker)
{
	uint64_t longest = 0;

	vector_each(exchange, &shrinker->survey.exchanges)
		if (exchange_action(*exchange) != ACTION_RECEIVE)
			longest = MAX(longest, (*exchange)->len);
	if (longest <= SMALLEST_TRANSFER)
		return;

	int whole = 64 - __builtin_clzll(longest - 1), high = whole;

	for (int low = __builtin_ctz(SMALLEST_TRANSFER); low < high && may_go_on(shrinker);) {
		int middle = (low + high) / 2;

		if (try_largest(shrinker, UINT64_C(1) << middle, false))
			high = middle;
		else
			low = middle + 1;
	}
	while (high < whole && may_go_on(shrinker) &&
	       !try_largest(shrinker, UINT64_C(1) << high, true))
		high++;
}

static bool try_control(struct shrinker *shrinker, struct tapeset *set, const char *provider)
{
	struct replay_request *control = &shrinker->control;

	*control = shrinker->request->replay;
	control->options.faults = (struct phrase){{0}};
	snprintf(control->options.provider, sizeof(control->options.provider), "%s", provider);
	if (may_go_on(shrinker) && passes_control(shrinker, set))
		return true;
	control->output = NULL;
	return false;
}

/* A cut can make a provider's failure into one that any provider has, such as a lone wait. */
static void find_control(struct shrinker *shrinker, const struct survey *survey)
{
	const struct round_options *options = &shrinker->request->replay.options;
	struct platform platform = platform_of(survey->set);
	const char *used = options->provider[0] ? options->provider : platform.provider.text;
	struct excerpt all;
	struct choice choice;

	choice_around(&choice, survey, SCOPE_RUN, survey->exchanges.count);
	cut(shrinker, &all, &choice, (struct cut_options){0});
	choice_free(&choice);
	if (options->faults.text[0] && try_control(shrinker, &all.set, options->provider))
		shrinker->result.control = phrase("without the fault");
	for (const char *const *other = platform.api ? platform.api->stand_ins : NULL;
	     other && *other && !shrinker->control.output; other++)
		if (strcmp(*other, used) != 0 && try_control(shrinker, &all.set, *other))
			shrinker->result.control = phrase("on %s", *other);
	excerpt_free(&all);
}

struct shrink_result shrink(const struct shrink_request *request)
{
	struct shrinker shrinker = {.request = request, .hurried = true};
	struct survey survey;

	survey_around(&survey, request->set, request->report, request->finding);
	if (may_convict_provider(request->finding))
		find_control(&shrinker, &survey);
	for (unsigned tries = 1; !shrinker.result.found && tries <= MOST_FIRST_TRIES; tries *= 2) {
		/* Some failures need the program's pauses. */
		shrinker.hurried = tries == 1;
		shrinker.result.tries = tries;
		grow_until_it_fails(&shrinker, &survey);
	}
	survey_free(&survey);
	if (shrinker.result.found) {
		drop_processes(&shrinker);
		drop_exchanges(&shrinker);
		drop_processes(&shrinker);
		shorten_transfers(&shrinker);
		survey_free(&shrinker.survey);
		excerpt_free(&shrinker.best);
	}
	shrinker.result.finished = may_go_on(&shrinker);
	symbols_free(&shrinker.symbols);
	progress_end();
	return shrinker.result;
}
