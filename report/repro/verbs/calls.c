/* The row and the words of each call of verbs. Requests are posted singly, with ibv_post_send. */
#include "base/message.h"
#include "format/names.h"
#include "format/verbs.h"
#include "report/repro/program.h"

#define KEPT_SETTINGS \
	(~(uint64_t)(VERBS_QP_CUR_STATE | VERBS_QP_EN_SQD_ASYNC_NOTIFY | VERBS_QP_ALT_PATH | \
		     VERBS_QP_PATH_MIG_STATE | VERBS_QP_CAP | VERBS_QP_RATE_LIMIT))
#define KEPT_RIGHTS \
	(VERBS_ACCESS_LOCAL_WRITE | VERBS_ACCESS_REMOTE_WRITE | VERBS_ACCESS_REMOTE_READ | \
	 VERBS_ACCESS_REMOTE_ATOMIC)

extern const char verbs_runtime[];

static uint64_t index_of_owner(const struct name_owner *owner)
{
	return index_in(owner->rank, ARRAY_ENDPOINT, owner->endpoint);
}

static void add_target(struct program *program, const struct kept_step *kept, bool atomic)
{
	const struct post_step *post = &kept->step.post;
	struct remote_address to =
		post->target_count ? post->targets[0] : (struct remote_address){.extent = NO_SLOT};
	struct listing *listing = &kept->rank->listing;

	listing_extend(listing, NULL,
		       atomic ? ", .wr.atomic = {.remote_addr = " : ", .wr.rdma = {");
	add_remote_address(program, listing, to);
	listing_extend(listing, NULL, atomic ? ", .rkey = " : ", ");
	add_remote_key(program, listing, to);
	listing_extend(listing, NULL, "}");
}

static void add_addressee(struct program *program, const struct kept_step *kept, uint64_t domain)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

	if (!owner)
		die("a datagram goes to a process that has no tape, so a C file cannot have it");
	listing_extend(&kept->rank->listing,
		       NUMBERS(domain, owner->rank->index, owner->rank->index,
			       index_of_owner(owner), as_request(kept->step.record)->qkey),
		       ", .wr.ud = {handle_for(#, #), address_of(#, #).qpn, $}");
}

/* Returns its QP or SRQ. */
static const struct declared *word_buffer(const struct kept_step *kept)
{
	const struct request_record *request = as_request(kept->step.record);
	const struct declared *owner = declared_object(kept->rank, request->object);
	enum action action = call_table[request->head.call].action;
	struct listing *listing = &kept->rank->listing;

	listing_add(listing, NUMBERS(owner->domain, request->len, seed_of(kept->step.post.label)),
		    action == ACTION_SEND    ? "outgoing(#, #);"
		    : action == ACTION_WRITE ? "filled(#, #, #);"
					     : "blank(#, #);");
	if (kept->may_fail)
		listing_add(listing, NULL, "op->may_fail = 1;");
	if (kept->step.post.has_wrong_local_key)
		listing_add(listing, NUMBERS(WRONG_KEY), "op->sge.lkey = $; /* no region's */");
	return owner;
}

static void word_receive(struct program *program, const struct kept_step *kept)
{
	const struct declared *owner = word_buffer(kept);

	(void)program;
	listing_add(&kept->rank->listing, NUMBERS(owner->index),
		    owner->array == ARRAY_ENDPOINT ? "POST(post_recv(qp[#], NULL));"
						   : "POST(post_recv(NULL, srq[#]));");
}

static void word_transmit(struct program *program, const struct kept_step *kept)
{
	const struct request_record *request = as_request(kept->step.record);
	enum action action = call_table[request->head.call].action;
	const struct declared *qp = word_buffer(kept);
	struct listing *listing = &kept->rank->listing;

	listing_add(listing, NUMBERS(qp->index),
		    "POST(post_send(qp[#], (struct ibv_send_wr){.opcode = %s, .send_flags = %s",
		    name_value(ROLE_WR_OPCODE, request->opcode).text,
		    say_constant(program, ROLE_SEND_FLAGS, request->send_flags));
	if (verbs_has_immediate(request->opcode))
		listing_extend(listing, NUMBERS((uint32_t)request->data), ", .imm_data = $");
	if (action != ACTION_SEND)
		add_target(program, kept, action == ACTION_ATOMIC);
	else if (qp->sends_datagrams)
		add_addressee(program, kept, qp->domain);
	listing_extend(listing, NULL, "}));");
}

static void word_qp(struct program *program, const struct kept_step *kept)
{
	const struct pair_record *record = as_pair(kept->step.record);
	struct rank *rank = kept->rank;
	struct declared *qp = declare(rank, ARRAY_ENDPOINT, record->object, record->parent);

	(void)program;
	if (record->type < VERBS_QPT_RC || record->type > VERBS_QPT_UD)
		die("a C file cannot have a QP of type %s",
		    name_value(ROLE_QP_TYPE, record->type).text);
	qp->sends_datagrams = record->type == VERBS_QPT_UD;
	listing_add(&rank->listing,
		    NUMBERS(qp->index, qp->domain, declared_object(rank, record->send_cq)->index,
			    declared_object(rank, record->recv_cq)->index, record->sq_sig_all != 0,
			    record->max_send_wr, record->max_recv_wr, record->max_inline_data),
		    "create_qp(#, #, (struct ibv_qp_init_attr){.qp_type = %s, .send_cq = "
		    "queue[#].handle, .recv_cq = queue[#].handle, .sq_sig_all = #, .cap = "
		    "{.max_send_wr = #, .max_recv_wr = #, .max_inline_data = #}",
		    name_value(ROLE_QP_TYPE, record->type).text);
	if (record->srq)
		listing_extend(&rank->listing, NUMBERS(declared_object(rank, record->srq)->index),
			       ", .srq = srq[#]");
	listing_extend(&rank->listing, NULL, "});");
}

static void add_setting(struct program *program, const struct kept_step *kept,
			const uint64_t *field, const char *member)
{
	const struct path_record *record = as_path(kept->step.record);
	unsigned place = (unsigned)(field - record_words(&record->head));
	enum role role = shape_field(call_shape(record->head.call), place)->role;

	/* These belong to the recorded machine. */
	if (field != &record->port && field != &record->pkey_index && field != &record->dest_qp)
		listing_extend(&kept->rank->listing, NULL, ".%s = %s, ", member,
			       say_constant(program, role, *field));
}

static enum section section_of_modify(const struct record *record)
{
	const struct path_record *path = as_path(record);

	if (path->mask & VERBS_QP_AV || path->state == VERBS_QPS_RTR ||
	    path->state == VERBS_QPS_RTS)
		return SECTION_CONNECTING;
	return path->state == VERBS_QPS_INIT ? SECTION_OPENING : SECTION_TRAFFIC;
}

static void word_modify(struct program *program, const struct kept_step *kept)
{
	const struct path_record *record = as_path(kept->step.record);
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);
	struct listing *listing = &kept->rank->listing;

	listing_add(listing, NUMBERS(declared_object(kept->rank, record->object)->index),
		    "modify_qp(#, %s, (struct ibv_qp_attr){",
		    say_constant(program, ROLE_QP_MASK, record->mask & KEPT_SETTINGS));
#define X(field, member, bit) \
	if (record->mask & VERBS_QP_##bit) \
		add_setting(program, kept, &record->field, #member);
	QP_SETTINGS(X)
#undef X
	if (record->mask & VERBS_QP_AV && owner)
		listing_extend(
			listing,
			NUMBERS(owner->rank->index, owner->rank->index, index_of_owner(owner)),
			".ah_attr = route_to(#), .dest_qp_num = address_of(#, #).qpn, ");
	else if (record->mask & VERBS_QP_AV)
		listing_extend(
			listing, NULL,
			".ah_attr = route_to(rank), .dest_qp_num = 0xfffffe /* nobody's */, ");
	listing_end_initializer(listing);
	listing_extend(listing, NULL, ");");
}

static void expose(struct program *program, const struct kept_step *kept, uint64_t index,
		   const struct extent *extent)
{
	const struct memory_record *record = as_memory(kept->step.record);

	listing_add(
		&kept->rank->listing,
		NUMBERS(index, declared_object(kept->rank, record->parent)->domain, extent->len),
		"expose(#, #, #, %s);",
		say_constant(program, ROLE_RIGHTS, record->rights & KEPT_RIGHTS));
}

static void word_region(struct program *program, const struct kept_step *kept)
{
	each_exposure(program, kept, expose);
}

static void word_deregister(struct program *program, const struct kept_step *kept)
{
	(void)program;
	close_extents(kept, "MUST(-ibv_dereg_mr(mr[#]));");
}

/* One device stands for all. */
static struct declared *declare_on_device(const struct kept_step *kept, enum array array)
{
	if (!kept->rank->objects.count)
		listing_add(&kept->rank->listing, NULL, "open_device();");
	return declare(kept->rank, array, as_open(kept->step.record)->object, 0);
}

static void word_pd(struct program *program, const struct kept_step *kept)
{
	uint64_t index = declare_on_device(kept, ARRAY_DOMAIN)->index;

	(void)program;
	listing_add(&kept->rank->listing, NUMBERS(index), "MADE(pd[#] = ibv_alloc_pd(device));");
}

static void word_parent_domain(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);

	(void)program;
	declare(kept->rank, ARRAY_COUNT, record->object, record->parent);
}

static void word_cq(struct program *program, const struct kept_step *kept)
{
	uint64_t index = declare_on_device(kept, ARRAY_QUEUE)->index;

	(void)program;
	listing_add(&kept->rank->listing, NUMBERS(index, as_open(kept->step.record)->size),
		    "MADE(queue[#].handle = ibv_create_cq(device, #, NULL, NULL, 0));");
}

static void word_resize(struct program *program, const struct kept_step *kept)
{
	const struct control_record *record = as_control(kept->step.record);

	(void)program;
	listing_add(&kept->rank->listing,
		    NUMBERS(declared_object(kept->rank, record->object)->index, record->value),
		    "MUST(-ibv_resize_cq(queue[#].handle, #));");
}

static void word_srq(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	const struct declared *srq =
		declare(kept->rank, ARRAY_TABLE, record->object, record->parent);

	(void)program;
	listing_add(&kept->rank->listing, NUMBERS(srq->index, srq->domain, record->size),
		    "MADE(srq[#] = ibv_create_srq(pd[#], &(struct ibv_srq_init_attr){.attr = "
		    "{.max_wr = #, .max_sge = 1}}));");
}

static const struct wording wordings[CALL_COUNT] = {
	[CALL_IBV_SEND] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_IBV_WRITE] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_IBV_READ] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_IBV_ATOMIC] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_SEND] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_SEND_IMM] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_WRITE] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_WRITE_IMM] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_READ] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_CMP_SWP] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_WR_FETCH_ADD] = {SECTION_TRAFFIC, .word = word_transmit},
	[CALL_IBV_RECV] = {SECTION_TRAFFIC, .word = word_receive},
	[CALL_IBV_SRQ_RECV] = {SECTION_TRAFFIC, .word = word_receive},

	[CALL_IBV_ALLOC_PD] = {SECTION_OPENING, .word = word_pd},
	[CALL_IBV_PD] = {SECTION_OPENING, .word = word_pd},
	[CALL_IBV_PARENT_DOMAIN] = {SECTION_OPENING, .word = word_parent_domain},
	[CALL_IBV_CREATE_CQ] = {SECTION_OPENING, .word = word_cq},
	[CALL_IBV_CREATE_CQ_EX] = {SECTION_OPENING, .word = word_cq},
	[CALL_IBV_RESIZE_CQ] = {SECTION_TRAFFIC, .word = word_resize},
	[CALL_IBV_CREATE_SRQ] = {SECTION_OPENING, .word = word_srq},
	[CALL_IBV_CREATE_SRQ_EX] = {SECTION_OPENING, .word = word_srq},
	[CALL_IBV_CREATE_QP] = {SECTION_OPENING, .word = word_qp},
	[CALL_IBV_CREATE_QP_EX] = {SECTION_OPENING, .word = word_qp},
	[CALL_IBV_MODIFY_QP] = {.section_of = section_of_modify, .word = word_modify},
	[CALL_IBV_REG_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_MR_IOVA] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_MR_IOVA2] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_MR_EX] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_DMABUF_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_DM_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_NULL_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REREG_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_DEREG_MR] = {SECTION_IF_IN_FAILURE, .word = word_deregister},

	/* The runtime makes these for itself, or has no use for them. */
	[CALL_IBV_OPEN_DEVICE] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DEVICE] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_CREATE_AH] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_CREATE_CHANNEL] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_REQ_NOTIFY_CQ] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_MODIFY_SRQ] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_CLOSE_DEVICE] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DEALLOC_PD] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_CHANNEL] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_CQ] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_SRQ] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_AH] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_QP] = {.section = SECTION_LEFT_OUT},
};

const struct dialect verbs_dialect = {
	.library = "ibverbs", .runtime = verbs_runtime, .wordings = wordings};
