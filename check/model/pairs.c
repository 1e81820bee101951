#include "check/model/pairs.h"

#include "check/model/names.h"
#include "check/model/transfers.h"
#include "format/ofi.h"

#include <sys/param.h>

enum { MAX_LMC = 7, MAX_SEARCHED = 65536 };

static void open_device(struct model *model, const struct device_record *record)
{
	struct object *object =
		object_create(model, &record->head, record->object, NULL, KIND_DEVICE);

	if (!object)
		return;
	object->device = NEW(struct device);
	object->device->limits = *record;
	object->grant = (struct grant){
		.provider = provider_named(model, record_bytes(record, record->name)),
		.device = object,
		.domain = object,
		.data_mask = UINT32_MAX,
		.virtual_addresses = true};
	object->grant.device_name = object->grant.provider;
}

static struct route route_of(const struct path_record *record)
{
	struct bytes gid = record_bytes(record, record->dgid),
		     own = record_bytes(record, record->sgid);
	struct route route = {.global = record->is_global, .lid = record->dlid};

	memcpy(route.gid, gid.data, MIN(gid.size, GID_SIZE));
	memcpy(route.own_gid, own.data, MIN(own.size, GID_SIZE));
	return route;
}

static void bind_queue(struct endpoint *endpoint, const struct process *process, uint64_t id,
		       uint64_t flags)
{
	struct object *queue = object_find(process, id, KIND_COMPLETIONS);

	if (queue)
		endpoint_bind(endpoint, queue, flags);
}

static void open_qp(struct model *model, struct object *object, const struct pair_record *record)
{
	struct endpoint *endpoint = object->endpoint;
	struct object *srq = object_find(model->process, record->srq, KIND_ENDPOINT);

	endpoint->pair = NEW(struct pair);
	endpoint->pair->made = *record;
	bind_queue(endpoint, model->process, record->send_cq,
		   OFI_SEND | (record->sq_sig_all ? 0 : OFI_SELECTIVE_COMPLETION));
	bind_queue(endpoint, model->process, record->recv_cq, OFI_RECV);
	if (srq)
		endpoint_bind(endpoint, srq, 0);
	object->grant.reliable = record->type == VERBS_QPT_RC;
	object->grant.connected = record->type != VERBS_QPT_UD;
	object->grant.order = OFI_ORDER_SAS | OFI_ORDER_SAW | OFI_ORDER_WAW | OFI_ORDER_RAW;
	object->grant.transmit_depth = record->max_send_wr;
}

void pairs_open(struct model *model, const struct record *record)
{
	enum shape shape = call_table[record->call].shape;
	const struct open_record *opening = as_open(record);
	const struct object *parent = map_get(&model->process->objects, opening->parent);
	struct object *object;

	if (shape == SHAPE_device) {
		open_device(model, as_device(record));
	} else if (shape == SHAPE_path) {
		if ((object = object_create(model, record, opening->object, parent, KIND_ROUTE)))
			*(object->route = NEW(struct route)) = route_of(as_path(record));
	} else if ((object =
			    object_create(model, record, opening->object, parent, KIND_ENDPOINT))) {
		endpoint_start(object);
		open_qp(model, object, as_pair(record));
	}
}

void pairs_note_port(struct model *model, const struct port_record *record)
{
	struct object *object = object_find(model->process, record->object, KIND_DEVICE);

	if (!object || record->port >= MAX_PORTS)
		return;
	if (record->head.call == CALL_IBV_QUERY_PORT)
		object->device->told_lids[record->port] = record->lid;
	else if (!object->device->ports[record->port])
		object->device->ports[record->port] = duplicate(record, record->head.size);
}

const struct port_record *pair_port(const struct object *qp)
{
	uint64_t port = pair_of(qp)->settings.port;

	return qp->grant.device && port < MAX_PORTS ? qp->grant.device->device->ports[port] : NULL;
}

static uint64_t key_by_gid(const unsigned char *gid, uint64_t number)
{
	return hash_pair(hash_bytes(gid, GID_SIZE), number);
}

static uint64_t key_by_lid(uint64_t lid, uint64_t number)
{
	return hash_pair(lid, number);
}

static struct node *node_at(struct model *model, const struct route *route, uint64_t number)
{
	return names_node(model, route->global ? key_by_gid(route->gid, number)
					       : key_by_lid(route->lid, number));
}

static void claim_gid(struct model *model, struct object *qp, const unsigned char *gid)
{
	static const unsigned char none[GID_SIZE];

	if (memcmp(gid, none, GID_SIZE) != 0)
		names_claim(model, names_node(model, key_by_gid(gid, pair_of(qp)->made.qpn)), qp);
}

static void claim_port(struct model *model, struct object *qp)
{
	const struct port_record *port = pair_port(qp);

	if (!port)
		return;

	struct bytes gids = record_bytes(port, port->gids);
	uint64_t told = qp->grant.device->device->told_lids[port->port],
		 lid = told ? told : port->lid;

	for (size_t at = 0; at + GID_SIZE <= gids.size; at += GID_SIZE)
		claim_gid(model, qp, gids.data + at);
	for (uint64_t path = 0; lid && path < 1U << MIN(port->lmc, MAX_LMC); path++)
		names_claim(model, names_node(model, key_by_lid(lid + path, pair_of(qp)->made.qpn)),
			    qp);
}

/* What was posted is gone, without completions. */
static void reset(struct model *model, struct object *qp)
{
	struct pair *pair = pair_of(qp);

	list_each_safe(operation, &model->process->open, struct operation, open) {
		if (operation->endpoint == qp) {
			operation->cancelled = operation->guessed = true;
			transfers_finish(model, operation);
		}
	}
	*pair = (struct pair){.made = pair->made, .resets = pair->resets + 1};
	qp->endpoint->peer_node = NULL;
}

static void merge_settings(struct path_record *settings, const struct path_record *record)
{
#define X(field, member, bit) \
	settings->field = record->mask & VERBS_QP_##bit ? record->field : settings->field;
	QP_SETTINGS(X)
#undef X
	settings->mask |= record->mask;
}

void pairs_modify(struct model *model, const struct path_record *record)
{
	struct object *qp = map_get(&model->process->objects, record->object);
	struct pair *pair = pair_of(qp);

	if (!pair)
		return;
	if (record->mask & VERBS_QP_STATE && record->state == VERBS_QPS_RESET &&
	    pair->settings.state)
		reset(model, qp);
	merge_settings(&pair->settings, record);
	pair->drained = pair->settings.state == VERBS_QPS_ERR;
	if (record->mask & VERBS_QP_PORT)
		claim_port(model, qp);
	if (record->mask & VERBS_QP_AV) {
		pair->route = route_of(record);
		pair->connected = model_origin(model, &record->head);
		claim_gid(model, qp, pair->route.own_gid);
		qp->endpoint->peer_node = node_at(model, &pair->route, pair->settings.dest_qp);
		NOTIFY(model, inserted, qp->endpoint->peer_node);
	}
}

void pairs_event(struct model *model, const struct async_record *record)
{
	struct pair *pair = pair_of(map_get(&model->process->objects, record->other));

	if (pair && record->err && !pair->first_error.process)
		pair->first_error = model_origin(model, &record->head);
}

void pairs_describe(struct model *model, struct operation *operation,
		    const struct request_record *record)
{
	struct pair *pair = pair_of(operation->endpoint);
	const struct object *handle = object_find(model->process, record->ah, KIND_ROUTE);

	operation->lkey = record->lkey;
	if (!pair || operation->action == ACTION_RECEIVE)
		return;
	/* The acknowledgement comes from the other adapter, which then has the data. */
	operation->delivery_complete = operation->endpoint->grant.reliable;
	operation->cancelled = pair->drained;
	pair->reads += operation->action == ACTION_READ || operation->action == ACTION_ATOMIC;
	if (handle) {
		operation->node = node_at(model, handle->route, record->qpn);
		operation->key = record->qkey;
	}
}

struct object *pair_of_entry(const struct process *process, const struct completion_record *entry)
{
	struct object *qp = call_table[entry->head.call].shape == SHAPE_wc
				    ? map_get(&process->objects, as_wc(&entry->head)->qp)
				    : NULL;

	return pair_of(qp) ? qp : NULL;
}

struct object *pair_peer(const struct object *qp)
{
	const struct node *node = qp->endpoint->peer_node;

	return node && pair_of(node->owner) ? node->owner : NULL;
}

bool pair_is_down(const struct object *endpoint)
{
	const struct pair *pair = pair_of(endpoint);

	return pair &&
	       (pair->drained || pair->first_error.process || pair->settings.state < VERBS_QPS_RTR);
}

/* An unsignalled request can fail too. If several have the id, one that aims amiss is the
 * likeliest. */
static struct operation *find_transmit(const struct pair *pair,
				       const struct completion_record *entry)
{
	struct operation *first = NULL;
	unsigned left = MAX_SEARCHED;

	list_each(operation, &pair->transmits, struct operation, counted) {
		if (!left--)
			break;
		if (operation->context != entry->context || (!operation->signalled && !entry->err))
			continue;
		if (!entry->err || operation->signalled || pair->first_error.process)
			return first ? first : operation;
		if (operation->action != ACTION_SEND && operation->target && !operation->region)
			return operation;
		first = first ? first : operation;
	}
	return first;
}

static struct operation *find_receive(const struct object *qp,
				      const struct completion_record *entry)
{
	unsigned left = MAX_SEARCHED;

	list_each(receive, &qp->endpoint->mailbox->receives, struct operation, waiting) {
		if (!left--)
			break;
		if (receive->context == entry->context)
			return receive;
	}
	return NULL;
}

static void note_error(struct model *model, struct pair *pair,
		       const struct completion_record *entry)
{
	if (record_error(entry->err) == ECANCELED)
		pair->flushed++;
	if (!pair->first_error.process && !pair->drained)
		pair->first_error = model_origin(model, &entry->head);
}

struct operation *pairs_complete(struct model *model, struct object *qp, const struct object *queue,
				 const struct completion_record *entry)
{
	struct pair *pair = pair_of(qp);
	struct object *const *queues = qp->endpoint->completions;
	bool arrival = entry->flags & (OFI_RECV | OFI_REMOTE_WRITE);
	struct operation *operation =
		!arrival && queues[SIDE_TRANSMIT] == queue ? find_transmit(pair, entry) : NULL;

	if (entry->err)
		note_error(model, pair, entry);
	if (!operation)
		return (arrival || entry->err) && queues[SIDE_RECEIVE] == queue
			       ? find_receive(qp, entry)
			       : NULL;
	list_each_safe(earlier, &pair->transmits, struct operation, counted) {
		if (earlier == operation || earlier->signalled)
			break;
		earlier->guessed = entry->err;
		transfers_finish(model, earlier);
	}
	return operation;
}
