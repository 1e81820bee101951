/* What the set-up of verbs means. */
#include "check/verbs/verbs.h"
#include "format/hash.h"

#include <sys/param.h>

enum { MAX_LMC = 7 };

static const struct {
	enum call call;
	enum object_kind kind;
} kinds[] = {
	{CALL_IBV_OPEN_DEVICE, KIND_DEVICE},	   {CALL_IBV_DEVICE, KIND_DEVICE},
	{CALL_IBV_CREATE_CHANNEL, KIND_SET},	   {CALL_IBV_CREATE_CQ, KIND_COMPLETIONS},
	{CALL_IBV_CREATE_CQ_EX, KIND_COMPLETIONS}, {CALL_IBV_CREATE_SRQ, KIND_ENDPOINT},
	{CALL_IBV_CREATE_SRQ_EX, KIND_ENDPOINT},   {CALL_IBV_CREATE_AH, KIND_ROUTE},
	{CALL_IBV_CREATE_QP, KIND_ENDPOINT},	   {CALL_IBV_CREATE_QP_EX, KIND_ENDPOINT},
};

/* Every shape that makes an object starts with it and its parent. */
static struct opening opening_of(const struct reading *reading, const struct record *record)
{
	const struct object *parent = map_get(&reading->process->objects, as_open(record)->parent);
	struct opening opening = {as_open(record)->object, KIND_OTHER,
				  .grant = parent ? parent->grant : (struct grant){0}};

	for (size_t i = 0; i < countof(kinds); i++)
		if (kinds[i].call == record->call)
			opening.kind = kinds[i].kind;
	return opening;
}

static void open_device(const struct reading *reading, const struct device_record *record)
{
	const char *name = reading_intern(reading, record_bytes(record, record->name));
	struct object *object = follow_open(
		reading, &(struct opening){record->object, KIND_DEVICE,
					   .grant = {name, name, .data_mask = UINT32_MAX,
						     .virtual_addresses = true,
						     .needs_local_keys = true, .pins_pages = true},
					   .is_domain = true});

	if (object)
		((struct device *)(object->details = NEW(struct device)))->limits = *record;
}

static struct route route_from(const struct object *object, uint64_t port, struct route route)
{
	const struct port_record *own = port_of(device_of(object), port);

	route.subnet = own ? own->subnet : 0;
	route.rail = hash_pair((uintptr_t)object->grant.device_name, port);
	return route;
}

static struct route route_of(const struct object *object, uint64_t port,
			     const struct path_record *record)
{
	struct bytes gid = record_bytes(record, record->dgid),
		     own = record_bytes(record, record->sgid);
	struct route route = route_from(
		object, port, (struct route){.global = record->is_global, .lid = record->dlid});

	memcpy(route.gid, gid.data, MIN(gid.size, GID_SIZE));
	memcpy(route.own_gid, own.data, MIN(own.size, GID_SIZE));
	return route;
}

static void open_route(const struct reading *reading, const struct path_record *record)
{
	struct opening opening = opening_of(reading, &record->head);
	struct object *object = follow_open(reading, &opening);

	if (object)
		*(struct route *)(object->details = NEW(struct route)) =
			route_of(object, record->port, record);
}

static void open_qp(const struct reading *reading, const struct pair_record *record)
{
	struct opening opening = opening_of(reading, &record->head);

	opening.has_work_queue = true;
	opening.grant.reliable = record->type == VERBS_QPT_RC || record->type >= VERBS_QPT_XRC_SEND;
	opening.grant.connected = record->type != VERBS_QPT_UD;
	opening.grant.hears_strangers = record->type == VERBS_QPT_UD;
	/* A write may pass a read, unless it is fenced. */
	opening.grant.order =
		(struct order){true,
			       {[WRITE_AFTER_WRITE] = AMONG_ALL, [READ_AFTER_WRITE] = AMONG_ALL},
			       {[WRITE_AFTER_WRITE] = UINT64_MAX, [READ_AFTER_WRITE] = UINT64_MAX}};
	opening.grant.transmit_depth = record->max_send_wr;
	opening.grant.receive_depth = record->max_recv_wr;

	struct object *object = follow_open(reading, &opening);

	if (!object)
		return;
	((struct qp *)(object->details = NEW(struct qp)))->made = *record;
	work_queue_of(object)->number = record->qpn;
	follow_bind(reading, object->id, record->send_cq,
		    BINDS_SENDS | (record->sq_sig_all ? 0 : BINDS_SELECTIVELY));
	follow_bind(reading, object->id, record->recv_cq, BINDS_RECEIVES);
	follow_bind(reading, object->id, record->srq, 0);
}

static void open_other(const struct reading *reading, const struct open_record *record)
{
	struct opening opening = opening_of(reading, &record->head);
	enum call call = record->head.call;
	uint64_t fields = call == CALL_IBV_CREATE_CQ ? VERBS_STANDARD_FIELDS : record->fields;

	opening.is_domain = call == CALL_IBV_ALLOC_PD || call == CALL_IBV_PD;
	opening.shares_receives = true;
	opening.size = record->size;
	opening.set = record->wait_set;
	opening.gives_length = fields & VERBS_WC_EX_WITH_BYTE_LEN;
	opening.gives_data = fields & VERBS_WC_EX_WITH_IMM;
	if (opening.kind == KIND_ENDPOINT)
		opening.grant.receive_depth = record->size;

	const struct object *channel =
		opening.kind == KIND_COMPLETIONS
			? object_find(reading->process, record->wait_set, KIND_SET)
			: NULL;

	/* A tape that starts late may lack the call that armed it. */
	if (channel)
		opening.arming = record->head.time < reading->process->edge ? ARMED : UNARMED;

	struct object *object = follow_open(reading, &opening);

	if (object && channel)
		object->details = duplicate(&(struct cq){.channel = channel}, sizeof(struct cq));
}

static void note_port(const struct reading *reading, const struct port_record *record)
{
	struct object *object = object_find(reading->process, record->object, KIND_DEVICE);
	struct device *device = object && record->port < MAX_PORTS ? object->details : NULL;
	struct bytes gids = record_bytes(record, record->gids);

	if (device && record->head.call == CALL_IBV_QUERY_PORT)
		device->told_lids[record->port] = record->lid;
	if (!device || record->head.call == CALL_IBV_QUERY_PORT ||
	    device->ports[record->port].head.size)
		return;
	device->ports[record->port] = *record;
	object->details = device =
		reallocate(device, 1,
			   sizeof(*device) + (device->gid_count + gids.size / GID_SIZE) *
						     sizeof(*device->gids));
	for (size_t at = 0; at + GID_SIZE <= gids.size; at += GID_SIZE) {
		device->gids[device->gid_count].port = record->port;
		device->gids[device->gid_count].index = at / GID_SIZE;
		memcpy(device->gids[device->gid_count++].gid, gids.data + at, GID_SIZE);
	}
}

/* A LID is looked for on the same rail first, and then on any where it is the only one. */
static struct name name_at(const struct route *route, uint64_t number)
{
	if (route->global)
		return (struct name){.key = hash_pair(hash_bytes(route->gid, GID_SIZE), number)};

	uint64_t in_subnet = hash_pair(hash_pair(route->subnet, route->lid), number);

	return (struct name){hash_pair(in_subnet, route->rail), .port_key = in_subnet};
}

struct fabric_address *verbs_address_at(const struct reading *reading, const struct route *route,
					uint64_t number)
{
	return reading_address(reading, name_at(route, number));
}

static void claim_gid(const struct reading *reading, struct object *qp, const unsigned char *gid)
{
	struct route route = {.global = true};

	if (!memcmp(gid, route.gid, GID_SIZE))
		return;
	memcpy(route.gid, gid, GID_SIZE);
	follow_claim(reading, qp, verbs_address_at(reading, &route, qp_of(qp)->made.qpn));
}

static void claim_port(const struct reading *reading, struct object *qp, uint64_t number)
{
	const struct device *device = device_of(qp);
	const struct port_record *port = port_of(device, number);

	if (!port)
		return;

	uint64_t told = device->told_lids[number], lid = told ? told : port->lid;

	for (size_t i = 0; i < device->gid_count; i++)
		if (device->gids[i].port == number)
			claim_gid(reading, qp, device->gids[i].gid);
	for (uint64_t path = 0; lid && path < 1U << MIN(port->lmc, MAX_LMC); path++) {
		struct route route = route_from(qp, number, (struct route){.lid = lid + path});
		struct fabric_address *address =
			verbs_address_at(reading, &route, qp_of(qp)->made.qpn);

		follow_claim(reading, qp, address);
		follow_claim(reading, qp, address->wildcard);
	}
}

static void open_xrc_queue(const struct reading *reading, const struct open_record *record)
{
	open_qp(reading, &(struct pair_record){record->head, record->object, record->parent,
					       VERBS_QPT_XRC_RECV, record->srqn | NUMBER_OF_SRQ,
					       .recv_cq = record->cq, .max_recv_wr = record->size});

	struct object *object = map_get(&reading->process->objects, record->object);

	if (!work_queue_of(object))
		return;
	work_queue_of(object)->ready = true;
	((struct qp *)object->details)->settings.state = VERBS_QPS_RTS;
	for (uint64_t port = 0; port < MAX_PORTS; port++)
		claim_port(reading, object, port);
}

static void merge_settings(struct path_record *settings, const struct path_record *record)
{
#define X(field, member, bit) \
	settings->field = record->mask & VERBS_QP_##bit ? record->field : settings->field;
	QP_SETTINGS(X)
#undef X
	settings->mask |= record->mask;
}

static void modify(const struct reading *reading, const struct path_record *record)
{
	struct object *object = map_get(&reading->process->objects, record->object);
	struct qp *qp = work_queue_of(object) ? object->details : NULL;

	if (!qp)
		return;
	if (record->mask & VERBS_QP_STATE && record->state == VERBS_QPS_RESET &&
	    qp->settings.state) {
		follow_reset(reading, object);
		*qp = (struct qp){.made = qp->made, .failures = qp->failures};
	}
	merge_settings(&qp->settings, record);
	work_queue_of(object)->drained = qp->settings.state == VERBS_QPS_ERR;
	work_queue_of(object)->ready = qp->settings.state >= VERBS_QPS_RTR;
	if (record->mask & VERBS_QP_PORT)
		claim_port(reading, object, qp->settings.port);
	if (record->mask & VERBS_QP_AV) {
		qp->route = route_of(object, qp->settings.port, record);
		qp->connected = reading_origin(reading);
		claim_gid(reading, object, qp->route.own_gid);
		follow_aim(reading, object,
			   verbs_address_at(reading, &qp->route, qp->settings.dest_qp));
	}
}

static unsigned when(uint64_t condition, unsigned bits)
{
	return condition ? bits : 0;
}

/* Memory of a device has no address in the process. */
static void translate_register(const struct reading *reading, const struct memory_record *record)
{
	uint64_t rights = record->rights;

	follow_register(
		reading,
		&(struct registration){
			record->object,
			record->parent,
			record->replaces,
			{record->buf ? record->buf : record->iova, record->len, record->key,
			 record->lkey, record->iova,
			 .rights = when(rights & VERBS_ACCESS_REMOTE_READ, RIGHT_REMOTE_READ) |
				   when(rights & VERBS_ACCESS_REMOTE_WRITE, RIGHT_REMOTE_WRITE) |
				   when(rights & VERBS_ACCESS_REMOTE_ATOMIC, RIGHT_REMOTE_ATOMIC) |
				   when(rights & VERBS_ACCESS_LOCAL_WRITE, RIGHT_LOCAL_WRITE),
			 .relaxed = rights & VERBS_ACCESS_RELAXED_ORDERING},
			true});
}

void verbs_translate_failure(const struct reading *reading, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action != ACTION_MODIFY && action != ACTION_CLOSE)
		return;

	struct object *object = map_get(&reading->process->objects, as_control(record)->object);
	struct qp *qp = work_queue_of(object) ? object->details : NULL;
	struct device *device =
		object && object->grant.device ? object->grant.device->details : NULL;

	if (action == ACTION_MODIFY && qp)
		qp->failures.state_at_modify = work_queue_of(object)->first_error.process
						       ? VERBS_QPS_ERR
						       : qp->settings.state;
	if (action == ACTION_CLOSE && device && record_unfinished(record)) {
		device->stuck = reading_origin(reading);
		device->stuck_call = *as_control(record);
	}
}

void verbs_translate_setup(const struct reading *reading, const struct record *record)
{
	enum action action = call_table[record->call].action;
	enum shape shape = call_table[record->call].shape;

	if (shape == SHAPE_port)
		note_port(reading, as_port(record));
	else if (shape == SHAPE_device)
		open_device(reading, as_device(record));
	else if (shape == SHAPE_pair)
		open_qp(reading, as_pair(record));
	else if (action == ACTION_OPEN && shape == SHAPE_path)
		open_route(reading, as_path(record));
	else if (action == ACTION_OPEN && as_open(record)->cq)
		open_xrc_queue(reading, as_open(record));
	else if (action == ACTION_OPEN)
		open_other(reading, as_open(record));
	else if (action == ACTION_MODIFY)
		modify(reading, as_path(record));
	else if (action == ACTION_REGISTER)
		translate_register(reading, as_memory(record));
	else if (action == ACTION_CLOSE)
		follow_close(reading, as_control(record)->object);
	else if (action == ACTION_BYPASS && as_notice(record)->is_scoped)
		follow_scoped_bypass(reading, as_notice(record)->object);
	else if (action == ACTION_BYPASS)
		follow_bypass(reading);
	else if (record->call == CALL_IBV_RESIZE_CQ)
		follow_resize(reading, as_control(record)->object, as_control(record)->value);
}
