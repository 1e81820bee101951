/* Devices, their ports, protection domains and asynchronous events. */
#include "base/text.h"
#include "format/hash.h"
#include "interpose/hooks.h"
#include "interpose/verbs/misbehave.h"
#include "interpose/verbs/slots.h"
#include "interpose/verbs/spare_memory.h"
#include "runtime/poll.h"
#include "runtime/system.h"

#include <stdlib.h>

enum { SOFT_ROCE_VENDOR = 0xffffff };

/* A QP's own GID is recorded wherever it stands; a receiver of datagrams is known by these. */
enum { RECORDED_GIDS = 32 };

WRAP("1.1", struct ibv_device **, ibv_get_device_list, int *count)
{
	struct call_in_progress call;
	struct control_record *record =
		call_on_device(&call, CALLER, CALL_IBV_GET_DEVICE_LIST, NULL);
	uint64_t names = record_extend(&record->head, sizeof(struct phrase));
	struct phrase text = {{0}};

	call_publish(&call);
	imports_forget();

	struct ibv_device **devices = REAL(ibv_get_device_list)(count);

	for (; devices && devices[record->value]; record->value++)
		phrase_add(&text, "%s%s", record->value ? " " : "", devices[record->value]->name);
	memcpy(record_space(record, names), text.text, sizeof(text.text));
	record->name = text.text[0] ? names - sizeof(text) + strlen(text.text) : 0;
	call_end_with(&call, devices ? 0 : -1);
	return devices;
}

WRAP("1.1", int, ibv_fork_init, void)
{
	struct call_in_progress call;

	call_on_device(&call, CALLER, CALL_IBV_FORK_INIT, NULL);
	call_publish(&call);
	imports_forget();
	return call_end_with(&call, REAL(ibv_fork_init)());
}

static void begin_query(struct call_in_progress *call, struct caller caller, enum call id,
			struct ibv_context *context)
{
	struct control_record *record = call_on_device(call, caller, id, context);

	record->object = verbs_shadow_id(context);
	call_publish(call);
}

WRAP("1.1", int, ibv_query_device, struct ibv_context *context, struct ibv_device_attr *attr)
{
	struct call_in_progress call;

	begin_query(&call, CALLER, CALL_IBV_QUERY_DEVICE, context);
	return call_end_with(&call, REAL(ibv_query_device)(context, attr));
}

int slot_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t size)
{
	struct call_in_progress call;

	begin_query(&call, CALLER, CALL_IBV_QUERY_DEVICE_EX, context);
	return call_end_with(
		&call, device_of(context)->extended.query_device_ex(context, input, attr, size));
}

static void describe_port(struct port_record *record, const struct ibv_port_attr *attr)
{
	record->state = attr->state;
	record->link_layer = attr->link_layer;
	record->lid = attr->lid;
	record->lmc = attr->lmc;
	record->active_mtu = attr->active_mtu;
	record->active_width = attr->active_width;
	record->active_speed = attr->active_speed;
	record->gid_tbl_len = (uint64_t)attr->gid_tbl_len;
	record->pkey_tbl_len = attr->pkey_tbl_len;
}

int slot_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		    size_t size)
{
	struct call_in_progress call;
	struct port_record *record = call_on_device(&call, CALLER, CALL_IBV_QUERY_PORT, context);

	record->object = verbs_shadow_id(context);
	record->port = port;
	call_publish(&call);

	int result = device_of(context)->extended.query_port(context, port, attr, size);

	if (!result)
		describe_port(record, attr);
	return call_end_with(&call, result);
}

WRAP("1.1", int, ibv_query_gid, struct ibv_context *context, uint8_t port, int index,
     union ibv_gid *gid)
{
	struct call_in_progress call;
	struct path_record *record = call_on_device(&call, CALLER, CALL_IBV_QUERY_GID, context);
	uint64_t room = record_extend(&record->head, sizeof(*gid));

	record->parent = verbs_shadow_id(context);
	record->port = port;
	record->sgid_index = (uint64_t)index;
	call_publish(&call);

	int result = REAL(ibv_query_gid)(context, port, index, gid);

	if (!result) {
		memcpy(record_space(record, room), gid, sizeof(*gid));
		record->sgid = room;
	}
	return call_end_with(&call, result);
}

bool device_read_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	PRESERVE_CALLER_STATE;

	return !REAL(ibv_query_gid)(context, port, index, gid) &&
	       (gid->global.subnet_prefix || gid->global.interface_id);
}

uint16_t device_read_pkey(struct ibv_context *context, uint8_t port, int index)
{
	PRESERVE_CALLER_STATE;
	static struct import import;
	__typeof__(ibv_query_pkey) *query =
		import_resolve(&import, CALLER, "libibverbs.so.1", "ibv_query_pkey", "IBVERBS_1.1");
	__be16 key;

	return query(context, port, index, &key) ? 0 : be16toh(key);
}

/* The library's function, because the context's slot came only with version 25. */
static int read_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	static struct import import;
	int (*query)(struct ibv_context *, uint8_t, struct ibv_port_attr *) =
		import_resolve(&import, CALLER, "libibverbs.so.1", "ibv_query_port", "IBVERBS_1.1");

	return query(context, port, attr);
}

void device_record_port(struct thread *thread, struct ibv_context *context, uint8_t port)
{
	PRESERVE_CALLER_STATE;
	const struct verbs_shadow *device = verbs_shadow_of(context);
	union ibv_gid gids[RECORDED_GIDS] = {0};
	struct ibv_port_attr attr = {0};
	uint64_t bit = UINT64_C(1) << port % 64;
	int count = 0;

	if (!device || atomic_fetch_or(&device->device->recorded_ports, bit) & bit ||
	    read_port(context, port, &attr))
		return;
	for (int i = 0; i < RECORDED_GIDS && i < attr.gid_tbl_len; i++)
		if (device_read_gid(context, port, i, &gids[i]))
			count = i + 1;

	struct port_record *record = thread_start_record(thread, CALL_IBV_PORT, sizeof(gids));

	record->object = device->id;
	record->port = port;
	describe_port(record, &attr);
	/* It stays equal among the ports of a subnet when their GIDs are made anonymous. */
	record->subnet = (uint16_t)hash_bytes(gids, sizeof(gids->global.subnet_prefix));
	record->gids = record_attach(&record->head, gids, (size_t)count * sizeof(*gids));
	thread_commit(thread, &record->head);
}

void device_record_ports(struct thread *thread, struct ibv_context *context)
{
	for (uint8_t port = verbs_shadow_of(context) ? device_of(context)->ports : 0; port; port--)
		device_record_port(thread, context, port);
}

static void *give_hooks(void)
{
	return &recorder_hooks;
}

static void patch(struct ibv_context *context, struct device_shadow *saved)
{
	struct verbs_context *extended = verbs_get_ctx(context);

	saved->ops = context->ops;
#define X(slot) context->ops.slot = context->ops.slot ? slot_##slot : NULL;
	CONTEXT_SLOTS(X)
#undef X
#define X(slot) \
	if (verbs_get_ctx_op(context, slot)) { \
		saved->extended.slot = extended->slot; \
		extended->slot = slot_##slot; \
	}
	EXTENDED_SLOTS(X)
#undef X
	if (*option_value(OPTION_REPLAYS))
		context->ops.HOOKS_SLOT = give_hooks;
}

static void take_over(struct verbs_shadow *shadow, struct device_record *record, uint64_t firmware)
{
	PRESERVE_CALLER_STATE;
	struct ibv_device_attr attr = {0};

	shadow->device = calloc(1, sizeof(*shadow->device));
	if (!shadow->device) {
		verbs_shadow_destroy(shadow);
		recorder_give_up("cannot follow a new device");
		return;
	}
	faults_prepare();
	REAL(ibv_query_device)(shadow->object, &attr);
	memcpy(record_space(record, firmware), attr.fw_ver, sizeof(attr.fw_ver));
	record->firmware =
		firmware - sizeof(attr.fw_ver) + strnlen(attr.fw_ver, sizeof(attr.fw_ver));
	record->vendor = attr.vendor_id;
	shadow->device->is_soft_roce = attr.vendor_id == SOFT_ROCE_VENDOR;
	record->part = attr.vendor_part_id;
	record->ports = shadow->device->ports = attr.phys_port_cnt;
	record->max_qp = (uint64_t)attr.max_qp;
	record->max_qp_wr = (uint64_t)attr.max_qp_wr;
	record->max_sge = (uint64_t)attr.max_sge;
	record->max_cqe = (uint64_t)attr.max_cqe;
	record->max_srq_wr = (uint64_t)attr.max_srq_wr;
	record->max_mr_size = attr.max_mr_size;
	record->max_qp_rd_atom = (uint64_t)attr.max_qp_rd_atom;
	record->max_qp_init_rd_atom = (uint64_t)attr.max_qp_init_rd_atom;
	record->max_srq_sge = (uint64_t)attr.max_srq_sge;
	record->comp_vectors = (uint64_t)((struct ibv_context *)shadow->object)->num_comp_vectors;
	patch(shadow->object, shadow->device);
}

/* Returns the room for the firmware's version. */
static uint64_t name_device(struct device_record *record, const struct ibv_device *device)
{
	record->name = record_attach_text(&record->head, device ? device->name : NULL);
	return record_extend(&record->head, sizeof((struct ibv_device_attr){0}.fw_ver));
}

WRAP("1.1", struct ibv_context *, ibv_open_device, struct ibv_device *device)
{
	struct call_in_progress call;
	struct device_record *record = call_on_device(&call, CALLER, CALL_IBV_OPEN_DEVICE, NULL);
	uint64_t firmware = name_device(record, device);

	call_publish(&call);

	struct ibv_context *context = REAL(ibv_open_device)(device);
	struct verbs_shadow *shadow = call_created(&call, context);

	if (shadow)
		take_over(shadow, record, firmware);
	call_leave(&call);
	return context;
}

uint32_t device_adopt(struct thread *thread, struct ibv_context *context)
{
	static struct lock lock;
	struct call_in_progress call;

	lock_take(&lock);
	if (!verbs_shadow_of(context)) {
		struct device_record *record = call_start(&call, thread, CALL_IBV_DEVICE, 0);
		uint64_t firmware = name_device(record, context->device);
		struct verbs_shadow *shadow = call_created(&call, context);

		if (shadow)
			take_over(shadow, record, firmware);
		call_publish(&call);
	}
	lock_release(&lock);
	return verbs_shadow_id(context);
}

WRAP("1.1", int, ibv_close_device, struct ibv_context *context)
{
	struct verbs_shadow *shadow = verbs_shadow_of(context);
	struct call_in_progress call;

	call_on_object(&call, CALLER, CALL_IBV_CLOSE_DEVICE, context);
	call_publish(&call);
	spare_memory_release(context, NULL);

	int result = REAL(ibv_close_device)(context);

	if (shadow && !result) {
		free(shadow->device);
		verbs_shadow_destroy(shadow);
	}
	return call_end_with(&call, result);
}

static struct ibv_pd *end_pd(struct call_in_progress *call, struct ibv_pd *pd)
{
	call_created(call, pd);
	call_leave(call);
	return pd;
}

WRAP("1.1", struct ibv_pd *, ibv_alloc_pd, struct ibv_context *context)
{
	struct call_in_progress call;

	call_creating(&call, CALLER, CALL_IBV_ALLOC_PD, context);
	return end_pd(&call, REAL(ibv_alloc_pd)(context));
}

struct ibv_pd *slot_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	struct call_in_progress call;
	struct open_record *record = call_on_pd(&call, CALLER, CALL_IBV_PARENT_DOMAIN, attr->pd);

	record->parent = verbs_shadow_id(attr->pd);
	call_publish(&call);
	return end_pd(&call, device_of(context)->extended.alloc_parent_domain(context, attr));
}

uint32_t pd_adopt(struct thread *thread, struct ibv_pd *pd)
{
	struct call_in_progress call;

	if (!verbs_shadow_of(pd)) {
		uint32_t device = device_adopt(thread, pd->context);
		struct open_record *record = call_start(&call, thread, CALL_IBV_PD, 0);

		record->parent = device;
		call_created(&call, pd);
		call_publish(&call);
	}
	return verbs_shadow_id(pd);
}

WRAP("1.1", int, ibv_dealloc_pd, struct ibv_pd *pd)
{
	struct verbs_shadow *shadow = verbs_shadow_of(pd);
	struct call_in_progress call;

	call_on_object(&call, CALLER, CALL_IBV_DEALLOC_PD, pd);
	call_publish(&call);
	spare_memory_release(NULL, pd);

	int result = REAL(ibv_dealloc_pd)(pd);

	if (!result)
		verbs_shadow_destroy(shadow);
	return call_end_with(&call, result);
}

static bool is_about_port(enum ibv_event_type type)
{
	return (type >= IBV_EVENT_PORT_ACTIVE && type <= IBV_EVENT_SM_CHANGE) ||
	       type == IBV_EVENT_CLIENT_REREGISTER || type == IBV_EVENT_GID_CHANGE;
}

static struct verbs_shadow *element_of(const struct ibv_async_event *event)
{
	return is_about_port(event->event_type) || event->event_type == IBV_EVENT_DEVICE_FATAL
		       ? NULL
		       : verbs_shadow_of(event->element.qp);
}

static void record_event(struct thread *thread, uint32_t device,
			 const struct ibv_async_event *event, const struct verbs_shadow *element)
{
	struct async_record *record = thread_start_record(thread, CALL_IBV_ASYNC_EVENT, 0);

	record->object = device;
	record->type = event->event_type;
	record->port = is_about_port(event->event_type) ? (uint64_t)event->element.port_num : 0;
	record->other = element ? element->id : 0;
	thread_commit(thread, &record->head);
}

WRAP("1.1", int, ibv_get_async_event, struct ibv_context *context, struct ibv_async_event *event)
{
	uint32_t device = this_thread && this_thread->inside ? 0 : verbs_shadow_id(context);

	if (!device)
		return REAL(ibv_get_async_event)(context, event);

	struct blocking_call call =
		blocking_begin(CALLER, CALL_IBV_GET_ASYNC_EVENT, device, 0, 0, 0);
	int result = REAL(ibv_get_async_event)(context, event);
	struct verbs_shadow *element = result ? NULL : element_of(event);

	if (element)
		element->async_events++;
	if (call.thread) {
		blocking_returned(&call, result ? -errno : 0);
		if (!result)
			record_event(call.thread, device, event, element);
		thread_leave(call.thread);
	}
	return result;
}
