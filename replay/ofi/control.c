/* Binding, enabling and closing. */
#include "replay/ofi/backend.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>

static void bind_endpoint(struct object *endpoint, struct object *other, uint64_t flags)
{
	if (other->kind == OBJECT_AV)
		endpoint->av = other;
	if (other->kind == OBJECT_CQ || other->kind == OBJECT_COUNTER) {
		other->unready++;
		vector_push(&endpoint->bound_queues, other);
	}
	if (other->kind == OBJECT_CQ && flags & FI_TRANSMIT)
		endpoint->cq[false] = other;
	if (other->kind == OBJECT_CQ && flags & FI_RECV)
		endpoint->cq[true] = other;
}

void objects_bind(struct worker_thread *thread, const struct control_record *record)
{
	if (!record->other)
		return;

	struct object *object = object_find(thread, record->object),
		      *other = object_find(thread, record->other);

	if (object->kind == OBJECT_POLL) {
		vector_push(&object->members, other);
		if (object->fid && other->fid)
			fi_poll_add((struct fid_poll *)object->fid, other->fid, 0);
	} else if (object->kind == OBJECT_REGION && other->fid) {
		vector_each(part, &object->parts)
			fi_mr_bind(*part, other->fid, record->flags);
	} else if (object->kind == OBJECT_ENDPOINT || object->kind == OBJECT_PASSIVE) {
		int result =
			other->fid ? object->fid->ops->bind(object->fid, other->fid, record->flags)
				   : -FI_EINVAL;

		/* An endpoint without connections has no events that a replay waits for. */
		if (other->kind != OBJECT_EQ || object->info->ep_attr->type == FI_EP_MSG)
			worker_require(&record->head, result);
		bind_endpoint(object, other, record->flags);
	}
	/* Domains and AVs are left unbound, so that their calls are synchronous. */
}

void objects_mark_ready(struct object *endpoint)
{
	vector_each(queue, &endpoint->bound_queues)
		(*queue)->unready--;
	vector_free(&endpoint->bound_queues);
}

static void enable(struct object *object, const struct record *record)
{
	if (object->kind == OBJECT_REGION) {
		vector_each(part, &object->parts)
			fi_mr_enable(*part);
		regions_publish(object);
	} else if (object->kind == OBJECT_ENDPOINT) {
		worker_require(record, fi_enable((struct fid_ep *)object->fid));
		objects_mark_ready(object);
		addresses_publish(object);
	}
}

void objects_control(struct worker_thread *thread, const struct control_record *record)
{
	struct object *object = object_find(thread, record->object);
	bool is_endpoint = object->kind == OBJECT_ENDPOINT;
	uint64_t flags = record->flags;
	size_t size = record->value;

	if (record->head.call == CALL_ENABLE || record->head.call == CALL_MR_ENABLE) {
		enable(object, &record->head);
	} else if (record->head.call == CALL_POLL_DEL) {
		const struct object *member = map_get(&worker.objects, record->other);

		if (object->kind == OBJECT_POLL && object->fid && member && member->fid)
			fi_poll_del((struct fid_poll *)object->fid, member->fid, 0);
	} else if (record->head.call == CALL_SETOPT) {
		if (is_endpoint && record->option == FI_OPT_MIN_MULTI_RECV)
			fi_setopt(object->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &size,
				  sizeof(size));
	} else if (record->head.call != CALL_CONTROL) {
		worker_refuse(&record->head);
	} else if (is_endpoint && record->command == FI_SETOPSFLAG) {
		worker_require(&record->head, fi_control(object->fid, FI_SETOPSFLAG, &flags));
	}
}

void objects_close(struct worker_thread *thread, const struct control_record *record)
{
	struct object *object = map_get(&worker.objects, record->object);

	if (!object)
		return;
	if (object->kind == OBJECT_ENDPOINT || object->kind == OBJECT_PASSIVE ||
	    object->parts.count)
		peers_await_last_effect(thread);
	/* Other threads may be polling it; none can start while we hold the lock. */
	while (worker.in_provider)
		sched_yield();
	vector_each(part, &object->parts)
		fi_close(&(*part)->fid);
	vector_free(&object->parts);
	/* It can fail where the replay's own registrations still hold a domain, which does no harm.
	 */
	if (object->fid)
		fi_close(object->fid);
	object->fid = NULL;
	objects_mark_ready(object);
	list_unlink(&object->link);
}

static bool leaves_a_file(const struct object *object)
{
	return object->kind == OBJECT_ENDPOINT && object->fid &&
	       !strcmp(object->info->fabric_attr->prov_name, "shm");
}

/* shm keeps a file for each endpoint until it is closed, which a program may never have done. */
void backend_leave(void)
{
	map_each(slot, &worker.objects) {
		const struct object *object = slot->value;
		char name[NAME_MAX_SIZE + 1] = {0};
		size_t size = NAME_MAX_SIZE;

		if (leaves_a_file(object) && !fi_getname(object->fid, name, &size) &&
		    strstr(name, "://"))
			shm_unlink(strstr(name, "://") + strlen("://"));
	}
}
