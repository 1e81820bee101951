/* Binding, enabling and closing. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

/* For a call that another provider may not need, or not know. */
static void require_if_fatal(const struct record *record, int result)
{
	if (record->result)
		worker_require(record, result);
}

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
			require_if_fatal(&record->head,
					 fi_mr_bind(*part, other->fid, record->flags));
	} else if (object->kind == OBJECT_ENDPOINT || object->kind == OBJECT_PASSIVE) {
		int result =
			other->fid ? object->fid->ops->bind(object->fid, other->fid, record->flags)
				   : -FI_EINVAL;

		/* An endpoint without connections has no events that a replay waits for. */
		if (other->kind != OBJECT_EQ || object->info->ep_attr->type == FI_EP_MSG ||
		    record->head.result)
			worker_require(&record->head, result);
		bind_endpoint(object, other, record->flags);
	} else if (record->head.result && object->fid && other->fid) {
		/* Otherwise domains and AVs are left unbound, so that their calls are synchronous.
		 */
		worker_require(&record->head,
			       object->fid->ops->bind(object->fid, other->fid, record->flags));
	}
}

void objects_mark_ready(struct object *endpoint)
{
	vector_each(queue, &endpoint->bound_queues)
		(*queue)->unready--;
	vector_free(&endpoint->bound_queues);
}

/* shm keeps a file for each endpoint until it is closed, which a program may never have done. */
static void note_file(const struct object *endpoint)
{
	static const char *const schemes[] = {"fi_shm://", "fi_ns://"};
	char name[ENDPOINT_NAME_SIZE + 1] = {0};
	const char *provider = endpoint->domain->info->fabric_attr->prov_name;

	if ((strcmp(provider, "shm") != 0 && !strstr(provider, "lnx")) ||
	    fi_getname(endpoint->fid, name, &(size_t){ENDPOINT_NAME_SIZE}))
		return;
	/* Under lnx, its name is a part of the endpoint's. */
	for (size_t i = 0; i < countof(schemes); i++) {
		const char *found = memmem(name, sizeof(name), schemes[i], strlen(schemes[i]));

		if (found)
			worker_note_file(found + strlen(schemes[i]));
	}
}

static void enable(struct object *object, const struct record *record)
{
	if (object->kind == OBJECT_REGION && !object->is_bound_by_us) {
		vector_each(part, &object->parts)
			require_if_fatal(record, fi_mr_enable(*part));
		regions_publish(object);
	} else if (object->kind == OBJECT_ENDPOINT) {
		worker_require(record, fi_enable((struct fid_ep *)object->fid));
		objects_mark_ready(object);
		note_file(object);
		addresses_publish(object);
		regions_bind_waiting(object);
	}
}

/* Older tapes have the value of an option, and not its size. */
static void set_option(const struct object *endpoint, const struct control_record *record)
{
	const size_t sizes[] = {record->size, sizeof(size_t), sizeof(int), sizeof(bool)};
	int result = -FI_EINVAL;

	for (size_t i = 0; i < (record->size ? 1 : countof(sizes)) && result == -FI_EINVAL; i++)
		if (sizes[i] && sizes[i] <= sizeof(record->value))
			result = fi_setopt(endpoint->fid, FI_OPT_ENDPOINT, (int)record->option,
					   &record->value, sizes[i]);
	require_if_fatal(&record->head, result);
	if (result)
		worker_adapt("%s to this provider's own",
			     name_value(ROLE_OPTION, record->option).text);
}

/* The argument of any other has pointers, which are not on the tape. */
static bool takes_a_number(uint64_t command)
{
	return command == FI_GETOPSFLAG || command == FI_SETOPSFLAG || command == FI_BACKLOG ||
	       command == FI_GETWAIT || command == FI_GETWAITOBJ;
}

static void control(const struct object *object, const struct control_record *record)
{
	uint64_t argument[4] = {record->command == FI_SETOPSFLAG ? record->flags : record->value};

	if (!object->fid || !takes_a_number(record->command))
		worker_refuse(&record->head);
	worker_require(&record->head, fi_control(object->fid, (int)record->command, argument));
}

static bool is_providers_own(const struct control_record *record)
{
	return record->command == FI_SET_VAL || (int32_t)record->command < 0;
}

/* It may choose a protocol. Only a value whose size the recorder knew is on the tape. */
static void set_value(const struct object *object, const struct control_record *record)
{
	uint64_t value = record->value;
	struct fi_fid_var named = {(int)record->option, &value};
	bool is_named = record->command == FI_SET_VAL;

	if (!record->size || !object->fid ||
	    fi_control(object->fid, (int)record->command, is_named ? (void *)&named : &value))
		worker_adapt("the provider's own setting 0x%" PRIx32 " to its default",
			     (uint32_t)(is_named ? record->option : record->command));
}

void objects_control(struct worker_thread *thread, const struct control_record *record)
{
	struct object *object = object_find(thread, record->object);
	bool is_endpoint = object->kind == OBJECT_ENDPOINT;

	if (record->head.call == CALL_ENABLE || record->head.call == CALL_MR_ENABLE) {
		enable(object, &record->head);
	} else if (record->head.call == CALL_POLL_DEL) {
		const struct object *member = map_get(&worker.objects, record->other);

		if (object->kind == OBJECT_POLL && object->fid && member && member->fid)
			fi_poll_del((struct fid_poll *)object->fid, member->fid, 0);
	} else if (record->head.call == CALL_SETOPT) {
		if (is_endpoint || object->kind == OBJECT_PASSIVE)
			set_option(object, record);
	} else if (record->head.call != CALL_CONTROL) {
		worker_refuse(&record->head);
	} else if (!record->head.result && is_providers_own(record)) {
		set_value(object, record);
	} else if (record->head.result || (is_endpoint && record->command == FI_SETOPSFLAG)) {
		control(object, record);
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
	buffers_withdraw(object);
	/* It can fail where the replay's own registrations still hold a domain, which does no harm.
	 */
	if (object->fid)
		fi_close(object->fid);
	object->fid = NULL;
	objects_mark_ready(object);
	list_unlink(&object->link);
}
