/* The row and the words of each call of verbs. Requests are posted with ibv_post_send. */
#include "base/message.h"
#include "format/names.h"
#include "format/verbs.h"
#include "report/repro/verbs/wording.h"

#define KEPT_RIGHTS \
	(VERBS_ACCESS_LOCAL_WRITE | VERBS_ACCESS_REMOTE_WRITE | VERBS_ACCESS_REMOTE_READ | \
	 VERBS_ACCESS_REMOTE_ATOMIC)

extern const char verbs_runtime[], manager_runtime[];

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
	if (is_named_flag(program, kept))
		listing_extend(listing, NULL, ", .%s = 1",
			       as_request(kept->step.record)->opcode == VERBS_WR_ATOMIC_CMP_AND_SWP
				       ? "swap"
				       : "compare_add");
	listing_extend(listing, NULL, "}");
}

static void add_addressee(struct program *program, const struct kept_step *kept, uint64_t domain)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

	if (!owner)
		die("a datagram goes to a process that has no tape, so a C file cannot have it");
	listing_extend(&kept->rank->listing,
		       NUMBERS(domain, owner->rank->index, index_of_owner(owner),
			       owner->rank->index, index_of_owner(owner),
			       as_request(kept->step.record)->qkey),
		       ", .wr.ud = {handle_for(#, #, #), address_of(#, #).qpn, $}");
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

	listing_add(&kept->rank->listing, NUMBERS(owner->index), "%s(post_recv(%s));",
		    is_given_up_at(program, kept) ? "POST_ONCE" : "POST",
		    owner->array == ARRAY_ENDPOINT ? "qp[#], NULL" : "NULL, srq[#]");
}

/* Half of the delay is more than a mere late receive explains. */
static void word_deadline(const struct program *program, const struct kept_step *send)
{
	vector_each(kept, &program->steps)
		if (kept->rank == send->rank && kept->step.kind == STEP_WAIT &&
		    kept->step.wait.operation == send->step.post.operation)
			listing_add(&send->rank->listing,
				    NUMBERS((uint64_t)(kept->step.time - send->step.time) / 2000),
				    "op->due = now() + # / 1e6;");
}

static void word_transmit(struct program *program, const struct kept_step *kept)
{
	const struct request_record *request = as_request(kept->step.record);
	enum action action = call_table[request->head.call].action;
	const struct declared *qp = word_buffer(kept);
	struct listing *listing = &kept->rank->listing;
	bool is_tried_once = is_given_up_at(program, kept);

	if (program->finding && program->finding->cause == CAUSE_SEND_DELAYED &&
	    is_named(program, kept))
		word_deadline(program, kept);
	listing_add(listing, NUMBERS(qp->index),
		    "%s(struct ibv_send_wr){.opcode = %s, .send_flags = %s",
		    kept->waits_for_next ? "chain("
		    : is_tried_once	 ? "POST_ONCE(post_send(qp[#], "
					 : "POST(post_send(qp[#], ",
		    name_value(ROLE_WR_OPCODE, request->opcode).text,
		    say_constant(program, ROLE_SEND_FLAGS, request->send_flags));
	if (verbs_has_immediate(request->opcode))
		listing_extend(listing, NUMBERS((uint32_t)request->data), ", .imm_data = $");
	if (action != ACTION_SEND)
		add_target(program, kept, action == ACTION_ATOMIC);
	else if (qp->sends_datagrams)
		add_addressee(program, kept, qp->domain);
	listing_extend(listing, NULL, kept->waits_for_next ? "});" : "}));");
}

static enum section section_of_modify(const struct record *record)
{
	const struct path_record *path = as_path(record);

	if (path->mask & VERBS_QP_AV || path->state == VERBS_QPS_RTR ||
	    path->state == VERBS_QPS_RTS)
		return SECTION_CONNECTING;
	return path->state == VERBS_QPS_INIT ? SECTION_OPENING : SECTION_TRAFFIC;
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

static bool is_of_manager(const struct program *program, const struct rank *rank, uint64_t device)
{
	vector_each(kept, &program->steps)
		if (kept->rank == rank && is_call(kept, CALL_IBV_OPEN_DEVICE) &&
		    as_device(kept->step.record)->object == device)
			return kept->step.is_nested;
	return false;
}

/* One device stands for all. */
static struct declared *declare_on_device(const struct program *program,
					  const struct kept_step *kept, enum array array)
{
	const struct open_record *record = as_open(kept->step.record);

	if (!kept->rank->objects.count && is_of_manager(program, kept->rank, record->parent))
		listing_add(&kept->rank->listing, NUMBERS(manager_id_before(program, kept)),
			    "use_device_of(#);");
	else if (!kept->rank->objects.count)
		word_device(kept, program, record->parent);
	return declare(kept->rank, array, record->object, 0);
}

/* Otherwise it is opened when something is made on it. */
static void word_failed_device(struct program *program, const struct kept_step *kept)
{
	if (has_failed(kept))
		word_device(kept, program, 0);
}

static void word_pd(struct program *program, const struct kept_step *kept)
{
	uint64_t index = declare_on_device(program, kept, ARRAY_DOMAIN)->index;

	listing_add(&kept->rank->listing, NUMBERS(index), "MADE(pd[#] = ibv_alloc_pd(device));");
}

static void word_channel(struct program *program, const struct kept_step *kept)
{
	uint64_t index = declare_on_device(program, kept, ARRAY_PEER)->index;

	listing_add(&kept->rank->listing, NUMBERS(index),
		    "MADE(channel[#] = ibv_create_comp_channel(device));");
}

static void word_parent_domain(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);

	(void)program;
	declare(kept->rank, ARRAY_COUNT, record->object, record->parent);
}

static void word_cq(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	uint64_t index = declare_on_device(program, kept, ARRAY_QUEUE)->index;
	const struct declared *channel =
		record->wait_set ? map_get(&kept->rank->objects, record->wait_set) : NULL;
	struct listing *listing = &kept->rank->listing;

	listing_add(listing, NUMBERS(index), "MADE(queue[#].handle = ibv_create_cq(device, ");
	add_limited(kept, record->size, "max_cqe");
	listing_extend(listing, NUMBERS(index, channel ? channel->index : 0),
		       channel ? ", &events[#], channel[#]" : ", NULL, NULL");
	listing_extend(listing, NUMBERS(has_failed(kept) ? (uint32_t)record->comp_vector : 0),
		       ", #));");
}

static void word_resize(struct program *program, const struct kept_step *kept)
{
	const struct control_record *record = as_control(kept->step.record);

	(void)program;
	listing_add(&kept->rank->listing,
		    NUMBERS(declared_object(kept->rank, record->object)->index),
		    "MUST(-ibv_resize_cq(queue[#].handle, ");
	add_limited(kept, record->value, "max_cqe");
	listing_extend(&kept->rank->listing, NULL, "));");
}

static void word_srq(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	const struct declared *srq =
		declare(kept->rank, ARRAY_TABLE, record->object, record->parent);

	(void)program;
	listing_add(&kept->rank->listing, NUMBERS(srq->index, srq->domain),
		    "MADE(srq[#] = ibv_create_srq(pd[#], &(struct ibv_srq_init_attr){.attr = "
		    "{.max_wr = ");
	add_limited(kept, record->size, "max_srq_wr");
	listing_extend(&kept->rank->listing,
		       NUMBERS(has_failed(kept) ? (uint32_t)record->max_sge : 1),
		       ", .max_sge = #}}));");
}

static const char *name_in_file(enum call call)
{
	if (call_table[call].action == ACTION_REGISTER)
		return "ibv_reg_mr";
	if (call == CALL_IBV_CREATE_CQ_EX)
		return "ibv_create_cq";
	if (call == CALL_IBV_CREATE_SRQ_EX)
		return "ibv_create_srq";
	/* librdmacm's call may stand for that of libibverbs. */
	if (call_table[call].shape == SHAPE_pair || call == CALL_CM_CREATE_QP_EX)
		return "_create_qp";
	return call == CALL_CM_CREATE_EP ? NULL : call_table[call].name;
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
	[CALL_MLX5DV_REG_DMABUF_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_SET_ECE] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_REG_DMABUF_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REG_DM_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_NULL_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_REREG_MR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_IBV_DEREG_MR] = {SECTION_IF_IN_FAILURE, .word = word_deregister},
	[CALL_IBV_OPEN_DEVICE] = {SECTION_OPENING, .word = word_failed_device},
	[CALL_IBV_DEVICE] = {SECTION_OPENING, .word = word_failed_device},
	[CALL_IBV_CREATE_AH] = {SECTION_CONNECTING, .word = word_failed_handle},

	/* arrange.c leaves these out unless the failure needs them. */
	[CALL_IBV_CREATE_CHANNEL] = {SECTION_OPENING, .word = word_channel},
	[CALL_IBV_REQ_NOTIFY_CQ] = {SECTION_TRAFFIC, .word = word_arming},
	[CALL_IBV_GET_CQ_EVENT] = {SECTION_TRAFFIC, .word = word_cq_event},
	[CALL_IBV_DESTROY_CQ] = {SECTION_TRAFFIC, .word = word_destroy},
	[CALL_IBV_DESTROY_SRQ] = {SECTION_TRAFFIC, .word = word_destroy},
	[CALL_IBV_DESTROY_QP] = {SECTION_TRAFFIC, .word = word_destroy},

	/* A script has these only if the failure lies in them. */
	[CALL_CM_CREATE_CHANNEL] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_CREATE_ID] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_CREATE_EP] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_DESTROY_ID] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_DESTROY_EP] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_BIND_ADDR] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_RESOLVE_ADDR] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_RESOLVE_ROUTE] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_CREATE_QP] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_CREATE_QP_EX] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_LISTEN] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_CONNECT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_ACCEPT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_ESTABLISH] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_REJECT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_REJECT_ECE] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_DISCONNECT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_GET_REQUEST] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_GET_EVENT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_EVENT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_ACK_EVENT] = {SECTION_TRAFFIC, .word = manager_word},
	[CALL_CM_GETADDRINFO] = {SECTION_IF_IN_FAILURE, .word = manager_word},

	/* The runtime has no use for these. */
	[CALL_IBV_MODIFY_SRQ] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_CLOSE_DEVICE] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DEALLOC_PD] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_CHANNEL] = {.section = SECTION_LEFT_OUT},
	[CALL_IBV_DESTROY_AH] = {.section = SECTION_LEFT_OUT},
	[CALL_CM_DESTROY_CHANNEL] = {.section = SECTION_LEFT_OUT},
	[CALL_CM_MIGRATE_ID] = {.section = SECTION_LEFT_OUT},
	[CALL_CM_SET_OPTION] = {.section = SECTION_LEFT_OUT},
};

const struct dialect verbs_dialect = {.library = "ibverbs",
				      .runtime = verbs_runtime,
				      .wordings = wordings,
				      .arrange = verbs_arrange,
				      .name_in_file = name_in_file};

const struct dialect manager_dialect = {.library = "ibverbs -lrdmacm",
					.runtime = verbs_runtime,
					.more_runtime = manager_runtime,
					.wordings = wordings,
					.name_in_file = name_in_file};
