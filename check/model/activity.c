#include "check/model/activity.h"

#include <sys/param.h>

/* With each this many spells, one must be twice as long to be kept. */
enum { SPELLS_PER_DOUBLING = 256 * 1024, MAX_DOUBLINGS = 20 };

static void keep(struct model *model, struct episode episode, int64_t weight, int64_t least)
{
	if (weight < least << MIN(model->episode_count / SPELLS_PER_DOUBLING * 2, MAX_DOUBLINGS))
		return;
	model->episode_count++;
	vector_push(&model->process->episodes, episode);
}

static float share(uint64_t part, uint64_t whole)
{
	return (float)MIN(part, whole) / (float)MAX(whole, 1);
}

static void follow_usage(struct model *model, const struct usage_record *usage)
{
	int64_t window = (int64_t)MIN(usage->window, UINT32_MAX) * MICROSECOND;
	struct episode episode = {EPISODE_USAGE,
				  {model->now - window, model->now},
				  .usage = {share(usage->kept_waiting, usage->window), 0,
					    share(usage->summing, usage->window)}};

	episode.usage.asleep =
		MAX(1 - share(usage->ran, usage->window) - episode.usage.kept_waiting, 0);
	keep(model, episode, window, MILLISECOND);
}

void activity_follow(struct model *model, const struct record *record)
{
	struct process *process = model->process;
	enum action action = call_table[record->call].action;
	struct spell during = {record->time, record->time + record->span};

	if (record->call == CALL_USAGE)
		follow_usage(model, as_usage(record));
	if (record->call == CALL_PAUSE)
		keep(model, (struct episode){EPISODE_USAGE, during, .usage.recording = 1},
		     record->span, MILLISECOND / 2);
	if (action == ACTION_FACT || action == ACTION_REMARK || action == ACTION_DETAIL ||
	    record->call == CALL_IBV_GET_ASYNC_EVENT)
		return;
	if (during.start - process->busy_until >= MILLISECOND && process->last_call.process)
		keep(model,
		     (struct episode){EPISODE_AWAY,
				      {process->busy_until, during.start},
				      .after = {process->last_call.call, process->last_call.site}},
		     during.start - process->busy_until, MILLISECOND);
	if (call_has(record->call, TRAIT_BLOCKS))
		keep(model, (struct episode){.kind = EPISODE_BLOCKED, during}, record->span,
		     MILLISECOND);
	process->busy_until = MAX(process->busy_until, during.end);
	if (record->site || !process->last_call.process)
		process->last_call = model_origin(model, record);
}

void activity_add(struct activity *activity, const struct process *process, struct spell period)
{
	int64_t longest = 0;

	activity->length += period.end - period.start;
	vector_each(episode, &process->episodes) {
		int64_t common = MIN(episode->during.end, period.end) -
				 MAX(episode->during.start, period.start);

		if (common <= 0)
			continue;
		activity->away += episode->kind == EPISODE_AWAY ? common : 0;
		activity->blocked += episode->kind == EPISODE_BLOCKED ? common : 0;
		if (episode->kind == EPISODE_AWAY && common > longest) {
			longest = common;
			activity->last_call =
				(struct origin){(struct process *)process, episode->after.call,
						episode->after.site, episode->during.start};
		}
		if (episode->kind == EPISODE_USAGE) {
			activity->kept_waiting +=
				(int64_t)((double)common * episode->usage.kept_waiting);
			activity->asleep += (int64_t)((double)common * episode->usage.asleep);
			activity->recording += (int64_t)((double)common * episode->usage.recording);
		}
	}
}
