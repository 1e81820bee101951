#include "check/model/model.h"
#include "check/model/names.h"
#include "check/model/pairs.h"
#include "format/ofi.h"

#include <sys/param.h>

static bool is_queue(enum object_kind kind)
{
	return kind == KIND_COMPLETIONS || kind == KIND_COUNTER || kind == KIND_EVENTS ||
	       kind == KIND_SET;
}

struct object *object_find(const struct process *process, uint64_t id, enum object_kind kind)
{
	struct object *object = map_get(&process->objects, id);

	return object && object->kind == kind ? object : NULL;
}

struct queue *queue_find(const struct process *process, uint64_t id)
{
	struct object *object = map_get(&process->objects, id);

	return object && is_queue(object->kind) ? object->queue : NULL;
}

bool object_alive(const struct object *object, int64_t time)
{
	return object && time < object->closed && time <= object->opened.process->end;
}

static enum object_kind kind_opened_by(enum call call)
{
	switch (call) {
	case CALL_PASSIVE_EP:
	case CALL_ENDPOINT:
	case CALL_ENDPOINT2:
	case CALL_SCALABLE_EP:
	case CALL_TX_CONTEXT:
	case CALL_RX_CONTEXT:
	case CALL_SRX_CONTEXT:
	case CALL_ALIAS:
	case CALL_IBV_CREATE_SRQ:
	case CALL_IBV_CREATE_SRQ_EX:
		return KIND_ENDPOINT;
	case CALL_AV_OPEN:
		return KIND_ADDRESSES;
	case CALL_CQ_OPEN:
	case CALL_IBV_CREATE_CQ:
	case CALL_IBV_CREATE_CQ_EX:
		return KIND_COMPLETIONS;
	case CALL_CNTR_OPEN:
		return KIND_COUNTER;
	case CALL_EQ_OPEN:
		return KIND_EVENTS;
	case CALL_WAIT_OPEN:
	case CALL_POLL_OPEN:
	case CALL_IBV_CREATE_CHANNEL:
		return KIND_SET;
	default:
		return KIND_OTHER;
	}
}

const char *provider_named(struct model *model, struct bytes name)
{
	uint64_t key = hash_bytes(name.data, name.size);

	if (!map_get(&model->providers, key))
		map_put(&model->providers, key, text_copy(name.data, name.size));
	return map_get(&model->providers, key);
}

static void grant_from_info(struct grant *grant, const struct info_record *info)
{
	grant->order = info->tx_msg_order;
	grant->transmit_depth = info->tx_size;
	grant->data_mask = info->cq_data_size >= sizeof(uint64_t)
				   ? UINT64_MAX
				   : (UINT64_C(1) << 8 * info->cq_data_size) - 1;
	grant->prefix = info->mode & OFI_MSG_PREFIX ? info->msg_prefix_size : 0;
	grant->owns_contexts = info->mode & (OFI_CONTEXT | OFI_CONTEXT2);
	grant->reliable = info->ep_type == OFI_EP_MSG || info->ep_type == OFI_EP_RDM;
	grant->connected = info->ep_type == OFI_EP_MSG;
	grant->directed = info->caps & OFI_DIRECTED_RECV;
}

struct object *object_create(struct model *model, const struct record *record, uint64_t id,
			     const struct object *parent, enum object_kind kind)
{
	if (!id || map_get(&model->process->objects, id))
		return NULL;

	struct object *object = NEW(struct object);

	*object = (struct object){
		.id = id, .kind = kind, .opened = model_origin(model, record), .closed = NEVER};
	object->grant = parent ? parent->grant : (struct grant){.provider = ""};
	map_put(&model->process->objects, id, object);
	return object;
}

void endpoint_start(struct object *object)
{
	object->endpoint = NEW(struct endpoint);
	object->endpoint->root = object;
	object->endpoint->mailbox = &object->endpoint->own_mailbox;
}

static void open_endpoint(struct model *model, struct object *object, const struct object *parent,
			  const struct open_record *record)
{
	endpoint_start(object);

	struct endpoint *endpoint = object->endpoint;

	if (parent && parent->kind == KIND_ENDPOINT) {
		*endpoint = *parent->endpoint;
		endpoint->own_mailbox = (struct mailbox){0};
		endpoint->pair = NULL;
		endpoint->lane =
			record->head.call == CALL_RX_CONTEXT ? record->index : endpoint->lane;
		return;
	}
	endpoint->shares_receives =
		record->head.call == CALL_SRX_CONTEXT || call_has(record->head.call, TRAIT_VERBS);
	if (model->strand->details.info)
		names_take_request(model, object, model->strand->details.info->handle);
}

static void open_queue(struct model *model, struct object *object, const struct open_record *record)
{
	struct queue *queue = object->queue = NEW(struct queue);
	struct object *set = object_find(model->process, record->wait_set, KIND_SET);

	queue->last_progress = record->head.time;
	queue->error_waits_since = NEVER;
	queue->size = object->grant.device ? record->size : 0;
	uint64_t fields =
		record->head.call == CALL_IBV_CREATE_CQ ? VERBS_STANDARD_FIELDS : record->fields;

	queue->gives_length =
		record->format >= OFI_CQ_FORMAT_MSG || fields & VERBS_WC_EX_WITH_BYTE_LEN;
	queue->gives_data = record->format >= OFI_CQ_FORMAT_DATA || fields & VERBS_WC_EX_WITH_IMM;
	queue->gives_tag = record->format >= OFI_CQ_FORMAT_TAGGED;
	queue->lacks_base =
		object->kind == KIND_COUNTER && record->head.time < model->process->edge;
	queue->counts_others = object->kind == KIND_COUNTER && (record->index || queue->lacks_base);
	if (set && object->kind != KIND_SET)
		vector_push(&set->queue->members, object);
}

void objects_open(struct model *model, const struct open_record *record)
{
	enum call call = record->head.call;
	const struct object *parent = map_get(&model->process->objects, record->parent);
	const struct info_record *info = model->strand->details.info;
	struct object *object =
		object_create(model, &record->head, record->object, parent, kind_opened_by(call));

	if (!object)
		return;
	if (call == CALL_FABRIC || call == CALL_FABRIC2)
		object->grant.provider =
			provider_named(model, record_bytes(record, record->provider));
	if (info)
		grant_from_info(&object->grant, info);
	if (info && (call == CALL_DOMAIN || call == CALL_DOMAIN2)) {
		object->grant.domain = object;
		object->grant.manual_progress = info->data_progress != OFI_PROGRESS_AUTO;
		object->grant.needs_polling = info->data_progress == OFI_PROGRESS_MANUAL &&
					      ofi_moves_data_itself(object->grant.provider);
		object->grant.device_name = provider_named(model, record_bytes(info, info->domain));
		object->grant.virtual_addresses = ofi_virtual_addresses(info->mr_mode);
	}
	if (call == CALL_IBV_ALLOC_PD || call == CALL_IBV_PD)
		object->grant.domain = object;
	if (object->kind == KIND_ENDPOINT)
		open_endpoint(model, object, parent, record);
	if (is_queue(object->kind))
		open_queue(model, object, record);
	if (object->kind == KIND_ADDRESSES) {
		object->addresses = NEW(struct addresses);
		object->addresses->lane_bits = (unsigned)MIN(record->rx_ctx_bits, 32);
	}
}

static uint64_t key_in_domain(const struct object *object, uint64_t key)
{
	return hash_pair((uintptr_t)object->grant.domain, key);
}

static void set_key(struct object *object, uint64_t key)
{
	object->region->key = key;
	map_put(&object->opened.process->regions, key_in_domain(object, key), object);
}

struct object *region_by_key(const struct object *endpoint, uint64_t key)
{
	return map_get(&endpoint->opened.process->regions, key_in_domain(endpoint, key));
}

static uint64_t lkey_in_domain(const struct object *object, uint64_t lkey)
{
	return hash_pair((uintptr_t)object->grant.domain + 1, lkey);
}

struct object *region_by_lkey(const struct object *endpoint, uint64_t lkey)
{
	return map_get(&endpoint->opened.process->regions, lkey_in_domain(endpoint, lkey));
}

static void register_with_verbs(struct model *model, struct object *object,
				const struct memory_record *record)
{
	struct object *replaced = object_find(model->process, record->replaces, KIND_REGION);

	object->region->remote_start = record->iova;
	/* Memory of a device has no address in the process. */
	object->region->start = record->buf ? record->buf : record->iova;
	map_put(&model->process->regions, lkey_in_domain(object, record->lkey), object);
	if (replaced)
		replaced->closed = model->now;
}

/* A provider's cache gives one region for all requests that lie within it. */
static void register_again(struct object *object, const struct region_record *record)
{
	struct region *region = object->region;
	uint64_t end = MAX(region->start + region->len, record->buf + record->len);

	if (object->grant.virtual_addresses)
		region->start = region->remote_start = MIN(region->start, record->buf);
	region->len = end - region->start;
	region->access |= record->access;
}

void objects_register(struct model *model, const struct region_record *record)
{
	struct object *known = object_find(model->process, record->object, KIND_REGION);

	if (known) {
		register_again(known, record);
		return;
	}

	const struct object *parent = map_get(&model->process->objects, record->parent);
	struct object *object =
		object_create(model, &record->head, record->object, parent, KIND_REGION);

	if (!object)
		return;
	object->region = NEW(struct region);
	*object->region =
		(struct region){.start = record->buf,
				.len = record->len,
				.access = record->access,
				.remote_start = object->grant.virtual_addresses ? record->buf : 0,
				.scattered = record->segments != 0};
	if (call_table[record->head.call].shape == SHAPE_memory)
		register_with_verbs(model, object, as_memory(&record->head));
	set_key(object, record->key);
}

void objects_set_key(struct model *model, const struct control_record *record)
{
	struct object *object = object_find(model->process, record->object, KIND_REGION);

	if (object)
		set_key(object, record->key);
}

static void add_watcher(struct endpoint *endpoint, struct object *queue)
{
	for (unsigned i = 0; i < endpoint->watcher_count; i++)
		if (endpoint->watchers[i] == queue)
			return;
	if (endpoint->watcher_count < MAX_WATCHERS)
		endpoint->watchers[endpoint->watcher_count++] = queue;
}

static void bind_completions(struct endpoint *endpoint, struct object *queue, uint64_t flags)
{
	for (enum side side = SIDE_TRANSMIT; side <= SIDE_RECEIVE; side++) {
		if (flags & (side == SIDE_TRANSMIT ? OFI_SEND : OFI_RECV)) {
			endpoint->completions[side] = queue;
			endpoint->selective[side] = flags & OFI_SELECTIVE_COMPLETION;
		}
	}
	add_watcher(endpoint, queue);
}

static void bind_counter(struct endpoint *endpoint, struct object *counter, uint64_t flags)
{
	if (flags & OFI_SEND)
		endpoint->send_counter = counter;
	if (flags & OFI_RECV)
		endpoint->receive_counter = counter;
	if (flags & OFI_WRITE)
		endpoint->write_counter = counter;
	if (flags & OFI_READ)
		endpoint->read_counter = counter;
	counter->queue->counts_others |= (flags & (OFI_REMOTE_READ | OFI_REMOTE_WRITE)) != 0;
	add_watcher(endpoint, counter);
}

void endpoint_bind(struct endpoint *endpoint, struct object *other, uint64_t flags)
{
	if (other->kind == KIND_COMPLETIONS)
		bind_completions(endpoint, other, flags);
	else if (other->kind == KIND_COUNTER)
		bind_counter(endpoint, other, flags);
	else if (other->kind == KIND_ADDRESSES)
		endpoint->addresses = other;
	else if (other->kind == KIND_ENDPOINT && other->endpoint->shares_receives)
		endpoint->mailbox = other->endpoint->mailbox;
}

void objects_bind(struct model *model, const struct control_record *record)
{
	struct object *object = map_get(&model->process->objects, record->object);
	struct object *other = map_get(&model->process->objects, record->other);

	if (!object || !other)
		return;
	if (object->kind == KIND_ENDPOINT)
		endpoint_bind(object->endpoint, other, record->flags);
	else if (object->kind == KIND_SET && is_queue(other->kind) && other->kind != KIND_SET)
		vector_push(&object->queue->members, other);
	else if (other->kind == KIND_COUNTER)
		other->queue->counts_others = true;
}

void objects_close(struct model *model, const struct control_record *record)
{
	struct object *object = map_get(&model->process->objects, record->object);

	if (object)
		object->closed = model->now;
	/* What a destroyed QP still held need never complete, so its CQ can no longer be counted.
	 */
	if (pair_of(object) && pair_of(object)->transmits.count &&
	    object->endpoint->completions[SIDE_TRANSMIT])
		object->endpoint->completions[SIDE_TRANSMIT]->queue->uncountable = true;
}

void object_free(void *value)
{
	struct object *object = value;

	if (is_queue(object->kind))
		vector_free(&object->queue->members);
	if (object->kind == KIND_ADDRESSES)
		map_free(&object->addresses->nodes, NULL);
	for (size_t i = 0; object->kind == KIND_DEVICE && i < MAX_PORTS; i++)
		free(object->device->ports[i]);
	free(pair_of(object));
	free(object->endpoint);
	free(object);
}
