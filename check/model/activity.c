#include "check/model/activity.h"

#include <sys/param.h>

void activity_add(struct activity *activity, const struct process *process, struct period period)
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
