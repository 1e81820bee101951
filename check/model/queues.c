#include "check/model/queues.h"

#include <sys/param.h>

int64_t queue_waited(const struct queue *queue, int64_t since)
{
	struct spell earlier = {MAX(since, queue->long_wait.start), queue->long_wait.end};
	struct spell last = {MAX(since, queue->last_progress), NEVER};

	return MAX(attention_within(&queue->attention, earlier),
		   attention_within(&queue->attention, last));
}

int64_t endpoint_attended(const struct object *endpoint, const struct attention *also,
			  struct spell period)
{
	int64_t longest = 0;

	for (unsigned i = 0; i < endpoint->endpoint->watcher_count; i++) {
		const struct attention *own = &endpoint->endpoint->watchers[i]->queue->attention;

		longest = MAX(longest, also ? attention_shared(own, also, period)
					    : attention_within(own, period));
	}
	return longest;
}
