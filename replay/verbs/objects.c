/* Hands out the calls, and makes and destroys the simpler objects. */
#include "replay/verbs/backend.h"

#include <fcntl.h>
#include <inttypes.h>

#include <sys/param.h>

#define KEPT_RIGHTS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING)

struct object *object_find(struct worker_thread *thread, uint64_t id, enum object_kind kind)
{
	struct object *object = objects_await(thread, id);

	if (object->kind != kind || !object->real)
		worker_diverge("the tape uses object %" PRIu64 " %s", id,
			       object->real ? "as another kind" : "after destroying it");
	return object;
}

struct object *object_add(uint64_t id, enum object_kind kind, void *real,
			  const struct record *record, struct object *parent)
{
	worker_require(record, real ? 0 : errno ? -errno : -EIO);

	struct object *object = NEW(struct object);

	object->kind = kind;
	object->real = real;
	object->device = parent ? parent->device : real;
	object->domain = kind == OBJECT_PD ? object : parent ? parent->domain : NULL;
	if (kind == OBJECT_CQ)
		list_append(&worker.queues, &object->link);
	objects_put(id, object);
	return object;
}

static void create_cq(struct worker_thread *thread, const struct open_record *record)
{
	struct object *parent = object_find(thread, record->parent, OBJECT_DEVICE);
	struct ibv_context *context = parent->device->context;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = (uint32_t)MIN(MAX(record->size, 1),
				     (uint64_t)parent->device->limits.max_cqe),
		.channel = record->wait_set
				   ? object_find(thread, record->wait_set, OBJECT_CHANNEL)->channel
				   : NULL,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
			    IBV_WC_EX_WITH_SRC_QP};
	struct ibv_cq_ex *extended = record->head.call == CALL_IBV_CREATE_CQ_EX
					     ? ibv_create_cq_ex(context, &attr)
					     : NULL;
	struct ibv_cq *cq = extended ? ibv_cq_ex_to_cq(extended)
				     : ibv_create_cq(context, (int)attr.cqe, NULL, attr.channel, 0);

	object_add(record->object, OBJECT_CQ, cq, &record->head, parent)->extended = extended;
}

static void create_srq(struct worker_thread *thread, const struct open_record *record)
{
	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	const struct ibv_device_attr *limits = &pd->device->limits;
	struct ibv_srq_init_attr attr = {
		.attr = {(uint32_t)MIN(MAX(record->size, 1), (uint64_t)limits->max_srq_wr), 1, 0}};

	object_add(record->object, OBJECT_SRQ, ibv_create_srq(pd->pd, &attr), &record->head, pd)
		->capacity.max_recv_sge = 1;
}

static void create_on_device(struct worker_thread *thread, const struct open_record *record,
			     enum object_kind kind)
{
	struct object *parent = object_find(thread, record->parent, OBJECT_DEVICE);
	struct ibv_context *context = parent->device->context;

	if (kind == OBJECT_PD)
		object_add(record->object, kind, ibv_alloc_pd(context), &record->head, parent);
	else
		fcntl(object_add(record->object, kind, ibv_create_comp_channel(context),
				 &record->head, parent)
			      ->channel->fd,
		      F_SETFL, O_NONBLOCK);
}

static void create(struct worker_thread *thread, const struct open_record *record)
{
	if (map_get(&worker.objects, record->object))
		return;
	switch (record->head.call) {
	case CALL_IBV_OPEN_DEVICE:
	case CALL_IBV_DEVICE:
		object_add(record->object, OBJECT_DEVICE, device_open(as_device(&record->head)),
			   &record->head, NULL);
		break;
	case CALL_IBV_ALLOC_PD:
	case CALL_IBV_PD:
		create_on_device(thread, record, OBJECT_PD);
		break;
	case CALL_IBV_PARENT_DOMAIN:
		objects_put(record->object, object_find(thread, record->parent, OBJECT_PD));
		break;
	case CALL_IBV_CREATE_CHANNEL:
		create_on_device(thread, record, OBJECT_CHANNEL);
		break;
	case CALL_IBV_CREATE_CQ:
	case CALL_IBV_CREATE_CQ_EX:
		create_cq(thread, record);
		break;
	case CALL_IBV_CREATE_SRQ:
	case CALL_IBV_CREATE_SRQ_EX:
		create_srq(thread, record);
		break;
	case CALL_IBV_CREATE_QP:
	case CALL_IBV_CREATE_QP_EX:
		pairs_create(thread, as_pair(&record->head));
		break;
	case CALL_IBV_CREATE_AH: /* It is made when a datagram needs it. */
		break;
	default:
		worker_refuse(&record->head);
	}
}

/* Devices and PDs last as long as the process, because our own buffers hold them. */
static void destroy(struct worker_thread *thread, uint64_t id)
{
	struct object *object = map_get(&worker.objects, id);

	if (!object || !object->real || object->kind == OBJECT_DEVICE || object->kind == OBJECT_PD)
		return;
	if (object->kind == OBJECT_QP || object->parts.count)
		peers_await_last_effect(thread);

	vector_each(part, &object->parts)
		ibv_dereg_mr(*part);
	vector_free(&object->parts);
	if (object->kind == OBJECT_QP)
		pairs_destroy(object);
	else if (object->kind == OBJECT_SRQ && !ibv_destroy_srq(object->srq))
		posts_forget(object);
	else if (object->kind == OBJECT_CQ)
		ibv_destroy_cq(object->cq);
	else if (object->kind == OBJECT_CHANNEL)
		ibv_destroy_comp_channel(object->channel);
	object->real = NULL;
	list_unlink(&object->link);
}

static void register_extents(struct worker_thread *thread, const struct memory_record *record)
{
	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	size_t count;
	const struct extent *extents = script_extents_of(worker.script, record->object, &count);

	destroy(thread, record->replaces);
	if (map_get(&worker.objects, record->object))
		return;

	struct object *region =
		object_add(record->object, OBJECT_REGION, pd->pd, &record->head, pd);

	for (const struct extent *extent = extents; extent < extents + count; extent++) {
		unsigned char *start = worker.arena + extent->arena_offset;
		struct ibv_mr *part = ibv_reg_mr(pd->pd, start, MAX(extent->len, 1),
						 (unsigned)(record->rights & KEPT_RIGHTS));

		if (!part)
			worker_diverge("cannot register %s: %s; see ulimit -l",
				       phrase_size(extent->len).text, strerror(errno));
		vector_push(&region->parts, part);
		peers_publish_extent(extent, part->rkey, true);
	}
}

static void control(struct worker_thread *thread, const struct control_record *record)
{
	if (record->head.call == CALL_IBV_MODIFY_SRQ) {
		struct ibv_srq_attr attr = {(uint32_t)record->value, 0, (uint32_t)record->limit};

		ibv_modify_srq(object_find(thread, record->object, OBJECT_SRQ)->srq, &attr,
			       (attr.max_wr ? IBV_SRQ_MAX_WR : 0) |
				       (attr.srq_limit ? IBV_SRQ_LIMIT : 0));
		return;
	}

	struct object *cq = object_find(thread, record->object, OBJECT_CQ);

	if (record->head.call == CALL_IBV_RESIZE_CQ)
		worker_require(
			&record->head,
			-ibv_resize_cq(cq->cq, (int)MIN(record->value,
							(uint64_t)cq->device->limits.max_cqe)));
	else if (record->head.call == CALL_IBV_REQ_NOTIFY_CQ)
		ibv_req_notify_cq(cq->cq, record->value != 0);
	else
		worker_refuse(&record->head);
}

void backend_call(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;
	enum action action = call_table[record->call].action;

	if (action == ACTION_OPEN)
		create(thread, as_open(record));
	else if (action == ACTION_REGISTER)
		register_extents(thread, as_memory(record));
	else if (action == ACTION_MODIFY)
		pairs_modify(thread, as_path(record));
	else if (action == ACTION_CONTROL || action == ACTION_ARM)
		control(thread, as_control(record));
	else if (action == ACTION_CLOSE)
		destroy(thread, as_control(record)->object);
	else
		worker_refuse(record);
}

void backend_fatal_call(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;

	if (call_table[record->call].action != ACTION_REGISTER) {
		backend_call(thread);
		return;
	}

	const struct object *pd = object_find(thread, as_memory(record)->parent, OBJECT_PD);
	struct iovec memory = buffer_for_fatal_call(thread->step);

	if (!ibv_reg_mr(pd->pd, memory.iov_base, memory.iov_len,
			(unsigned)(as_memory(record)->rights & KEPT_RIGHTS)))
		worker_require(record, -errno);
}

/* The kernel takes back all that verbs has given. */
void backend_leave(void)
{
}
