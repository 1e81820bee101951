/* Words the calls of verbs. Requests are posted one at a time, with ibv_post_send. */
#include "base/message.h"
#include "check/model/pairs.h"
#include "format/names.h"
#include "report/repro/program.h"

#define KEPT_SETTINGS \
	(~(uint64_t)(VERBS_QP_CUR_STATE | VERBS_QP_EN_SQD_ASYNC_NOTIFY | VERBS_QP_ALT_PATH | \
		     VERBS_QP_PATH_MIG_STATE | VERBS_QP_CAP | VERBS_QP_RATE_LIMIT))
#define KEPT_RIGHTS \
	(VERBS_ACCESS_LOCAL_WRITE | VERBS_ACCESS_REMOTE_WRITE | VERBS_ACCESS_REMOTE_READ | \
	 VERBS_ACCESS_REMOTE_ATOMIC)

static uint64_t domain_of(struct program *program, const struct step *step, uint64_t parent)
{
	const struct object *object = map_get(&step->process->objects, parent);

	return index_of(program, object ? object->grant.domain : NULL, SHELF_DOMAIN);
}

static void add_destination(struct program *program, struct statement *statement,
			    const struct step *step, uint64_t domain)
{
	const struct request_record *request = as_request(step->record);
	enum action action = call_table[request->head.call].action;

	if (action != ACTION_SEND) {
		statement_add(statement,
			      action == ACTION_ATOMIC ? ", .wr.atomic = {.remote_addr = "
						      : ", .wr.rdma = {",
			      NULL);
		add_remote(program, statement, step, action == ACTION_ATOMIC ? ", .rkey = " : ", ");
		statement_add(statement, "}", NULL);
	} else if (!step->object->grant.connected && !step->peer) {
		die("a datagram goes to a process that has no tape, so a C file cannot have it");
	} else if (!step->object->grant.connected) {
		uint64_t rank = step->peer->opened.process->index;

		statement_add(statement, ", .wr.ud = {handle_for(#, #), address_of(#, #).qpn, $}",
			      NUMBERS(domain, rank, rank,
				      index_of(program, step->peer, SHELF_ENDPOINT),
				      request->qkey));
	}
}

static void word_post(struct program *program, const struct step *step)
{
	const struct request_record *request = as_request(step->record);
	enum action action = call_table[request->head.call].action;
	struct listing *listing = listing_of(program, step);
	uint64_t domain = domain_of(program, step, request->object);
	struct statement statement = {0};

	listing_add(listing,
		    action == ACTION_SEND    ? "outgoing(#, #);"
		    : action == ACTION_WRITE ? "filled(#, #, #);"
					     : "blank(#, #);",
		    NUMBERS(domain, request->len, step->value));
	if (step->may_fail)
		listing_add(listing, "op->may_fail = 1;", NULL);
	if (step->wrong_lkey)
		listing_add(listing, "op->sge.lkey += 0x100;", NULL);
	if (action == ACTION_RECEIVE) {
		listing_add(
			listing,
			pair_of(step->object) ? "POST(post_recv(qp[#], NULL));"
					      : "POST(post_recv(NULL, srq[#]));",
			NUMBERS(index_of(program, step->object,
					 pair_of(step->object) ? SHELF_ENDPOINT : SHELF_TABLE)));
		return;
	}
	statement_add(
		&statement,
		phrase("POST(post_send(qp[#], (struct ibv_send_wr){.opcode = %s, .send_flags = %s",
		       name_value(ROLE_WR_OPCODE, request->opcode).text,
		       say_constant(ROLE_SEND_FLAGS, request->send_flags).text)
			.text,
		NUMBERS(index_of(program, step->object, SHELF_ENDPOINT)));
	if (verbs_has_immediate(request->opcode))
		statement_add(&statement, ", .imm_data = $", NUMBERS((uint32_t)request->data));
	add_destination(program, &statement, step, domain);
	statement_add(&statement, "}));", NULL);
	vector_push(&listing->statements, statement);
}

static void word_qp(struct program *program, const struct step *step)
{
	const struct pair_record *record = as_pair(step->record);
	const struct process *process = step->process;
	struct statement statement = {0};

	if (record->type < VERBS_QPT_RC || record->type > VERBS_QPT_UD)
		die("a C file cannot have a QP of type %s",
		    name_value(ROLE_QP_TYPE, record->type).text);
	statement_add(&statement,
		      phrase("create_qp(#, #, (struct ibv_qp_init_attr){.qp_type = %s, .send_cq = "
			     "queue[#].handle, .recv_cq = queue[#].handle, .sq_sig_all = #, .cap = "
			     "{.max_send_wr = #, .max_recv_wr = #, .max_inline_data = #}",
			     name_value(ROLE_QP_TYPE, record->type).text)
			      .text,
		      NUMBERS(program_index(program, process, SHELF_ENDPOINT, record->object),
			      domain_of(program, step, record->parent),
			      program_index(program, process, SHELF_QUEUE, record->send_cq),
			      program_index(program, process, SHELF_QUEUE, record->recv_cq),
			      record->sq_sig_all != 0, record->max_send_wr, record->max_recv_wr,
			      record->max_inline_data));
	if (record->srq)
		statement_add(&statement, ", .srq = srq[#]",
			      NUMBERS(program_index(program, process, SHELF_TABLE, record->srq)));
	statement_add(&statement, "});", NULL);
	vector_push(&listing_of(program, step)->statements, statement);
}

static void add_setting(struct statement *statement, const struct path_record *record,
			const uint64_t *field, const char *member)
{
	unsigned place = (unsigned)(field - record_words(&record->head));
	enum role role = shape_field(call_shape(record->head.call), place)->role;

	/* These belong to the recorded machine. */
	if (field != &record->port && field != &record->pkey_index && field != &record->dest_qp)
		statement_add(statement,
			      phrase(".%s = %s, ", member, say_constant(role, *field).text).text,
			      NULL);
}

static void word_modify(struct program *program, const struct step *step)
{
	const struct path_record *record = as_path(step->record);
	struct statement statement = {0};

	statement_add(&statement,
		      phrase("modify_qp(#, %s, (struct ibv_qp_attr){",
			     say_constant(ROLE_QP_MASK, record->mask & KEPT_SETTINGS).text)
			      .text,
		      NUMBERS(index_of(program, step->object, SHELF_ENDPOINT)));
#define X(field, member, bit) \
	if (record->mask & VERBS_QP_##bit) \
		add_setting(&statement, record, &record->field, #member);
	QP_SETTINGS(X)
#undef X
	if (record->mask & VERBS_QP_AV && step->peer)
		statement_add(&statement,
			      ".ah_attr = route_to(#), .dest_qp_num = address_of(#, #).qpn, ",
			      NUMBERS(step->peer->opened.process->index,
				      step->peer->opened.process->index,
				      index_of(program, step->peer, SHELF_ENDPOINT)));
	else if (record->mask & VERBS_QP_AV)
		statement_add(&statement,
			      ".ah_attr = route_to(rank), .dest_qp_num = 0xfffffe /* nobody's */, ",
			      NULL);

	size_t length = strlen(statement.text.text);

	statement.text.text[statement.text.text[length - 1] == ' ' ? length - 2 : length] = '\0';
	statement_add(&statement, statement.text.text[length - 1] == '{' ? "0});" : "});", NULL);
	vector_push(&listing_of(program, step)->statements, statement);
}

static void word_region(struct program *program, const struct step *step)
{
	const struct memory_record *record = as_memory(step->record);
	const struct extent *extent = map_get(&program->extents, (uintptr_t)step->object);
	bool for_its_size = program->finding && program->finding->kind == FINDING_SETUP_FAILURE;

	if (extent || for_its_size)
		listing_add(
			listing_of(program, step),
			phrase("expose(#, #, #, %s);",
			       say_constant(ROLE_RIGHTS, record->rights & KEPT_RIGHTS).text)
				.text,
			NUMBERS(program_index(program, step->process, SHELF_REGION, record->object),
				domain_of(program, step, record->parent),
				extent ? extent->end - extent->start : record->len));
}

static void word_open(struct program *program, const struct step *step)
{
	const struct open_record *record = as_open(step->record);
	const struct process *process = step->process;
	struct listing *listing = listing_of(program, step);
	enum call call = record->head.call;

	if (call_table[call].shape == SHAPE_pair)
		word_qp(program, step);
	if ((call == CALL_IBV_ALLOC_PD || call == CALL_IBV_PD || call == CALL_IBV_CREATE_CQ ||
	     call == CALL_IBV_CREATE_CQ_EX) &&
	    !program->ranks[process->index].has_device) {
		program->ranks[process->index].has_device = true;
		listing_add(listing, "open_device();", NULL);
	}
	if (call == CALL_IBV_ALLOC_PD || call == CALL_IBV_PD)
		listing_add(listing, "MADE(pd[#] = ibv_alloc_pd(device));",
			    NUMBERS(program_index(program, process, SHELF_DOMAIN, record->object)));
	else if (call == CALL_IBV_CREATE_CQ || call == CALL_IBV_CREATE_CQ_EX)
		listing_add(listing,
			    "MADE(queue[#].handle = ibv_create_cq(device, #, NULL, NULL, 0));",
			    NUMBERS(program_index(program, process, SHELF_QUEUE, record->object),
				    record->size));
	else if (call == CALL_IBV_CREATE_SRQ || call == CALL_IBV_CREATE_SRQ_EX)
		listing_add(listing,
			    "MADE(srq[#] = ibv_create_srq(pd[#], &(struct ibv_srq_init_attr){.attr "
			    "= {.max_wr = #, .max_sge = 1}}));",
			    NUMBERS(program_index(program, process, SHELF_TABLE, record->object),
				    domain_of(program, step, record->parent), record->size));
}

static void word(struct program *program, const struct step *step)
{
	enum action action = call_table[step->record->call].action;

	if (!call_has(step->record->call, TRAIT_VERBS))
		return;
	if (call_posts(step->record->call))
		word_post(program, step);
	else if (action == ACTION_OPEN)
		word_open(program, step);
	else if (action == ACTION_MODIFY)
		word_modify(program, step);
	else if (action == ACTION_REGISTER)
		word_region(program, step);
	else if (action == ACTION_CLOSE && map_get(&program->extents, (uintptr_t)step->object))
		listing_add(listing_of(program, step), "MUST(-ibv_dereg_mr(mr[#]));",
			    NUMBERS(index_of(program, step->object, SHELF_REGION)));
}

const struct dialect verbs_dialect = {
	"ibverbs",
	"#include <infiniband/verbs.h>\n\n#define ERROR_TEXT(error) strerror((int)(error))\n",
	verbs_template, word};
