/* Opens the objects of a tape anew. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <inttypes.h>
#include <sys/param.h>

enum { MAX_QUEUE_SIZE = 1 << 20 };

struct object *object_find(struct worker_thread *thread, uint64_t id)
{
	struct object *object = objects_await(thread, id);

	if (!object->fid && object->kind != OBJECT_REGION && object->kind != OBJECT_WAIT &&
	    object->kind != OBJECT_POLL)
		worker_diverge("the tape uses object %" PRIu64 " after closing it", id);
	return object;
}

static struct object *parent_of(struct worker_thread *thread, const struct open_record *record,
				enum object_kind kind)
{
	struct object *parent = object_find(thread, record->parent);

	if (parent->kind != kind)
		worker_diverge("the tape calls %s on the wrong kind of object",
			       call_table[record->head.call].name);
	return parent;
}

struct object *object_add(uint64_t id, enum object_kind kind, void *fid, struct object *parent)
{
	struct object *object = NEW(struct object);

	*object = (struct object){
		.id = id, .kind = kind, .fid = fid, .parent = parent, .name_slot = NO_SLOT};
	object->domain = kind == OBJECT_DOMAIN ? object : parent ? parent->domain : NULL;
	if (parent) {
		object->info = parent->info;
		object->recorded = parent->recorded;
	}
	if (kind == OBJECT_CQ || kind == OBJECT_EQ || kind == OBJECT_COUNTER)
		list_append(&worker.queues, &object->link);
	objects_put(id, object);
	return object;
}

static void open_fabric(struct worker_thread *thread, const struct open_record *record)
{
	static const struct info_record anything;
	const struct info_record *wanted = thread->step->call.attributes;
	struct bytes name = record_bytes(record, record->provider);
	char *recorded = text_copy(name.data, name.size);
	const char *chosen = worker.board.head->provider;
	struct fi_info *info =
		providers_match(wanted ? wanted : &anything, *chosen ? chosen : recorded,
				(uint32_t)record->version);
	struct fid_fabric *fabric = NULL;

	free(recorded);
	worker_require(&record->head, fi_fabric(info->fabric_attr, &fabric, NULL));
	object_add(record->object, OBJECT_FABRIC, fabric, NULL)->info = info;
	if (fabric && !worker.hooks)
		fi_open_ops(&fabric->fid, HOOKS_NAME, 0, (void **)&worker.hooks, NULL);
}

static struct fi_info *info_for(const struct worker_thread *thread, const struct object *parent)
{
	return thread->step->details->info ? providers_match(thread->step->details->info,
							     parent->info->fabric_attr->prov_name,
							     parent->info->fabric_attr->api_version)
					   : (struct fi_info *)parent->info;
}

static void open_domain(struct worker_thread *thread, const struct open_record *record)
{
	struct object *fabric = parent_of(thread, record, OBJECT_FABRIC);
	struct fi_info *info = info_for(thread, fabric);
	struct fid_domain *domain = NULL;

	worker_require(&record->head,
		       fi_domain((struct fid_fabric *)fabric->fid, info, &domain, NULL));

	struct object *object = object_add(record->object, OBJECT_DOMAIN, domain, fabric);

	object->info = info;
	object->binds_regions = thread->step->details->info &&
				thread->step->details->info->mr_mode & FI_MR_ENDPOINT;
	worker.concurrent &= info->domain_attr->threading == FI_THREAD_SAFE;
}

static void open_passive(struct worker_thread *thread, const struct open_record *record)
{
	struct object *fabric = parent_of(thread, record, OBJECT_FABRIC);
	struct fi_info *info = info_for(thread, fabric);
	struct fid_pep *pep = NULL;

	worker_require(&record->head,
		       fi_passive_ep((struct fid_fabric *)fabric->fid, info, &pep, NULL));

	struct object *object = object_add(record->object, OBJECT_PASSIVE, pep, fabric);

	object->info = info;
	object->name_slot = thread->step->call.own_name;
}

static struct limits limits_of(const struct info_record *recorded)
{
	struct limits limits = {UINT64_MAX, {UINT64_MAX, UINT64_MAX}};

	/* A program that fills in an fi_info of its own may leave them out. */
	if (recorded && recorded->tx_iov_limit)
		limits = (struct limits){recorded->inject_size,
					 {recorded->tx_iov_limit, recorded->rx_iov_limit}};
	return limits;
}

/* The verbs provider resolves the route to its peer when the endpoint is opened. */
static struct fi_info *with_destination(struct worker_thread *thread, struct fi_info *info)
{
	uint32_t callee = thread->step->peer.name;

	if (callee == NO_SLOT || !thread->step->details->info ||
	    !thread->step->details->info->dest_addr || !info->src_addrlen ||
	    strcmp(info->fabric_attr->prov_name, "verbs") != 0)
		return info;
	info = fi_dupinfo(info);
	if (!info)
		worker_diverge("out of memory");
	info->dest_addr = duplicate(peers_await_name(thread, callee)->name, info->src_addrlen);
	info->dest_addrlen = info->src_addrlen;
	return info;
}

static void open_endpoint(struct worker_thread *thread, const struct open_record *record)
{
	struct object *parent = parent_of(thread, record, OBJECT_DOMAIN);
	struct fid_domain *domain = (struct fid_domain *)parent->fid;
	struct fi_info *info = with_destination(thread, info_for(thread, parent));

	struct fid_ep *ep = NULL;

	if (thread->step->details->info && thread->step->details->info->handle &&
	    info->ep_attr->type == FI_EP_MSG) {
		struct fi_info *request =
			connections_take_request(thread, thread->step->call.caller);

		if (request) {
			request->tx_attr->op_flags = info->tx_attr->op_flags;
			request->rx_attr->op_flags = info->rx_attr->op_flags;
			request->ep_attr->tx_ctx_cnt = info->ep_attr->tx_ctx_cnt;
			request->ep_attr->rx_ctx_cnt = info->ep_attr->rx_ctx_cnt;
			info = request;
		}
	}
	worker_require(&record->head, record->head.call == CALL_SCALABLE_EP
					      ? fi_scalable_ep(domain, info, &ep, NULL)
					      : fi_endpoint(domain, info, &ep, NULL));

	struct object *object = object_add(record->object, OBJECT_ENDPOINT, ep, parent);

	object->recorded = limits_of(thread->step->details->info);
	object->info = info;
	object->name_slot = thread->step->call.own_name;
}

static void open_context(struct worker_thread *thread, const struct open_record *record)
{
	enum call call = record->head.call;
	bool shared = call == CALL_STX_CONTEXT || call == CALL_SRX_CONTEXT;
	struct object *parent = parent_of(thread, record, shared ? OBJECT_DOMAIN : OBJECT_ENDPOINT);
	struct fi_tx_attr tx = *parent->info->tx_attr;
	struct fi_rx_attr rx = *parent->info->rx_attr;
	void *made = NULL, *owner = parent->fid;
	int result;

	tx.op_flags = rx.op_flags = record->op_flags;
	if (call == CALL_TX_CONTEXT)
		result = fi_tx_context(owner, (int)record->index, &tx, (struct fid_ep **)&made,
				       NULL);
	else if (call == CALL_RX_CONTEXT)
		result = fi_rx_context(owner, (int)record->index, &rx, (struct fid_ep **)&made,
				       NULL);
	else if (call == CALL_STX_CONTEXT)
		result = fi_stx_context(owner, &tx, (struct fid_stx **)&made, NULL);
	else if (call == CALL_SRX_CONTEXT)
		result = fi_srx_context(owner, &rx, (struct fid_ep **)&made, NULL);
	else
		result = fi_ep_alias(owner, (struct fid_ep **)&made, record->op_flags);
	worker_require(&record->head, result);

	struct object *object =
		object_add(record->object,
			   call == CALL_STX_CONTEXT ? OBJECT_OTHER : OBJECT_ENDPOINT, made, parent);

	memcpy(object->cq, parent->cq, sizeof(object->cq));
}

static size_t size_of(const struct open_record *record)
{
	if (record->size <= MAX_QUEUE_SIZE)
		return record->size;
	worker_adapt("the size %" PRIu64 " of %s to %d", record->size,
		     call_table[record->head.call].name, MAX_QUEUE_SIZE);
	return MAX_QUEUE_SIZE;
}

static void open_av(struct worker_thread *thread, const struct open_record *record)
{
	struct object *domain = parent_of(thread, record, OBJECT_DOMAIN);
	struct fi_av_attr attr = {.type = *worker.board.head->provider
						  ? domain->info->domain_attr->av_type
						  : (enum fi_av_type)record->av_type,
				  .rx_ctx_bits = (int)MIN(record->rx_ctx_bits, 32),
				  .count = size_of(record)};
	struct fid_av *av = NULL;

	worker_require(&record->head,
		       fi_av_open((struct fid_domain *)domain->fid, &attr, &av, NULL));
	object_add(record->object, OBJECT_AV, av, domain)->lane_bits = (unsigned)attr.rx_ctx_bits;
}

static int open_queue_with(const struct open_record *record, const struct object *parent,
			   enum fi_wait_obj wait, struct fid_wait *set, void **made)
{
	void *owner = parent->fid;
	size_t size = size_of(record);

	switch (record->head.call) {
	case CALL_CQ_OPEN:
		return fi_cq_open(
			owner,
			&(struct fi_cq_attr){.size = size,
					     .format = (enum fi_cq_format)MAX(record->format,
									      FI_CQ_FORMAT_CONTEXT),
					     .wait_obj = wait,
					     .wait_set = set},
			(struct fid_cq **)made, NULL);
	case CALL_EQ_OPEN:
		return fi_eq_open(
			owner,
			&(struct fi_eq_attr){.size = size, .wait_obj = wait, .wait_set = set},
			(struct fid_eq **)made, NULL);
	case CALL_CNTR_OPEN:
		return fi_cntr_open(
			owner,
			&(struct fi_cntr_attr){.events = (enum fi_cntr_events)record->index,
					       .wait_obj = wait,
					       .wait_set = set},
			(struct fid_cntr **)made, NULL);
	case CALL_WAIT_OPEN:
		return fi_wait_open(owner, &(struct fi_wait_attr){.wait_obj = wait},
				    (struct fid_wait **)made);
	default:
		return fi_poll_open(owner, &(struct fi_poll_attr){0}, (struct fid_poll **)made);
	}
}

/* A replay can poll where the program blocked, so it does without what a provider lacks. */
static void open_queue(struct worker_thread *thread, const struct open_record *record,
		       enum object_kind kind)
{
	bool of_fabric = kind == OBJECT_EQ || kind == OBJECT_WAIT;
	struct object *parent =
		parent_of(thread, record, of_fabric ? OBJECT_FABRIC : OBJECT_DOMAIN);
	struct object *set = record->wait_set ? map_get(&worker.objects, record->wait_set) : NULL;
	enum fi_wait_obj wait = (enum fi_wait_obj)record->wait;
	bool in_set = set && set->kind == OBJECT_WAIT && set->fid;
	void *made = NULL;

	if (wait == FI_WAIT_SET && !in_set)
		wait = FI_WAIT_NONE;

	int result = open_queue_with(record, parent, wait,
				     in_set ? (struct fid_wait *)set->fid : NULL, &made);
	bool is_fatal = record->head.result || worker_fails_as_program(&record->head, result);

	if (result && !is_fatal)
		result = open_queue_with(record, parent, wait = FI_WAIT_NONE, NULL, &made);
	if (wait != record->wait)
		worker_adapt("%s of %s to none", name_value(ROLE_WAIT, record->wait).text,
			     call_table[record->head.call].name);
	if (is_fatal || (kind != OBJECT_WAIT && kind != OBJECT_POLL))
		worker_require(&record->head, result);

	struct object *object = object_add(record->object, kind, result ? NULL : made, parent);

	object->entry_size = ofi_entry_size(record->format);
	object->can_block = wait != FI_WAIT_NONE && wait != FI_WAIT_SET;
	if (set)
		vector_push(&set->members, object);
}

void objects_open(struct worker_thread *thread, const struct open_record *record)
{
	if (map_get(&worker.objects, record->object) && !record->head.result)
		return;
	switch (record->head.call) {
	case CALL_FABRIC:
	case CALL_FABRIC2:
		open_fabric(thread, record);
		break;
	case CALL_DOMAIN:
	case CALL_DOMAIN2:
		open_domain(thread, record);
		break;
	case CALL_PASSIVE_EP:
		open_passive(thread, record);
		break;
	case CALL_ENDPOINT:
	case CALL_ENDPOINT2:
	case CALL_SCALABLE_EP:
		open_endpoint(thread, record);
		break;
	case CALL_AV_OPEN:
		open_av(thread, record);
		break;
	case CALL_CQ_OPEN:
		open_queue(thread, record, OBJECT_CQ);
		break;
	case CALL_EQ_OPEN:
		open_queue(thread, record, OBJECT_EQ);
		break;
	case CALL_CNTR_OPEN:
		open_queue(thread, record, OBJECT_COUNTER);
		break;
	case CALL_WAIT_OPEN:
		open_queue(thread, record, OBJECT_WAIT);
		break;
	case CALL_POLL_OPEN:
		open_queue(thread, record, OBJECT_POLL);
		break;
	case CALL_TX_CONTEXT:
	case CALL_RX_CONTEXT:
	case CALL_STX_CONTEXT:
	case CALL_SRX_CONTEXT:
	case CALL_ALIAS:
		open_context(thread, record);
		break;
	default:
		worker_refuse(&record->head);
	}
}
