/* Hands out the calls, and makes and destroys the simpler objects. */
#include "replay/verbs/backend.h"

#include <fcntl.h>
#include <inttypes.h>

#include <sys/param.h>
#include <unistd.h>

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

struct object *object_put(uint64_t id, enum object_kind kind, void *real)
{
	struct object *object = NEW(struct object);

	object->kind = kind;
	object->real = real;
	objects_put(id, object);
	return object;
}

struct object *object_add(uint64_t id, enum object_kind kind, void *real,
			  const struct record *record, struct object *parent)
{
	worker_require(record, result_of_making(real));

	struct object *object = object_put(id, kind, real);

	object->device = parent ? parent->device : real;
	object->domain = kind == OBJECT_PD ? object : parent ? parent->domain : NULL;
	if (kind == OBJECT_CQ)
		list_append(&worker.queues, &object->link);
	return object;
}

static uint32_t fit_vector(const struct open_record *record, const struct device *device)
{
	uint64_t recorded = device->recorded.comp_vectors;
	int here = device->context->num_comp_vectors;

	return (uint32_t)limit_fit(
		&record->head, "completion vector", record->comp_vector,
		(struct limit){MAX(recorded, 2) - 1, (uint64_t)MAX(here, 1) - 1});
}

static void create_cq(struct worker_thread *thread, const struct open_record *record)
{
	struct object *parent = object_find(thread, record->parent, OBJECT_DEVICE);
	struct ibv_context *context = parent->device->context;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = limit_fit_size(&record->head, "CQ size", record->size,
				      LIMIT(parent->device, max_cqe, max_cqe)),
		.channel = record->wait_set
				   ? object_find(thread, record->wait_set, OBJECT_CHANNEL)->channel
				   : NULL,
		.comp_vector = fit_vector(record, parent->device),
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
			    IBV_WC_EX_WITH_SRC_QP};
	bool was_extended = record->head.call == CALL_IBV_CREATE_CQ_EX;

	if (record->head.result < 0)
		attr.wc_flags |= record->fields;

	struct ibv_cq_ex *extended = was_extended ? ibv_create_cq_ex(context, &attr) : NULL;
	struct ibv_cq *cq = ibv_cq_ex_to_cq(extended);

	if (!cq && (!was_extended || record->head.result >= 0))
		cq = ibv_create_cq(context, (int)attr.cqe, NULL, attr.channel,
				   (int)attr.comp_vector);

	struct object *object = object_add(record->object, OBJECT_CQ, cq, &record->head, parent);

	if (was_extended && !extended)
		worker_adapt("ibv_create_cq_ex to ibv_create_cq");
	object->extended = extended;
	if (cq)
		cq->cq_context = object;
}

static void create_srq(struct worker_thread *thread, const struct open_record *record)
{
	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	struct ibv_srq_init_attr_ex attr = {
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd->pd,
		.attr = {limit_fit_size(&record->head, "SRQ size", record->size,
					LIMIT(pd->device, max_srq_wr, max_srq_wr)),
			 limit_fit_size(&record->head, "elements", MAX(record->max_sge, 1),
					LIMIT(pd->device, max_srq_sge, max_srq_sge)),
			 0}};
	struct ibv_context *context = pd->device->context;
	struct object *cq = record->cq ? object_find(thread, record->cq, OBJECT_CQ) : NULL;

	if (cq)
		xrc_fit_queue(pd->device, cq->cq, &attr);

	struct verbs_context *extended = record->head.call == CALL_IBV_CREATE_SRQ_EX
						 ? verbs_get_ctx_op(context, create_srq_ex)
						 : NULL;
	/* The header's ibv_create_srq_ex would turn into the plain call. Both structures start
	 * alike. */
	struct object *srq =
		object_add(record->object, OBJECT_SRQ,
			   extended ? extended->create_srq_ex(context, &attr)
				    : ibv_create_srq(pd->pd, (struct ibv_srq_init_attr *)&attr),
			   &record->head, pd);

	srq->capacity.max_recv_sge = attr.attr.max_sge;
	if (srq->srq)
		srq->srq->srq_context = srq;
	srq->recv_cq = cq;
	if (srq->srq && cq)
		xrc_publish_queue(thread->step, srq);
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
		object_add(record->object, OBJECT_DEVICE, device_open(thread), &record->head, NULL);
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
	case CALL_IBV_CREATE_AH:
		routes_open(thread, as_path(&record->head));
		break;
	default:
		worker_refuse(&record->head);
	}
}

static void destroy_real(const struct object *object)
{
	if (object->kind == OBJECT_QP && object->manager_id)
		manager_destroy_qp(object->manager_id);
	else if (object->kind == OBJECT_QP)
		ibv_destroy_qp(object->qp);
	else if (object->kind == OBJECT_SRQ)
		ibv_destroy_srq(object->srq);
	else if (object->kind == OBJECT_CQ)
		ibv_destroy_cq(object->cq);
	else if (object->kind == OBJECT_CHANNEL)
		ibv_destroy_comp_channel(object->channel);
}

/* Devices and PDs last as long as the process, because our own buffers hold them. */
void objects_destroy(struct worker_thread *thread, struct object *object,
		     const struct control_record *record)
{
	if (!object || !object->real || object->kind == OBJECT_DEVICE || object->kind == OBJECT_PD)
		return;
	if (object->kind == OBJECT_QP || object->parts.count)
		peers_await_last_effect(thread);

	vector_each(part, &object->parts)
		ibv_dereg_mr(*part);
	vector_free(&object->parts);
	notices_acknowledge(object, record);
	if (object->kind == OBJECT_QP)
		pairs_forget(object);
	destroy_real(object);
	object->real = NULL;
	list_unlink(&object->link);
	posts_forget(object);
}

/* With the function that the program called, where the header's macros would choose another. */
static struct ibv_mr *register_as(const struct memory_record *record, const struct object *pd,
				  struct iovec memory, uint64_t iova)
{
	int rights = (int)(record->rights & KEPT_RIGHTS);

	if (record->head.call == CALL_IBV_REG_MR && iova == (uintptr_t)memory.iov_base)
		return (ibv_reg_mr)(pd->pd, memory.iov_base, memory.iov_len, rights);
	if (record->head.call == CALL_IBV_REG_MR_IOVA)
		return (ibv_reg_mr_iova)(pd->pd, memory.iov_base, memory.iov_len, iova, rights);
	return ibv_reg_mr_iova2(pd->pd, memory.iov_base, memory.iov_len, iova, (unsigned)rights);
}

static void register_extents(struct worker_thread *thread, const struct memory_record *record)
{
	struct object *pd = object_find(thread, record->parent, OBJECT_PD);
	size_t count;
	const struct extent *extents = script_extents_of(worker.script, record->object, &count);

	objects_destroy(thread, map_get(&worker.objects, record->replaces),
			&(struct control_record){0});
	if (map_get(&worker.objects, record->object))
		return;

	struct object *region =
		object_add(record->object, OBJECT_REGION, pd->pd, &record->head, pd);

	for (const struct extent *extent = extents; extent < extents + count; extent++) {
		unsigned char *start = worker.arena + extent->arena_offset;
		/* An address and its stand-in must have the same place in their pages. */
		bool by_offset = record->buf && !record->iova &&
				 !(extent->arena_offset % (uint64_t)getpagesize());
		struct ibv_mr *part =
			register_as(record, pd, (struct iovec){start, MAX(extent->len, 1)},
				    by_offset ? 0 : (uintptr_t)start);

		if (!part)
			worker_diverge("cannot register %s: %s; see ulimit -l",
				       phrase_size(extent->len).text, strerror(errno));
		vector_push(&region->parts, part);
		peers_publish_extent(extent, part->rkey, !by_offset);
	}
}

static void control(struct worker_thread *thread, const struct control_record *record)
{
	if (record->head.call == CALL_IBV_SET_ECE) {
		struct ibv_ece ece = {(uint32_t)record->key, (uint32_t)record->value, 0};

		if (ibv_set_ece(object_find(thread, record->object, OBJECT_QP)->qp, &ece) &&
		    !record->head.result)
			worker_adapt("ibv_set_ece to nothing");
		return;
	}
	if (record->head.call == CALL_IBV_MODIFY_SRQ) {
		struct ibv_srq_attr attr = {(uint32_t)record->value, 0, (uint32_t)record->limit};

		int error = ibv_modify_srq(
			object_find(thread, record->object, OBJECT_SRQ)->srq, &attr,
			(attr.max_wr ? IBV_SRQ_MAX_WR : 0) | (attr.srq_limit ? IBV_SRQ_LIMIT : 0));

		if (record->head.result < 0)
			worker_require(&record->head, -error);
		else if (error)
			worker_adapt("ibv_modify_srq to nothing");
		return;
	}

	struct object *cq = object_find(thread, record->object, OBJECT_CQ);

	if (record->head.call == CALL_IBV_RESIZE_CQ)
		worker_require(
			&record->head,
			-ibv_resize_cq(cq->cq,
				       (int)limit_fit_size(&record->head, "CQ size", record->value,
							   LIMIT(cq->device, max_cqe, max_cqe))));
	else if (record->head.call == CALL_IBV_REQ_NOTIFY_CQ)
		ibv_req_notify_cq(cq->cq, record->value != 0);
	else
		worker_refuse(&record->head);
}

void backend_call(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;
	enum action action = call_table[record->call].action;

	if (call_has(record->call, TRAIT_CM))
		manager_call(thread);
	else if (record->call == CALL_IBV_DESTROY_AH)
		routes_close(as_control(record)->object);
	else if (action == ACTION_OPEN)
		create(thread, as_open(record));
	else if (action == ACTION_REGISTER)
		register_extents(thread, as_memory(record));
	else if (action == ACTION_MODIFY)
		pairs_modify(thread, as_path(record));
	else if (action == ACTION_CONTROL || action == ACTION_ARM)
		control(thread, as_control(record));
	else if (action == ACTION_CLOSE)
		objects_destroy(thread, map_get(&worker.objects, as_control(record)->object),
				as_control(record));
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

	if (!register_as(as_memory(record), pd, memory, (uintptr_t)memory.iov_base))
		worker_require(record, -errno);
}
