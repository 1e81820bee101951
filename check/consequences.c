#include "check/consequences.h"

/* What a corrupted provider can do to its peers as well as to its own process. */
#define BAD_TRAFFIC \
	(KIND(DATA_MISMATCH) | KIND(COMPLETION_MISMATCH) | KIND(DUPLICATE_COMPLETION) | \
	 KIND(ERROR_COMPLETION) | KIND(LOST_MESSAGE) | KIND(STALL))

static const struct corruption {
	enum finding_kind kind;
	uint64_t in_process, in_run; /* the kinds of error that it can cause there */
} corruptions[] = {
	{FINDING_THREAD_VIOLATION, KIND(CRASH), BAD_TRAFFIC},
	{FINDING_CONTEXT_REUSE, KIND(CRASH) | KIND(DUPLICATE_COMPLETION), 0},
};

static bool is_earlier(const struct finding *finding, const struct finding *other)
{
	if (!other || finding->time != other->time)
		return !other || finding->time < other->time;
	return finding->cause != other->cause ? finding->cause < other->cause
					      : finding->serial < other->serial;
}

static void keep_earliest(struct map *map, uint64_t key, struct finding *finding)
{
	if (is_earlier(finding, map_get(map, key)))
		map_put(map, key, finding);
}

/* The time of a wait is that of its start, and what kept it from ending may have come later. */
static bool can_follow(const struct finding *effect, const struct finding *cause)
{
	return effect->severity == SEVERITY_ERROR && effect->blame != BLAME_APPLICATION &&
	       effect->blame != BLAME_SYSTEM && (effect->waited || effect->time >= cause->time);
}

static void excuse(struct finding *effect, const struct finding *cause)
{
	effect->blame = BLAME_UNKNOWN;
	effect->advice = phrase("The %s can cause this. Mend that first, and record again.",
				finding_kind_name(cause->kind));
}

static void promote(struct finding *cause, const struct finding *effect)
{
	cause->severity = SEVERITY_ERROR;
	cause->leads = true;
	finding_add(cause, "the %s followed: %s", finding_kind_name(effect->kind),
		    effect->summary.text);
}

static void settle(struct report *report, const struct corruption *corruption)
{
	struct map by_process = {0}, by_run = {0}, first_effects = {0}, causes = {0};

	map_each(slot, &report->sightings) {
		const struct sighting *seen = slot->value;

		if (seen->finding->kind == corruption->kind && !seen->finding->is_guess) {
			keep_earliest(&by_process, seen->process, seen->finding);
			keep_earliest(&by_run, report->runs.items[seen->process], seen->finding);
		}
	}
	map_each(slot, &report->sightings) {
		const struct sighting *seen = slot->value;
		uint64_t kind = UINT64_C(1) << seen->finding->kind;
		struct finding *cause =
			corruption->in_process & kind ? map_get(&by_process, seen->process)
			: corruption->in_run & kind
				? map_get(&by_run, report->runs.items[seen->process])
				: NULL;

		if (cause && can_follow(seen->finding, cause)) {
			keep_earliest(&first_effects, cause->serial, seen->finding);
			keep_earliest(&causes, seen->finding->serial, cause);
		}
	}
	vector_each(finding, &report->findings) {
		const struct finding *effect = map_get(&first_effects, (*finding)->serial),
				     *cause = map_get(&causes, (*finding)->serial);

		if (effect)
			promote(*finding, effect);
		if (cause)
			excuse(*finding, cause);
	}
	map_free(&by_process, NULL);
	map_free(&by_run, NULL);
	map_free(&first_effects, NULL);
	map_free(&causes, NULL);
}

/* What is left when a program takes a wrong turn over its data: some wait for others. */
static bool is_mere_wait(const struct finding *finding)
{
	static const bool waits[CAUSE_COUNT] = {
		[CAUSE_DEADLOCK] = true,      [CAUSE_NO_PROGRESS] = true,
		[CAUSE_NO_RECEIVE] = true,    [CAUSE_NO_MESSAGE] = true,
		[CAUSE_PEER_GONE] = true,     [CAUSE_SENDER_LEFT] = true,
		[CAUSE_RUNTIME_WAITS] = true, [CAUSE_IDLE] = true,
	};

	return waits[finding->cause] && finding->blame == BLAME_UNKNOWN;
}

static bool tells_a_cause(const struct finding *finding)
{
	return finding->severity == SEVERITY_ERROR && finding->kind != FINDING_CRASH &&
	       !is_mere_wait(finding);
}

bool *runs_needing_guesses(const struct report *report, const struct model *model)
{
	bool *needs = allocate(model_size(model), sizeof(bool));

	for (size_t i = 0; i < model_size(model); i++)
		needs[model->processes[i].run] |= tape_ended_badly(model->processes[i].tape);
	map_each(slot, &report->sightings) {
		const struct sighting *seen = slot->value;

		needs[model->processes[seen->process].run] &= !tells_a_cause(seen->finding);
	}
	return needs;
}

static void drop_guesses(struct report *report, const struct model *model)
{
	bool *needs = runs_needing_guesses(report, model);
	struct map needed = {0};

	map_each(slot, &report->sightings) {
		const struct sighting *seen = slot->value;

		if (needs[model->processes[seen->process].run])
			map_put(&needed, seen->finding->serial, seen->finding);
	}
	for (size_t i = report->findings.count; i--;)
		if (report->findings.items[i]->is_guess &&
		    !map_get(&needed, report->findings.items[i]->serial))
			report_remove(report, i);
	map_free(&needed, NULL);
	free(needs);
}

/* A write that was missing when its target ended is what a flag that overtook it leaves behind. */
static struct finding *hazard_behind(const struct report *report, const struct finding *harm)
{
	const struct role_call *write = &harm->calls[AS_TRANSMIT];

	if (!harm->is_guess || harm->cause != CAUSE_WRITE_OVERTAKEN)
		return NULL;
	vector_each(hazard, &report->findings)
		if ((*hazard)->cause == CAUSE_FLAG_UNORDERED &&
		    (*hazard)->calls[AS_TRANSMIT].process == write->process &&
		    (*hazard)->calls[AS_TRANSMIT].site == write->site)
			return *hazard;
	return NULL;
}

static void fold_harm_into_hazards(struct report *report)
{
	for (size_t i = report->findings.count; i--;) {
		const struct finding *harm = report->findings.items[i];
		struct finding *hazard = hazard_behind(report, harm);

		if (!hazard)
			continue;
		finding_add(hazard, "it fits that %s", harm->summary.text);
		hazard->weight = INT64_MAX;
		report_remove(report, i);
	}
}

void consequences_settle(struct report *report, const struct model *model)
{
	for (size_t i = 0; i < countof(corruptions); i++)
		settle(report, &corruptions[i]);
	drop_guesses(report, model);
	fold_harm_into_hazards(report);
}
