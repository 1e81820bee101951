/* Hands out the steps, and makes and destroys the simpler objects. */
#include "replay/verbs/backend.h"

#include <fcntl.h>
#include <inttypes.h>

#include <sys/param.h>

#define KEPT_RIGHTS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING)

enum { MAX_OBJECTS = 1 << 20 };

struct object *object_find(struct player *player, uint64_t id, enum object_kind kind)
{
	/* Another thread may be about to make it. */
	if (!AWAIT(player, worker.threaded ? REQUIRED : 0, (void)0, map_get(&worker.objects, id)))
		worker_diverge("object %" PRIu64 " was made before a fork, by a driver's own call, "
			       "or where the tape has a gap",
			       id);

	struct object *object = map_get(&worker.objects, id);

	if (object->kind != kind || !object->real)
		worker_diverge("the tape uses object %" PRIu64 " %s", id,
			       object->real ? "as another kind" : "after destroying it");
	return object;
}

struct object *object_add(uint64_t id, enum object_kind kind, void *real,
			  const struct record *record, struct object *parent)
{
	worker_require(record, real ? 0 : errno ? -errno : -EIO);
	if (worker.objects.count == MAX_OBJECTS)
		worker_diverge("the tape makes more than %d objects", MAX_OBJECTS);

	struct object *object = NEW(struct object);

	object->kind = kind;
	object->real = real;
	object->device = parent ? parent->device : real;
	object->domain = kind == OBJECT_PD ? object : parent ? parent->domain : NULL;
	if (kind == OBJECT_CQ)
		list_append(&worker.queues, &object->link);
	map_put(&worker.objects, id, object);
	return object;
}

static void create_cq(struct player *player, const struct open_record *record)
{
	struct object *parent = object_find(player, record->parent, OBJECT_DEVICE);
	struct ibv_context *context = parent->device->context;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = (uint32_t)MIN(MAX(record->size, 1),
				     (uint64_t)parent->device->limits.max_cqe),
		.channel = record->wait_set
				   ? object_find(player, record->wait_set, OBJECT_CHANNEL)->channel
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

static void create_srq(struct player *player, const struct open_record *record)
{
	struct object *pd = object_find(player, record->parent, OBJECT_PD);
	const struct ibv_device_attr *limits = &pd->device->limits;
	struct ibv_srq_init_attr attr = {
		.attr = {(uint32_t)MIN(MAX(record->size, 1), (uint64_t)limits->max_srq_wr), 1, 0}};

	object_add(record->object, OBJECT_SRQ, ibv_create_srq(pd->pd, &attr), &record->head, pd)
		->capacity.max_recv_sge = 1;
}

static void create_on_device(struct player *player, const struct open_record *record,
			     enum object_kind kind)
{
	struct object *parent = object_find(player, record->parent, OBJECT_DEVICE);
	struct ibv_context *context = parent->device->context;

	if (kind == OBJECT_PD)
		object_add(record->object, kind, ibv_alloc_pd(context), &record->head, parent);
	else
		fcntl(object_add(record->object, kind, ibv_create_comp_channel(context),
				 &record->head, parent)
			      ->channel->fd,
		      F_SETFL, O_NONBLOCK);
}

static void create(struct player *player, const struct open_record *record)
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
		create_on_device(player, record, OBJECT_PD);
		break;
	case CALL_IBV_PARENT_DOMAIN:
		map_put(&worker.objects, record->object,
			object_find(player, record->parent, OBJECT_PD));
		break;
	case CALL_IBV_CREATE_CHANNEL:
		create_on_device(player, record, OBJECT_CHANNEL);
		break;
	case CALL_IBV_CREATE_CQ:
	case CALL_IBV_CREATE_CQ_EX:
		create_cq(player, record);
		break;
	case CALL_IBV_CREATE_SRQ:
	case CALL_IBV_CREATE_SRQ_EX:
		create_srq(player, record);
		break;
	case CALL_IBV_CREATE_QP:
	case CALL_IBV_CREATE_QP_EX:
		pairs_create(player, as_pair(&record->head));
		break;
	default: /* An address handle is made when a datagram needs it. */
		break;
	}
}

/* Devices and PDs last as long as the process, because our own buffers hold them. */
static void destroy(struct player *player, uint64_t id)
{
	struct object *object = map_get(&worker.objects, id);

	if (!object || !object->real || object->kind == OBJECT_DEVICE || object->kind == OBJECT_PD)
		return;
	if (object->kind == OBJECT_QP || object->parts.count)
		pacing_await_partners(
			player, MAX(player->position, (int64_t)script_note(player)->value + 1));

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

static void register_windows(struct player *player, const struct memory_record *record)
{
	struct object *pd = object_find(player, record->parent, OBJECT_PD);
	size_t count;
	const struct window *windows = windows_of(record->object, &count);

	destroy(player, record->replaces);
	if (map_get(&worker.objects, record->object))
		return;

	struct object *region =
		object_add(record->object, OBJECT_REGION, pd->pd, &record->head, pd);

	for (const struct window *window = windows; window < windows + count; window++) {
		unsigned char *start = worker.arena + window->arena_offset;
		struct ibv_mr *part = ibv_reg_mr(pd->pd, start, MAX(window->len, 1),
						 (unsigned)(record->rights & KEPT_RIGHTS));
		struct window_cell *cell = &worker.board.windows[window->slot];

		if (!part)
			worker_diverge("cannot register %s: %s; see ulimit -l",
				       phrase_size(window->len).text, strerror(errno));
		vector_push(&region->parts, part);
		cell->key = part->rkey;
		cell->remote = cell->pointer = (uintptr_t)start;
		cell->ready = true;
	}
	worker_published();
}

static void control(struct player *player, const struct control_record *record)
{
	if (record->head.call == CALL_IBV_MODIFY_SRQ) {
		struct ibv_srq_attr attr = {(uint32_t)record->value, 0, (uint32_t)record->limit};

		ibv_modify_srq(object_find(player, record->object, OBJECT_SRQ)->srq, &attr,
			       (attr.max_wr ? IBV_SRQ_MAX_WR : 0) |
				       (attr.srq_limit ? IBV_SRQ_LIMIT : 0));
		return;
	}

	struct object *cq = object_find(player, record->object, OBJECT_CQ);

	if (record->head.call == CALL_IBV_RESIZE_CQ)
		worker_require(
			&record->head,
			-ibv_resize_cq(cq->cq, (int)MIN(record->value,
							(uint64_t)cq->device->limits.max_cqe)));
	else
		ibv_req_notify_cq(cq->cq, record->value != 0);
}

void backend_play(struct player *player, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (call_posts(record->call))
		posts_play(player, as_request(record));
	else if (action == ACTION_POLL)
		queues_play_poll(player, as_poll(record));
	else if (action == ACTION_COMPLETION)
		queues_await(player, as_wc(record));
	else if (record->result < 0) /* it left nothing behind that later calls could need */
		return;
	else if (action == ACTION_EVENT)
		queues_await_event(player, as_async(record));
	else if (action == ACTION_OPEN)
		create(player, as_open(record));
	else if (action == ACTION_REGISTER)
		register_windows(player, as_memory(record));
	else if (action == ACTION_MODIFY)
		pairs_modify(player, as_path(record));
	else if (action == ACTION_CONTROL || action == ACTION_ARM)
		control(player, as_control(record));
	else if (action == ACTION_CLOSE)
		destroy(player, as_control(record)->object);
}

void backend_retry(struct player *player, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_REGISTER) {
		const struct object *pd = object_find(player, as_memory(record)->parent, OBJECT_PD);
		struct iovec memory = worker_reserve(player, as_region(record));

		if (!ibv_reg_mr(pd->pd, memory.iov_base, memory.iov_len,
				(unsigned)(as_memory(record)->rights & KEPT_RIGHTS)))
			worker_require(record, -errno);
	} else if (action == ACTION_OPEN) {
		create(player, as_open(record));
	} else if (action == ACTION_MODIFY) {
		pairs_modify(player, as_path(record));
	}
}

/* The kernel takes back all that verbs has given. */
void backend_leave(void)
{
}
