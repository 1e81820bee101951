/* Words devices, QPs and routes. A value that was a mistake is written as it was. */
#include <sys/param.h>

#include "base/message.h"
#include "format/names.h"
#include "format/verbs.h"
#include "report/repro/verbs/wording.h"

#define KEPT_SETTINGS \
	(~(uint64_t)(VERBS_QP_CUR_STATE | VERBS_QP_EN_SQD_ASYNC_NOTIFY | VERBS_QP_ALT_PATH | \
		     VERBS_QP_PATH_MIG_STATE | VERBS_QP_CAP | VERBS_QP_RATE_LIMIT))
#define IN_DEVICE_NAMES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool opens_device(const struct kept_step *kept)
{
	return is_call(kept, CALL_IBV_OPEN_DEVICE) || is_call(kept, CALL_IBV_DEVICE);
}

/* One device stands for all: the first of which a port was used. NULL if there is none. */
static const struct kept_step *device_of_rank(const struct program *program,
					      const struct rank *rank)
{
	vector_each(kept, &program->steps)
		if (kept->rank == rank && opens_device(kept) && kept->step.call.port)
			return kept;
	return NULL;
}

static const struct port_record *port_of_rank(const struct program *program,
					      const struct rank *rank)
{
	static const struct port_record unknown = {.port = 1, .active_mtu = VERBS_MTU_4096};
	const struct kept_step *device = device_of_rank(program, rank);

	return device ? device->step.call.port : &unknown;
}

static const char *family_of(const struct path_record *path, uint64_t field)
{
	static const unsigned char zeros[GID_SIZE], mapped[12] = {[10] = 0xff, 0xff};
	struct bytes gid = record_bytes(path, field);

	if (gid.size != GID_SIZE || !memcmp(gid.data, zeros, GID_SIZE))
		return NULL;
	return memcmp(gid.data, mapped, sizeof(mapped)) ? "IPV6" : "IPV4";
}

static bool has_sound_gids(const struct path_record *path)
{
	const char *own = family_of(path, path->sgid), *far = family_of(path, path->dgid);

	return own && far && !strcmp(own, far);
}

static const struct path_record *first_sound_route(const struct program *program,
						   const struct rank *rank)
{
	vector_each(kept, &program->steps)
		if (kept->rank == rank &&
		    (is_call(kept, CALL_IBV_MODIFY_QP) || is_call(kept, CALL_IBV_CREATE_AH)) &&
		    has_sound_gids(as_path(kept->step.record)))
			return as_path(kept->step.record);
	return NULL;
}

void word_device(const struct kept_step *kept, const struct program *program, uint64_t id)
{
	const struct kept_step *device = device_of_rank(program, kept->rank);
	const struct path_record *route = first_sound_route(program, kept->rank);
	struct listing *listing = &kept->rank->listing;

	vector_each(other, &program->steps)
		if (!device && other->rank == kept->rank && opens_device(other) &&
		    as_device(other->step.record)->object == id)
			device = other;

	char *name = device ? record_text(device->step.record, as_device(device->step.record)->name)
			    : format("%s", "");

	listing_add(listing, NUMBERS(port_of_rank(program, kept->rank)->port),
		    "open_device(\"%.64s\", #, ", name[strspn(name, IN_DEVICE_NAMES)] ? "" : name);
	listing_extend(listing, NUMBERS(route ? (uint8_t)route->sgid_index : 0),
		       route ? "#);" : "-1);");
	free(name);
}

void add_limited(const struct kept_step *kept, uint64_t value, const char *limit)
{
	/* No device has limits as low as that. */
	if (has_failed(kept) || value <= 1)
		listing_extend(&kept->rank->listing, NUMBERS((uint32_t)value), "#");
	else
		listing_extend(&kept->rank->listing, NUMBERS(MIN(value, INT32_MAX)),
			       "MIN(#, limits.%s)", limit);
}

static void add_capacity(const struct kept_step *kept, const char *member, uint64_t value,
			 const char *limit)
{
	listing_extend(&kept->rank->listing, NULL, ".%s = ", member);
	add_limited(kept, value, limit);
	listing_extend(&kept->rank->listing, NULL, ", ");
}

void word_qp(struct program *program, const struct kept_step *kept)
{
	const struct pair_record *record = as_pair(kept->step.record);
	struct rank *rank = kept->rank;
	struct listing *listing = &rank->listing;
	bool is_of_id = kept->step.is_nested;
	struct declared *qp = declare(rank, ARRAY_ENDPOINT, record->object, record->parent);

	if (record->type < VERBS_QPT_RC || record->type > VERBS_QPT_UD)
		die("a C file cannot have a QP of type %s",
		    name_value(ROLE_QP_TYPE, record->type).text);
	qp->sends_datagrams = record->type == VERBS_QPT_UD;
	if (is_of_id)
		listing_add(listing, NUMBERS(manager_id_before(program, kept), qp->domain),
			    "MUST_CM(rdma_create_qp(id[#], pd[#], ");
	else
		listing_add(listing, NUMBERS(qp->index, qp->domain),
			    "MADE(qp[#] = ibv_create_qp(pd[#], ");
	listing_extend(listing,
		       NUMBERS(declared_object(rank, record->send_cq)->index,
			       declared_object(rank, record->recv_cq)->index,
			       record->sq_sig_all != 0),
		       "&(struct ibv_qp_init_attr){.qp_type = %s, .send_cq = queue[#].handle, "
		       ".recv_cq = queue[#].handle, .sq_sig_all = #, ",
		       name_value(ROLE_QP_TYPE, record->type).text);
	if (record->srq)
		listing_extend(listing, NUMBERS(declared_object(rank, record->srq)->index),
			       ".srq = srq[#], ");
	listing_extend(listing, NULL, ".cap = {");
	add_capacity(kept, "max_send_wr", record->max_send_wr, "max_qp_wr");
	add_capacity(kept, "max_recv_wr", record->max_recv_wr, "max_qp_wr");
	/* The file's own requests have one element. */
	add_capacity(kept, "max_send_sge", has_failed(kept) ? record->max_send_sge : 1, "max_sge");
	add_capacity(kept, "max_recv_sge", has_failed(kept) ? record->max_recv_sge : 1, "max_sge");
	listing_extend(listing, NUMBERS((uint32_t)record->max_inline_data),
		       ".max_inline_data = #}}));");
	if (is_of_id)
		listing_add(listing, NUMBERS(qp->index, manager_id_before(program, kept)),
			    "qp[#] = id[#]->qp;");
	else
		listing_add(listing, NUMBERS(qp->index), "publish_qp(#);");
}

static void add_port(const struct program *program, const struct kept_step *kept)
{
	const struct kept_step *device = device_of_rank(program, kept->rank);
	uint64_t port = as_path(kept->step.record)->port;
	bool is_wrong = has_failed(kept) &&
			(!device || !port || port > as_device(device->step.record)->ports);

	listing_extend(&kept->rank->listing, NUMBERS((uint8_t)port),
		       is_wrong ? "#" : "port_number");
}

static void add_route(const struct program *program, const struct kept_step *kept,
		      const struct name_owner *owner)
{
	const struct path_record *path = as_path(kept->step.record);
	const char *own = family_of(path, path->sgid), *far = family_of(path, path->dgid);
	bool on_ethernet =
		port_of_rank(program, kept->rank)->link_layer == VERBS_LINK_LAYER_ETHERNET;
	struct listing *listing = &kept->rank->listing;
	const uint64_t *peer =
		NUMBERS(owner ? owner->rank->index : 0,
			owner ? index_in(owner->rank, ARRAY_ENDPOINT, owner->endpoint) : 0);
	const char *to = owner ? "address_of(#, #)" : "own";

	if (!path->is_global && on_ethernet) {
		listing_extend(listing, NUMBERS((uint16_t)path->dlid),
			       "(struct ibv_ah_attr){.dlid = #, .port_num = port_number}");
	} else if (!path->is_global || has_sound_gids(path)) {
		listing_extend(listing, peer, "route_to(%s)", to);
	} else {
		listing_extend(listing, peer, "route_between(%s, %s, ", to, far ? far : "NO_GID");
		if (own)
			listing_extend(listing, NULL, "index_by_family[%s])", own);
		else
			listing_extend(listing, NUMBERS((uint8_t)path->sgid_index), "#)");
	}
}

/* Both ends come down alike on a smaller port, so that a difference or an excess stays. */
static void add_mtu(struct program *program, const struct kept_step *kept)
{
	uint64_t own = as_path(kept->step.record)->path_mtu,
		 active = port_of_rank(program, kept->rank)->active_mtu;
	uint64_t needed = MIN(MAX(own, kept->step.peer.mtu), active);

	if (verbs_mtu_bytes(own) && verbs_mtu_bytes(needed))
		listing_extend(&kept->rank->listing, NULL, "mtu_if_port_has(%s, %s)",
			       say_constant(program, ROLE_MTU, own),
			       say_constant(program, ROLE_MTU, needed));
	else
		listing_extend(&kept->rank->listing, NUMBERS((uint32_t)own), "#");
}

static void add_setting(struct program *program, const struct kept_step *kept,
			const uint64_t *field, const char *member)
{
	const struct path_record *record = as_path(kept->step.record);
	unsigned place = (unsigned)(field - record_words(&record->head));
	struct listing *listing = &kept->rank->listing;

	/* These belong to the recorded fabric. */
	if (field == &record->dest_qp || (field == &record->pkey_index && !has_failed(kept)))
		return;
	listing_extend(listing, NULL, ".%s = ", member);
	if (field == &record->port)
		add_port(program, kept);
	else if (field == &record->path_mtu)
		add_mtu(program, kept);
	else if (field == &record->max_rd_atomic)
		add_limited(kept, (uint8_t)*field, "max_qp_init_rd_atom");
	else if (field == &record->max_dest_rd_atomic)
		add_limited(kept, (uint8_t)*field, "max_qp_rd_atom");
	else
		listing_extend(listing, NULL, "%s",
			       say_constant(program,
					    shape_field(call_shape(record->head.call), place)->role,
					    *field));
	listing_extend(listing, NULL, ", ");
}

void word_modify(struct program *program, const struct kept_step *kept)
{
	const struct path_record *record = as_path(kept->step.record);
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);
	struct listing *listing = &kept->rank->listing;

	listing_add(listing, NUMBERS(declared_object(kept->rank, record->object)->index),
		    "MUST(-ibv_modify_qp(qp[#], &(struct ibv_qp_attr){");
#define X(field, member, bit) \
	if (record->mask & VERBS_QP_##bit) \
		add_setting(program, kept, &record->field, #member);
	QP_SETTINGS(X)
#undef X
	if (record->mask & VERBS_QP_AV) {
		listing_extend(listing, NULL, ".ah_attr = ");
		add_route(program, kept, owner);
		listing_extend(listing, NULL, ", ");
	}
	if (record->mask & VERBS_QP_DEST_QPN && owner)
		listing_extend(listing,
			       NUMBERS(owner->rank->index,
				       index_in(owner->rank, ARRAY_ENDPOINT, owner->endpoint)),
			       ".dest_qp_num = address_of(#, #).qpn, ");
	else if (record->mask & VERBS_QP_DEST_QPN)
		listing_extend(listing, NULL, ".dest_qp_num = 0xfffffe /* nobody's */, ");
	listing_end_initializer(listing);
	listing_extend(
		listing, NULL, ", %s));",
		say_constant(program, ROLE_QP_MASK,
			     record->mask & (has_failed(kept) ? UINT32_MAX : KEPT_SETTINGS)));
}

/* The file makes the other handles when a datagram needs them. */
void word_failed_handle(struct program *program, const struct kept_step *kept)
{
	struct listing *listing = &kept->rank->listing;

	if (!has_failed(kept))
		return;
	listing_add(listing, NULL, "struct ibv_ah_attr route = ");
	add_route(program, kept, NULL);
	listing_extend(listing, NULL, ";");
	listing_add(listing, NULL, "route.port_num = ");
	add_port(program, kept);
	listing_extend(listing, NULL, ";");
	listing_add(
		listing,
		NUMBERS(declared_object(kept->rank, as_path(kept->step.record)->parent)->domain),
		"MADE(ibv_create_ah(pd[#], &route));");
}
