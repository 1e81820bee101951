/* Waiting for the provider to accept a post. */
#include "check/rules/waits/search.h"

static bool find_refusal(struct search *search, const struct object *object, enum side side)
{
	const struct endpoint *endpoint = object->endpoint;
	const struct refusal *refusal = &endpoint->refusal[side];
	int64_t waited = refusal->last - refusal->first.time;

	/* A program may fill a receive queue until it is refused, and be content. */
	if (refusal->count < 3 || waited < WAITING ||
	    (side == SIDE_RECEIVE && !search->process->failed))
		return false;

	bool polled = endpoint_polled(endpoint->root, NULL,
				      (struct period){refusal->first.time, NEVER}) > 0 ||
		      endpoint->root != object ||
		      (!object->grant.manual_progress && !work_queue_of(object));

	search->wait = (struct wait){
		refusal->first,
		"the provider to accept ",
		phrase("%s", call_table[refusal->first.call].name),
		phrase("it was refused with %s %" PRIu64 " times%s", wording_for(object)->refusal,
		       refusal->count, polled ? "" : ", and no queue was polled between the tries"),
		.cause = polled ? CAUSE_POST_REFUSED : CAUSE_NO_PROGRESS,
		.waited = waited,
		.blame = polled ? BLAME_UNKNOWN : BLAME_APPLICATION,
		.count = 1,
		.explained = is_explained(search->inquiry, subject_of_work_queue(object))};
	return true;
}

bool find_refusals(struct search *search)
{
	endpoints_each(object, search->process)
		if (find_refusal(search, object, SIDE_TRANSMIT) ||
		    find_refusal(search, object, SIDE_RECEIVE))
			return true;
	return false;
}
