/* What a process did with its time. */
#include "check/model/local/local.h"

#include <sys/param.h>

/* With each this many episodes in a run, one must be four times as long to be kept. */
enum { EPISODES_PER_STEP = 256 * 1024, MAX_DOUBLINGS = 20 };

static void keep(const struct reading *reading, struct episode episode, int64_t weight,
		 int64_t least)
{
	size_t steps =
		reading->process->episodes.count * model_size(reading->model) / EPISODES_PER_STEP;

	if (weight >= least << MIN(2 * steps, MAX_DOUBLINGS))
		vector_push(&reading->process->episodes, episode);
}

static float share(uint64_t part, uint64_t whole)
{
	return (float)MIN(part, whole) / (float)MAX(whole, 1);
}

static void follow_usage(const struct reading *reading, const struct usage_record *usage)
{
	int64_t window = (int64_t)MIN(usage->window, UINT32_MAX) * MICROSECOND;
	struct episode episode = {EPISODE_USAGE,
				  {usage->head.time - window, usage->head.time},
				  .usage = {share(usage->kept_waiting, usage->window), 0,
					    share(usage->summing, usage->window)}};

	episode.usage.asleep =
		MAX(1 - share(usage->ran, usage->window) - episode.usage.kept_waiting, 0);
	keep(reading, episode, window, MILLISECOND);
}

static bool is_stamped_on_return(const struct record *record)
{
	enum action action = call_table[record->call].action;

	return (action == ACTION_POLL && !call_has(record->call, TRAIT_BLOCKS)) ||
	       action == ACTION_COMPLETION || action == ACTION_EVENT;
}

int64_t activity_earliest_start(const struct reading *reading)
{
	const struct process *process = reading->process;
	int64_t time = reading->record->time;

	return is_stamped_on_return(reading->record)
		       ? MIN(time, MAX(process->busy_until, process->local->last_absence))
		       : time;
}

/* A poll is stamped when it returns, so it does not show that the process was in no call before. */
static void note_absence(const struct reading *reading, enum action action)
{
	const struct record *record = reading->record;
	const struct process *process = reading->process;
	struct local *local = process->local;

	if (record->call == CALL_ABSENCE)
		local->last_absence = record->time;
	if ((action <= ACTION_REMARK || action == ACTION_LOOK) && record->call != CALL_ABSENCE)
		return;
	if (local->surely_outside && !is_stamped_on_return(record) &&
	    record->time - process->busy_until > MICROSECOND)
		reading_log(reading,
			    (struct line){.kind = LINE_ABSENT, .since = process->busy_until});
	/* A transmit is stamped when it begins, and fast polls only now and then. */
	local->surely_outside =
		record->call != CALL_ABSENCE && !record_unfinished(record) &&
		(!call_posts(record->call) || action == ACTION_RECEIVE) &&
		(!record->repeats ||
		 record->span / (int64_t)(record->repeats % INT32_MAX + 1) > 10 * MICROSECOND);
}

/* A waiting thread may take turns at several sites, as at a CQ and a counter. */
static void follow_site(const struct reading *reading, struct period during)
{
	struct thread_state *thread = reading->thread;

	if (during.start - thread->busy_until >= WAITING ||
	    (call_posts(reading->record->call) && !reading->record->result))
		thread->at_site_since = during.start;
	if (during.start - thread->busy_until >= WAITING ||
	    thread->polling_since < reading->process->last_progress) {
		thread->polling_since = during.start;
		thread->polls = 0;
	}
	if (call_table[reading->record->call].action == ACTION_POLL)
		thread->polls += reading->record->repeats + 1;
	thread->busy_until = MAX(thread->busy_until, during.end);
	if (reading->record->site)
		thread->last_site = reading_origin(reading);
}

void activity_follow(const struct reading *reading)
{
	const struct record *record = reading->record;
	struct process *process = reading->process;
	enum action action = call_table[record->call].action;
	struct period during = {record->time,
				MIN(record->time + record->span, process->told_to_stop)};

	if (record->time >= process->told_to_stop)
		return;
	if (process->local->needs_polling && !process->local->has_helper)
		note_absence(reading, action);
	if (record->call == CALL_USAGE)
		follow_usage(reading, as_usage(record));
	if (record->call == CALL_PAUSE)
		keep(reading, (struct episode){EPISODE_USAGE, during, .usage.recording = 1},
		     record->span, MILLISECOND / 2);
	/* The recorder was waiting, inside the program's call. */
	if (record->call == CALL_READBACK)
		process->busy_until = MAX(process->busy_until, during.end);
	if (action <= ACTION_REMARK || action == ACTION_INSPECTION || stands_by(reading))
		return;
	if (during.start - process->busy_until >= MILLISECOND && process->last_call.process)
		keep(reading,
		     (struct episode){EPISODE_AWAY,
				      {process->busy_until, during.start},
				      .after = {process->last_call.call, process->last_call.site}},
		     during.start - process->busy_until, MILLISECOND);
	if (call_has(record->call, TRAIT_BLOCKS))
		keep(reading,
		     (struct episode){EPISODE_BLOCKED, during, .is_one_call = !record->repeats},
		     record->span, MILLISECOND);
	process->busy_until = MAX(process->busy_until, during.end);
	follow_site(reading, during);
	if (record->site || !process->last_call.process ||
	    (record->call != process->last_call.call && !call_has(record->call, TRAIT_NOT_A_CALL)))
		process->last_call = reading_origin(reading);
	if (!call_has(record->call, TRAIT_NOT_A_CALL))
		process->last_result =
			record_in_vain(record) || record_unfinished(record) ? 0 : record->result;
}
