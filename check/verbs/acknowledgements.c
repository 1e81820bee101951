/* Waiting to destroy a CQ, a QP or an SRQ until as many events are acknowledged as were taken. */
#include "check/rules/waits/search.h"
#include "check/verbs/qp.h"

static struct phrase advise(uint64_t taken, uint64_t acked, const char *ack, const char *destroy)
{
	if (acked > taken)
		return phrase("Acknowledge each event only once: %s waits for the two counts to be "
			      "equal, and %s got %" PRIu64 " too many.",
			      destroy, ack, acked - taken);
	return phrase("Give the remaining %" PRIu64
		      " to %s before %s, which waits until every event is acknowledged.",
		      taken - acked, ack, destroy);
}

static bool find_in(struct search *search, const struct device *device)
{
	const struct control_record *call = &device->stuck_call;
	bool of_completions = call->events != call->acked;
	uint64_t taken = of_completions ? call->events : call->async_events;
	uint64_t acked = of_completions ? call->acked : call->async_acked;
	const char *ack = of_completions ? "ibv_ack_cq_events" : "ibv_ack_async_event";
	const char *destroy = call_table[device->stuck.call].name;
	int64_t waited = search->process->end - device->stuck.time;

	if (!device->stuck.process || taken == acked || waited < WAITING)
		return false;
	search->wait = (struct wait){
		.origin = device->stuck,
		.awaited = "the return of ",
		.what = phrase("%s", destroy),
		.reason = phrase("%s taken with %s, and %" PRIu64 " given to %s",
				 phrase_count(taken, "event", "events").text,
				 of_completions ? "ibv_get_cq_event" : "ibv_get_async_event", acked,
				 ack),
		.advice = advise(taken, acked, ack, destroy),
		.cause = CAUSE_EVENTS_UNACKNOWLEDGED,
		.waited = waited,
		.blame = BLAME_APPLICATION,
		.count = 1};
	return true;
}

bool find_unacknowledged(struct search *search)
{
	map_each(slot, &search->process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_DEVICE && search->process->failed &&
		    find_in(search, object->details))
			return true;
	}
	return false;
}
