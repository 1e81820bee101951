#include "check/rules/slowness.h"

#include <inttypes.h>
#include <sys/param.h>

static int percent(int64_t part, const struct activity *activity)
{
	return (int)(100 * (double)MIN(part, activity->length) / (double)MAX(activity->length, 1) +
		     0.5);
}

static enum culprit culprit_in(const struct activity *activity, int *weight)
{
	if ((*weight = percent(activity->recording, activity)) >= 40)
		return CULPRIT_RECORDER;
	if ((*weight = percent(activity->kept_waiting, activity)) >= 40)
		return CULPRIT_SCHEDULER;
	/* One that naps between polls may only be waiting, so it takes a true absence. */
	*weight =
		100 + percent(MAX(activity->away, activity->asleep - activity->blocked), activity);
	return percent(activity->away, activity) >= 50 ? CULPRIT_PROGRAM : CULPRIT_NONE;
}

void slowness_examine(struct slowness *slowness)
{
	int heaviest = 0, weight;

	for (unsigned side = 0; side < countof(slowness->parties); side++) {
		for (unsigned i = 0; slowness->parties[side] && i < slowness->period_count; i++)
			activity_add(&slowness->activities[side], slowness->parties[side],
				     slowness->periods[i]);

		enum culprit culprit = culprit_in(&slowness->activities[side], &weight);

		if (slowness->parties[side] && slowness->matters[side] && culprit &&
		    weight > heaviest) {
			heaviest = weight;
			slowness->culprit = culprit;
			slowness->guilty = side;
		}
	}
}

enum blame slowness_blame(const struct slowness *slowness)
{
	return slowness->culprit == CULPRIT_PROGRAM	? BLAME_APPLICATION
	       : slowness->culprit == CULPRIT_SCHEDULER ? BLAME_SYSTEM
							: BLAME_UNKNOWN;
}

static const char *say_doing(const struct activity *activity, int *share)
{
	switch (culprit_in(activity, share)) {
	case CULPRIT_RECORDER:
		return "in the recorder's checksums and writes";
	case CULPRIT_SCHEDULER:
		return "off its CPU though ready to run";
	case CULPRIT_PROGRAM:
		*share = percent(activity->away, activity);
		return activity->asleep > activity->away / 2 ? "away, asleep or in a system call"
							     : "away computing";
	default:
		break;
	}
	if ((*share = percent(activity->blocked, activity)) >= 50)
		return "blocked, waiting for a completion";
	*share = 100 - percent(activity->away, activity);
	return activity->asleep > activity->length / 2 ? "polling in vain between naps"
						       : "polling in vain";
}

struct phrase slowness_cause(struct inquiry *inquiry, const struct slowness *slowness)
{
	int share;

	if (!slowness->culprit)
		return phrase("no process was away");
	return phrase("%s was %s", say_process(inquiry, slowness->parties[slowness->guilty]).text,
		      say_doing(&slowness->activities[slowness->guilty], &share));
}

static struct phrase say_last_call(const struct inquiry *inquiry, const struct origin *call)
{
	const struct user_place *place = place_of_origin(inquiry, call);

	return *place->entry && *place->caller
		       ? phrase("%s", place->site)
		       : phrase("%s in %s", call_table[call->call].name, place->site);
}

static void tell_party(struct inquiry *inquiry, struct finding *finding,
		       const struct slowness *slowness, unsigned side)
{
	const struct activity *activity = &slowness->activities[side];
	int share, weight;
	const char *doing = say_doing(activity, &share);
	struct phrase line =
		phrase("%s was %s for %d%% of that time",
		       say_process(inquiry, slowness->parties[side]).text, doing, share);

	if (!slowness->matters[side])
		phrase_add(&line, ", and its calls were not needed");
	else if (culprit_in(activity, &weight) == CULPRIT_PROGRAM && activity->last_call.site)
		phrase_add(&line, ", after %s", say_last_call(inquiry, &activity->last_call).text);
	finding_add(finding, "%s", line.text);
}

struct node_figures {
	uint64_t runnable, busy;
	struct phrase counters;
	bool sampled;
};

static void add_samples(struct node_figures *figures, const struct tape *tape, struct period period)
{
	struct map totals = {0};

	for (int telling = 0; telling <= 1; telling++) {
		vector_each(record, &tape->samples) {
			const struct sample_record *sample = as_sample(*record);
			struct bytes name = record_bytes(sample, sample->counter);

			if (tape_time_of_sample(tape, sample->until) < period.start ||
			    tape_time_of_sample(tape, sample->from) > period.end)
				continue;

			uint64_t *total = map_obtain(&totals, hash_bytes(name.data, name.size),
						     sizeof(*total));

			figures->sampled = true;
			figures->runnable = MAX(figures->runnable, name.size ? 0 : sample->value);
			figures->busy = MAX(figures->busy, sample->busy);
			if (telling && *total && name.size)
				phrase_add(&figures->counters, ", %.*s +%" PRIu64, (int)name.size,
					   (const char *)name.data, *total);
			*total = telling ? 0 : *total + sample->value;
		}
	}
	map_free(&totals, free);
}

static void tell_node(struct finding *finding, const struct model *model,
		      const struct process *process, struct period period)
{
	struct node_figures figures = {0};
	uint64_t recorded = 0;

	for (const struct process *other = model->processes;
	     other < model->processes + model_size(model); other++) {
		if (other->host == process->host) {
			add_samples(&figures, other->tape, period);
			recorded += other->end >= period.start &&
				    tape_time(other->tape, other->tape->process->head.time) <=
					    period.end;
		}
	}
	if (figures.sampled)
		finding_add(finding,
			    "%s then had up to %s on %" PRIu64 " CPUs, %" PRIu64
			    "%% busy, with %s; %s%s",
			    process->tape->host,
			    phrase_count(figures.runnable, "runnable task", "runnable tasks").text,
			    process->tape->process->cpus_online, figures.busy,
			    phrase_count(recorded, "recorded process", "recorded processes").text,
			    figures.counters.text[0] ? "its ports counted"
						     : "its ports counted no retries",
			    figures.counters.text + (figures.counters.text[0] != 0));
}

void slowness_tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		   const struct slowness *slowness)
{
	static const char *const advice[] = {
		[CULPRIT_NONE] = "The time went in the provider or the network. Replay with --pace "
				 "fast to see what they do alone.",
		[CULPRIT_PROGRAM] = "Look at what the program does there. A replay with --pace "
				    "fast leaves the pause out.",
		[CULPRIT_SCHEDULER] =
			"Give each process a CPU of its own, and look for other load on that node.",
		[CULPRIT_RECORDER] = "Record with --payload none to measure bandwidth."};
	const struct process *const *parties = slowness->parties;
	int64_t recording = 0;

	finding->advice = phrase("%s", advice[slowness->culprit]);
	for (unsigned side = 0; side < countof(slowness->parties); side++) {
		if (parties[side])
			tell_party(inquiry, finding, slowness, side);
		recording = MAX(recording, percent(slowness->activities[side].recording,
						   &slowness->activities[side]));
	}
	for (unsigned side = 0; side < countof(slowness->parties); side++)
		if (parties[side] && (!side || !parties[0] || parties[0]->host != parties[1]->host))
			tell_node(finding, model, parties[side], slowness->periods[0]);
	if (recording >= 20 && slowness->culprit != CULPRIT_RECORDER) {
		finding_add(finding, "the recorder's own checksums took %" PRId64 "%% of that time",
			    recording);
		phrase_add(&finding->advice, " %s", advice[CULPRIT_RECORDER]);
	}
}
