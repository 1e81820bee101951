/* A run ended badly, and no error explains it. This says what the tapes do show. */
#include "check/rules/whereabouts.h"

#include <signal.h>

enum { TOLD_PROCESSES = 4 };

static bool *find_explained_runs(const struct report *report, const struct model *model)
{
	bool *explained = allocate(model_size(model), sizeof(bool));

	map_each(slot, &report->sightings) {
		const struct sighting *sighting = slot->value;

		explained[model->processes[sighting->process].run] |=
			sighting->finding->severity == SEVERITY_ERROR || sighting->finding->leads;
	}
	vector_each(finding, &report->findings)
		vector_each(mention, &(*finding)->mentions)
			explained[model->processes[mention->process].run] |=
				(*finding)->severity == SEVERITY_ERROR;
	return explained;
}

static uint64_t key_of_last_act(struct inquiry *inquiry, const struct process *process)
{
	struct phrase ending = say_ending(process);

	return hash_pair(hash_bytes(ending.text, strlen(ending.text)),
			 process->last_call.process ? key_of_origin(inquiry, &process->last_call)
						    : 0);
}

/* Processes that ended alike get one line, and the first to fail leads. */
static void tell_processes(struct inquiry *inquiry, const struct model *model,
			   struct finding *finding, const struct process *first)
{
	struct {
		const struct process *process;
		uint64_t key;
		struct roll alike;
	} told[TOLD_PROCESSES] = {{first, .key = key_of_last_act(inquiry, first)}};
	struct roll rest = {0};
	size_t count = 1;

	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		if (process == first || process->run != first->run)
			continue;

		uint64_t key = key_of_last_act(inquiry, process);
		size_t at = 0;

		while (at < count && told[at].key != key)
			at++;
		if (at < count) {
			roll_add(&told[at].alike, inquiry, process);
		} else if (count < TOLD_PROCESSES) {
			told[count].process = process;
			told[count++].key = key;
		} else {
			roll_add(&rest, inquiry, process);
		}
	}
	for (size_t i = 0; i < count; i++) {
		tell_last_act(inquiry, finding, told[i].process, state_of(model, told[i].process));
		if (told[i].alike.count)
			finding_add(finding, "likewise %s", say_roll(&told[i].alike).text);
	}
	if (rest.count)
		finding_add(finding, "fabtape stat and dump show %s", say_roll(&rest).text);
}

static struct phrase advice_for(const struct report *report, const struct process *first,
				const struct run_ending *run)
{
	if (tape_ended_badly(first->tape) &&
	    (report_has(report, FINDING_DATA_MISMATCH, SEVERITY_WARNING) ||
	     report_has(report, FINDING_ORDERING_HAZARD, SEVERITY_WARNING)))
		return phrase("If it saw wrong data, start from the first warning above.");
	if (!was_ended(first))
		return phrase("Read what it printed. If it saw wrong data, record again with "
			      "--recheck --readback. If another run works, compare the two with "
			      "fabtape diff.");
	if (run->end - first->end > 2 * SECOND &&
	    (!first->tape->status || first->tape->status == SIGKILL))
		return phrase("It went long before the others. See whether it ran out of memory or "
			      "of stack: the node's kernel log would say.");
	return phrase("Being ended is no fault. If it hung, it waited for something that is not on "
		      "the tapes%s. If it was only slow, give it longer.",
		      first->tape->backtraces.count ? "" : "; record --hang-after shows where");
}

/* Launchers end a job when a rank leaves it. */
static void tell_places(struct inquiry *inquiry, const struct model *model, struct finding *finding,
			const struct process *first)
{
	struct whereabouts *all = whereabouts_of_all(inquiry, model);
	struct gatherings gatherings = gatherings_of(model, all, first->run);
	struct phrase advice = advice_on_early_exit(inquiry, &gatherings);

	if (gatherings.has_runtime || gatherings.has_backtrace)
		finding_add(finding, "%s", say_gatherings(inquiry, &gatherings).text);
	if (advice.text[0]) {
		finding->summary = phrase("%s exited early with status 0, and then %s %s",
					  say_members(inquiry, gatherings.list.items).text,
					  say_process(inquiry, first).text, say_ending(first).text);
		finding->advice = advice;
	}
	gatherings_free(&gatherings);
	free(all);
}

static void report(struct inquiry *inquiry, const struct model *model, const struct run_ending *run)
{
	const struct process *first = run->first_failed;
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){was_ended(first) ? CAUSE_WAS_ENDED : CAUSE_EXITED_WITH_FAILURE,
				.time = first->end, .key = key_of_last_act(inquiry, first),
				.subjects = {subject_of_process(first)}});

	if (!finding)
		return;
	finding->summary = phrase("%s %s, and the tapes show no error that led to it",
				  say_process(inquiry, first).text, say_ending(first).text);
	finding->advice = advice_for(inquiry->report, first, run);
	if (was_ended(first))
		tell_places(inquiry, model, finding, first);
	tell_processes(inquiry, model, finding, first);
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;
	struct run_ending *runs = run_endings(model);
	bool *explained = find_explained_runs(inquiry->report, model);

	for (size_t run = 0; run < model_size(model); run++)
		if (runs[run].first_failed && !explained[run])
			report(inquiry, model, &runs[run]);
	free(explained);
	free(runs);
}

const struct rule bad_ending_rule = {.on = {.finished = on_finished}};
