/*
 * Completion events and asynchronous events. A tape says how many of an object's were acknowledged
 * only when that is destroyed, so a replay keeps them until then, and owes as many as the program.
 */
#include "replay/verbs/backend.h"

#include <sys/param.h>

/* A tape that claims more says no more by that. */
enum { MOST_SURPLUS = 1024 };

bool notices_take(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *owner;

	if (ibv_get_cq_event(channel, &cq, &owner))
		return false;
	((struct object *)owner)->notices++;
	return true;
}

static struct object *subject_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return event->element.cq->cq_context;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return event->element.srq->srq_context;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return event->element.qp->qp_context;
	default:
		return NULL;
	}
}

void notices_poll_device(struct object *device)
{
	struct ibv_async_event event;

	if (ibv_get_async_event(device->device->context, &event))
		return;
	device->errors.seen++;

	struct object *subject = subject_of(&event);

	if (subject) {
		subject->async_event = event;
		subject->async_events++;
	} else {
		ibv_ack_async_event(&event);
	}
}

static uint64_t to_acknowledge(uint64_t taken, uint64_t recorded, uint64_t acked)
{
	return acked > recorded ? taken + MIN(acked - recorded, MOST_SURPLUS)
				: taken - MIN(taken, recorded - acked);
}

void notices_acknowledge(struct object *object, const struct control_record *closing)
{
	/* A call that returned was owed nothing by then. */
	struct control_record owed =
		record_unfinished(&closing->head) ? *closing : (struct control_record){0};
	uint64_t count = to_acknowledge(object->async_events, owed.async_events, owed.async_acked);

	while (object->async_events && count--)
		ibv_ack_async_event(&object->async_event);
	object->async_events = 0;
	if (object->kind != OBJECT_CQ || !object->cq->channel)
		return;
	/* Its completions may have come a little later than the program's. */
	while (object->notices < owed.events && notices_take(object->cq->channel))
		;
	ibv_ack_cq_events(object->cq,
			  (unsigned)to_acknowledge(object->notices, owed.events, owed.acked));
	object->notices = 0;
}
