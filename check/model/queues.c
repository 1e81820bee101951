#include "check/model/queues.h"

#include <sys/param.h>

int64_t queue_waited(const struct queue *queue, int64_t since)
{
	struct period earlier = {MAX(since, queue->long_wait.start), queue->long_wait.end};
	struct period last = {MAX(since, queue->last_progress), NEVER};

	return MAX(polled_within(&queue->polls, earlier), polled_within(&queue->polls, last));
}

const struct operation *receive_in_line_for(const struct operation *send)
{
	const struct receive_queue *queue = receive_queue_of(send->target);
	const struct operation *receive =
		list_first(&queue->receives, const struct operation, waiting);

	list_each(earlier, &queue->sends, const struct operation, waiting) {
		if (earlier == send || !receive)
			break;
		if (earlier->endpoint == send->endpoint && !earlier->failed && !earlier->cancelled)
			receive = list_item(receive->waiting.next, const struct operation, waiting);
	}
	return receive;
}

bool queue_only_driven(const struct queue *queue, int64_t since)
{
	return queue->driven_until >= since + WAITING &&
	       MAX(queue->seen_empty, queue->last_progress) < since + WAITING / 2;
}

int64_t endpoint_polled(const struct object *endpoint, const struct poll_history *also,
			struct period period)
{
	int64_t longest = 0;

	for (unsigned i = 0; i < endpoint->endpoint->watcher_count; i++) {
		const struct poll_history *own = &endpoint->endpoint->watchers[i]->queue->polls;

		longest = MAX(longest, also ? polled_together(own, also, period)
					    : polled_within(own, period));
	}
	return longest;
}
