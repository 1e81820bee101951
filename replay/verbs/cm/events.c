/* Events of librdmacm. Each is kept from when it comes until the program acknowledged its own. */
#include "format/names.h"
#include "replay/verbs/cm/manager.h"

#include <fcntl.h>

struct held_event {
	struct rdma_cm_event *event;
	const struct object *channel;
	/* Once a step has taken it: what its acknowledgement is known by on the tape. */
	uint64_t owner, recorded_type;
	struct link link;
};

static struct list early, taken;

static bool read_event(const struct object *channel, struct rdma_cm_event **event)
{
	return !rdma_get_cm_event(channel->real, event);
}

void manager_poll(struct object *queue)
{
	struct rdma_cm_event *event;

	if (queue->kind != OBJECT_EVENT_CHANNEL || !read_event(queue, &event))
		return;

	struct held_event *held = NEW(struct held_event);

	*held = (struct held_event){.event = event, .channel = queue};
	list_append(&early, &held->link);
}

bool manager_prepare_block(struct object *queue)
{
	return queue->kind == OBJECT_ID ||
	       !fcntl(((struct rdma_event_channel *)queue->real)->fd, F_SETFL, 0);
}

bool manager_block(struct object *queue)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	return queue->kind == OBJECT_ID ? !rdma_get_request(queue->real, &id)
					: read_event(queue, &event);
}

bool manager_has_unawaited(void)
{
	return early.count;
}

/* A request belongs to its listener. */
static const struct rdma_cm_id *id_charged(const struct rdma_cm_event *event)
{
	return event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->listen_id : event->id;
}

static struct held_event *find_early(const struct object *channel, const struct rdma_cm_id *owner)
{
	list_each(held, &early, struct held_event, link)
		if (held->channel == channel && (!owner || id_charged(held->event) == owner))
			return held;
	return NULL;
}

/* It may take the adapter's retries to come, as it did for the program. */
static struct held_event *await_event(struct worker_thread *thread, struct object *channel,
				      const struct rdma_cm_id *owner)
{
	if (!AWAIT(thread, REQUIRED, manager_poll(channel), find_early(channel, owner)))
		worker_stop(OUTCOME_GAVE_UP, phrase("the event of %.6f s never came",
						    (double)thread->step->time / SECOND));
	return find_early(channel, owner);
}

struct rdma_cm_id *events_peek(struct worker_thread *thread, struct object *channel)
{
	return await_event(thread, channel, NULL)->event->id;
}

int events_await_status(struct worker_thread *thread, const struct rdma_cm_id *id)
{
	int status = 0;

	map_each(slot, &worker.objects) {
		struct object *channel = slot->value;

		if (channel->real == id->channel) {
			status = await_event(thread, channel, id)->event->status;
			break;
		}
	}
	events_drop_early(id);
	return status;
}

static bool is_failure(uint64_t type)
{
	return type == CM_EVENT_ADDR_ERROR || type == CM_EVENT_ROUTE_ERROR ||
	       type == CM_EVENT_CONNECT_ERROR || type == CM_EVENT_UNREACHABLE ||
	       type == CM_EVENT_REJECTED || type == CM_EVENT_DEVICE_REMOVAL;
}

void events_take(struct worker_thread *thread, const struct cm_record *record)
{
	bool is_request = record->event == CM_EVENT_CONNECT_REQUEST;
	uint64_t owner = is_request ? record->listener : record->id;

	/* These come from the machine, or from calls that are not recorded. */
	if (!owner || record->event > CM_EVENT_DISCONNECTED)
		return;

	struct held_event *held =
		await_event(thread, object_find(thread, record->object, OBJECT_EVENT_CHANNEL),
			    object_find(thread, owner, OBJECT_ID)->real);

	held->owner = owner;
	held->recorded_type = record->event;
	list_unlink(&held->link);
	list_append(&taken, &held->link);
	ids_judge(&record->head, is_failure(record->event), is_failure(held->event->event),
		  rdma_event_str(held->event->event));
	if (is_request)
		ids_add(record->id, held->event->id);
}

void events_acknowledge(const struct cm_record *record)
{
	list_each(held, &taken, struct held_event, link) {
		if (held->owner == record->object && held->recorded_type == record->event) {
			rdma_ack_cm_event(held->event);
			list_unlink(&held->link);
			free(held);
			return;
		}
	}
}

void events_drop_early(const struct rdma_cm_id *id)
{
	list_each_safe(held, &early, struct held_event, link) {
		if (id_charged(held->event) == id) {
			rdma_ack_cm_event(held->event);
			list_unlink(&held->link);
			free(held);
		}
	}
}
