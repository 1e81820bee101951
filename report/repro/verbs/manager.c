/*
 * Words the calls of librdmacm. A rank has one event channel for all its ids, synchronous ones too,
 * so that no call keeps it from a meeting. Addresses and ports are those of the machine at hand.
 */
#include "base/message.h"
#include "format/names.h"
#include "report/repro/verbs/wording.h"

enum { ANY_DEPTH = 0xff };

static const struct cm_record *cm_of(const struct kept_step *kept)
{
	return kept->step.record && call_has(kept->step.record->call, TRAIT_CM)
		       ? as_cm(kept->step.record)
		       : NULL;
}

static const struct kept_step *end_of(const struct program *program)
{
	return program->steps.items + program->steps.count;
}

static uint64_t id_index(struct rank *rank, uint64_t id)
{
	return index_in(rank, ARRAY_ENDPOINT, id);
}

uint64_t manager_id_before(const struct program *program, const struct kept_step *kept)
{
	struct rank *rank = kept->rank;

	while (kept-- > program->steps.items) {
		const struct cm_record *record = kept->rank == rank ? cm_of(kept) : NULL;

		if (record && record->head.call == CALL_CM_EVENT)
			return id_index(rank, record->id);
		if (record && record->head.call != CALL_CM_GET_EVENT &&
		    record->head.call != CALL_CM_ACK_EVENT)
			return id_index(rank, record->object);
	}
	die("the tapes use a device of librdmacm without an id; a C file needs the whole set-up");
}

static uint64_t owner_of_event(const struct cm_record *event)
{
	return event->event == CM_EVENT_CONNECT_REQUEST ? event->listener : event->id;
}

static bool is_failure(const struct cm_record *event)
{
	return event->event == CM_EVENT_ADDR_ERROR || event->event == CM_EVENT_ROUTE_ERROR ||
	       (event->event >= CM_EVENT_CONNECT_ERROR && event->event <= CM_EVENT_REJECTED);
}

static bool is_never_acknowledged(const struct program *program, const struct kept_step *event)
{
	if (!program->finding || program->finding->cause != CAUSE_CM_EVENTS_UNACKNOWLEDGED ||
	    !cm_of(event)->object)
		return false;
	for (const struct kept_step *kept = event; kept < end_of(program); kept++)
		if (kept->rank == event->rank && is_call(kept, CALL_CM_ACK_EVENT) &&
		    cm_of(kept)->object == owner_of_event(cm_of(event)) &&
		    cm_of(kept)->event == cm_of(event)->event)
			return false;
	return true;
}

static void word_event(const struct program *program, const struct kept_step *kept)
{
	const struct cm_record *event = cm_of(kept);
	struct listing *listing = &kept->rank->listing;
	uint64_t owner = id_index(kept->rank, owner_of_event(event));
	struct phrase type = name_value(ROLE_CM_EVENT, event->event);

	if (is_failure(event) && !kept->may_fail)
		listing_add(listing,
			    NUMBERS(owner,
				    event->event == CM_EVENT_REJECTED ? (uint8_t)event->status : 0),
			    "fail_on_event(#, %s, #);", type.text);
	else
		listing_add(listing, NUMBERS(owner), "expect_event(#, %s);", type.text);
	if (event->event == CM_EVENT_CONNECT_REQUEST)
		listing_add(listing, NUMBERS(id_index(kept->rank, event->id)),
			    "id[#] = event->id;");
	if (is_never_acknowledged(program, kept))
		listing_comment(listing, "", "It is never acknowledged.");
	else
		listing_add(listing, NULL, "rdma_ack_cm_event(event);");
}

static void add_address(struct program *program, const struct kept_step *kept, bool is_far)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);
	struct listing *listing = &kept->rank->listing;
	int64_t result = kept->step.record->result;

	if (is_far && (kept->step.call.unresolved || (has_failed(kept) && !owner)))
		listing_extend(listing, NULL, "NOWHERE");
	else if (owner)
		listing_extend(listing,
			       NUMBERS(owner->rank->index, id_index(owner->rank, owner->endpoint)),
			       "(void *)cards[#].name[#]");
	else if (is_far)
		listing_extend(listing, NUMBERS(id_index(kept->rank, cm_of(kept)->object)),
			       "vacant_address(id[#]->ps)");
	else if (result == -EADDRNOTAVAIL || result == -ENODEV)
		listing_extend(listing, NULL, "ADDRESS(0xcb007101) /* of no interface */");
	else
		listing_extend(listing, NULL, "ADDRESS(own_host())");
}

/* A failure that the program got over is none here either. */
static void open_call(const struct kept_step *kept, const char *name)
{
	word_time_limit(kept);
	listing_add(&kept->rank->listing, NUMBERS(id_index(kept->rank, cm_of(kept)->object)),
		    "%s%s(id[#]", kept->may_fail ? "(void)(" : "MUST_CM(", name);
}

static void close_call(const struct kept_step *kept)
{
	listing_extend(&kept->rank->listing, NULL, "));");
}

static void word_addressed(struct program *program, const struct kept_step *kept, bool is_far)
{
	struct listing *listing = &kept->rank->listing;

	open_call(kept, is_far ? "rdma_resolve_addr" : "rdma_bind_addr");
	listing_extend(listing, NULL, is_far ? ", NULL, " : ", ");
	add_address(program, kept, is_far);
	if (is_far)
		listing_extend(listing, NULL, ", 1000 * PATIENCE");
	close_call(kept);
}

static void word_route(const struct kept_step *kept)
{
	open_call(kept, "rdma_resolve_route");
	listing_extend(&kept->rank->listing, NULL, ", 1000 * PATIENCE");
	close_call(kept);
}

static void word_new_id(struct program *program, const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);
	struct listing *listing = &kept->rank->listing;
	uint64_t index = id_index(kept->rank, record->object);

	listing_add(listing, NUMBERS(index),
		    "MUST_CM(rdma_create_id(event_channel(), &id[#], NULL, %s));",
		    say_constant(program, ROLE_PORT_SPACE, record->port_space));
	if (record->head.call != CALL_CM_CREATE_EP)
		return;
	word_addressed(program, kept, !record->passive);
	if (record->passive)
		return;
	listing_add(listing, NUMBERS(index), "pass_event(#, RDMA_CM_EVENT_ADDR_RESOLVED);");
	word_route(kept);
	listing_add(listing, NUMBERS(index), "pass_event(#, RDMA_CM_EVENT_ROUTE_RESOLVED);");
}

static void add_depth(const struct kept_step *kept, const char *member, uint64_t depth,
		      const char *limit)
{
	listing_extend(&kept->rank->listing, NULL, ".%s = ", member);
	if (depth == ANY_DEPTH || !cm_of(kept)->qp)
		listing_extend(&kept->rank->listing, NUMBERS((uint8_t)depth), "#");
	else
		add_limited(kept, (uint8_t)depth, limit);
	listing_extend(&kept->rank->listing, NULL, ", ");
}

static void add_parameters(const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);
	struct listing *listing = &kept->rank->listing;

	listing_extend(listing, NULL,
		       record->has_param ? ", &(struct rdma_conn_param){" : ", NULL");
	if (!record->has_param)
		return;
	if (record->private_data_len)
		listing_extend(listing, NUMBERS((uint8_t)record->private_data_len),
			       ".private_data = zeros, .private_data_len = #, ");
	add_depth(kept, "responder_resources", record->responder_resources, "max_qp_rd_atom");
	add_depth(kept, "initiator_depth", record->initiator_depth, "max_qp_init_rd_atom");
	listing_extend(listing,
		       NUMBERS((uint8_t)record->retry_count, (uint8_t)record->rnr_retry_count),
		       ".retry_count = #, .rnr_retry_count = #, ");
	if (!record->qp)
		listing_extend(listing,
			       NUMBERS(0xf00000 + (kept->rank->index << 12) +
				       id_index(kept->rank, record->object) % 4096),
			       ".qp_num = $, ");
	listing_end_initializer(listing);
}

static void word_plain_call(const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);
	enum call call = record->head.call;
	struct listing *listing = &kept->rank->listing;

	open_call(kept, call_table[call].name);
	if (call == CALL_CM_LISTEN)
		listing_extend(listing, NUMBERS(record->backlog & INT32_MAX), ", #");
	else if (call == CALL_CM_REJECT || call == CALL_CM_REJECT_ECE)
		listing_extend(listing, NUMBERS((uint8_t)record->private_data_len), ", zeros, #");
	else if (call == CALL_CM_CONNECT || call == CALL_CM_ACCEPT)
		add_parameters(kept);
	close_call(kept);
}

/* The library refused before it asked for a QP, because of the id or the device of the PD. */
static void word_refused_qp(const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);

	open_call(kept, "rdma_create_qp");
	listing_extend(
		&kept->rank->listing, NULL,
		", %s, &(struct ibv_qp_init_attr){.qp_type = IBV_QPT_RC, .cap = {1, 1, 1, 1, 0}}",
		record->pd_device != record->device && record->pd_device
			? "ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(NULL)))"
			: "NULL");
	close_call(kept);
}

void manager_word(struct program *program, const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);
	struct listing *listing = &kept->rank->listing;

	switch (record->head.call) {
	case CALL_CM_EVENT:
		word_event(program, kept);
		return;
	case CALL_CM_GET_EVENT:
		listing_comment(listing, "", "In the recording, this never came.");
		listing_add(listing, NULL, "next_event(NULL);");
		return;
	case CALL_CM_GETADDRINFO:
		die("a C file cannot have the names that rdma_getaddrinfo was given; send a "
		    "bundle");
	case CALL_CM_CREATE_CHANNEL:
		listing_add(listing, NULL, "event_channel();");
		return;
	case CALL_CM_CREATE_ID:
	case CALL_CM_CREATE_EP:
		word_new_id(program, kept);
		break;
	case CALL_CM_BIND_ADDR:
	case CALL_CM_RESOLVE_ADDR:
		word_addressed(program, kept, record->head.call == CALL_CM_RESOLVE_ADDR);
		/* What failed at once there may fail by an event here. */
		if (record->dst && has_failed(kept) && !kept->may_fail)
			listing_add(listing, NUMBERS(id_index(kept->rank, record->object)),
				    "fail_on_event(#, RDMA_CM_EVENT_ADDR_ERROR, 0);");
		break;
	case CALL_CM_RESOLVE_ROUTE:
		word_route(kept);
		break;
	case CALL_CM_CREATE_QP:
	case CALL_CM_CREATE_QP_EX:
		if (record->stage == CM_WHOLE)
			word_refused_qp(kept);
		break;
	case CALL_CM_DESTROY_ID:
	case CALL_CM_DESTROY_EP:
		listing_add(listing, NUMBERS(id_index(kept->rank, record->object)), "let_go(#);");
		open_call(kept, "rdma_destroy_id");
		close_call(kept);
		break;
	default:
		word_plain_call(kept);
	}
	if (kept->step.call.own_name != NO_SLOT && !record->dst)
		listing_add(listing, NUMBERS(id_index(kept->rank, record->object)),
			    "publish_id(#);");
}

static struct kept_step *next_of_manager(struct program *program, struct kept_step *after)
{
	for (struct kept_step *kept = after + 1; kept < end_of(program); kept++)
		if (kept->rank == after->rank && cm_of(kept))
			return kept;
	return NULL;
}

/* The first record of a call gets the outcome that the second has. */
static void join_halves(struct program *program, struct kept_step *begun)
{
	struct cm_record *first = (struct cm_record *)begun->step.record;
	struct kept_step *resumed = next_of_manager(program, begun);

	while (resumed &&
	       !(is_call(resumed, first->head.call) && cm_of(resumed)->stage == CM_RESUMED))
		resumed = next_of_manager(program, resumed);
	first->head.result = resumed ? resumed->step.record->result : RESULT_UNFINISHED;
	if (resumed)
		first->object = cm_of(resumed)->object;
}

/* What the library made while it fetched an event needs the id or the device that this brings. */
static void put_event_first(struct program *program, struct kept_step *event)
{
	size_t first = (size_t)(event - program->steps.items);

	for (size_t i = first; i--;) {
		const struct kept_step *kept = &program->steps.items[i];

		if (kept->rank == event->rank && kept->step.is_nested)
			first = i;
		else if (kept->rank == event->rank &&
			 !(cm_of(kept) && cm_of(kept)->stage == CM_RESUMED))
			break;
	}

	struct kept_step moved = *event, *to = &program->steps.items[first];

	memmove(to + 1, to, (size_t)(event - to) * sizeof(*to));
	*to = moved;
}

static bool has_children(const struct program *program, const struct kept_step *parent)
{
	for (const struct kept_step *kept = parent; kept < end_of(program); kept++) {
		const struct record *record = kept->step.record;

		if (kept->rank == parent->rank && record && !cm_of(kept) &&
		    (call_table[record->call].action == ACTION_OPEN ||
		     call_table[record->call].action == ACTION_REGISTER) &&
		    as_open(record)->parent == as_open(parent->step.record)->object)
			return true;
	}
	return false;
}

static bool needs_no_words(const struct program *program, const struct kept_step *kept)
{
	const struct cm_record *record = cm_of(kept);

	if (!record)
		return kept->step.is_nested &&
		       (is_call(kept, CALL_IBV_MODIFY_QP) ||
			(is_call(kept, CALL_IBV_ALLOC_PD) && !has_children(program, kept)));
	if (record->head.call == CALL_CM_EVENT)
		return !owner_of_event(record) || record->event > CM_EVENT_DISCONNECTED;
	return record->stage == CM_RESUMED || call_table[record->head.call].action == ACTION_POLL ||
	       record->head.call == CALL_CM_ACK_EVENT;
}

/* Events keep the order between ranks, but not that of a call and what it meets at the other end.
 */
static bool depends_on_peers(const struct kept_step *kept)
{
	return is_call(kept, CALL_CM_CONNECT) || is_call(kept, CALL_CM_DISCONNECT) ||
	       is_call(kept, CALL_CM_DESTROY_ID) || is_call(kept, CALL_CM_DESTROY_EP) ||
	       kept->step.peer.name != NO_SLOT;
}

static bool is_failing_rank(const struct program *program, const struct rank *rank)
{
	const struct role_call *call = &program->finding->calls[AS_SETUP];

	return call->present && call->process == rank->index;
}

/* Of several failures, the program gave up at its last. */
static void mark_last_failure(struct program *program)
{
	struct kept_step *last = NULL;

	vector_each(kept, &program->steps)
		if (cm_of(kept) && kept->section != SECTION_LEFT_OUT &&
		    is_failing_rank(program, kept->rank) && kept->may_fail &&
		    !is_call(kept, CALL_CM_DISCONNECT))
			last = kept;
	if (last)
		last->may_fail = false;
}

static void add_vain_wait(struct program *program)
{
	for (enum call_role role = 0; role < CALL_ROLE_COUNT; role++) {
		const struct role_call *call = &program->finding->calls[role];

		if (call->present && call_has(call->call, TRAIT_CM) && role != AS_EARLIER) {
			add_last_step(program, &program->ranks.items[call->process],
				      CALL_CM_GET_EVENT, 0);
			return;
		}
	}
}

static bool may_fail(const struct kept_step *kept)
{
	if (!cm_of(kept) || record_unfinished(kept->step.record))
		return false;
	return has_failed(kept) || is_call(kept, CALL_CM_DISCONNECT) ||
	       (is_call(kept, CALL_CM_EVENT) && is_failure(cm_of(kept)));
}

void manager_arrange(struct program *program)
{
	bool has_posted = false;

	program->dialect = &manager_dialect;
	vector_each(kept, &program->steps) {
		if (cm_of(kept) && record_continues(kept->step.record))
			join_halves(program, kept);
		if (is_call(kept, CALL_CM_EVENT))
			put_event_first(program, kept);
	}
	/* The set-up stays in its order, since each step needs what an event has brought. */
	vector_each(kept, &program->steps) {
		bool is_setup = kept->step.kind == STEP_CALL || kept->step.kind == STEP_FATAL_CALL;

		if (needs_no_words(program, kept)) {
			kept->section = SECTION_LEFT_OUT;
			kept->step.queue = 0; /* a channel is none of the file's queues */
		}
		if (kept->section == SECTION_LEFT_OUT || kept->step.kind == STEP_POLL)
			continue;
		kept->section = SECTION_TRAFFIC;
		kept->may_fail = may_fail(kept);
		if (is_setup || step_posts(&kept->step, ACTION_RECEIVE)) {
			kept->meeting = depends_on_peers(kept) ? MEETING_ALWAYS : MEETING_NEVER;
			has_posted = false;
		} else if (!has_posted) {
			/* That also hands out the keys. */
			kept->meeting = MEETING_ALWAYS;
			has_posted = kept->step.kind == STEP_POST;
		}
	}
	if (is_about(program, FINDING_SETUP_FAILURE))
		mark_last_failure(program);
	if (is_about(program, FINDING_STALL) &&
	    program->finding->cause != CAUSE_CM_EVENTS_UNACKNOWLEDGED)
		add_vain_wait(program);
}
