/* Words the calls of libfabric. */
#include <ctype.h>
#include <sys/param.h>

#include "base/message.h"
#include "format/names.h"
#include "format/ofi.h"
#include "report/repro/program.h"

#define KEPT_CAPS \
	(OFI_MSG | OFI_TAGGED | OFI_RMA | OFI_ATOMIC | OFI_MULTI_RECV | OFI_DIRECTED_RECV | \
	 OFI_FENCE | OFI_RMA_EVENT)
#define KEPT_FLAGS \
	(OFI_COMPLETION | OFI_INJECT | OFI_INJECT_COMPLETE | OFI_TRANSMIT_COMPLETE | \
	 OFI_DELIVERY_COMPLETE | OFI_REMOTE_CQ_DATA | OFI_MORE | OFI_FENCE | OFI_MULTI_RECV | \
	 OFI_PEEK | OFI_DISCARD)

#define BUF "op->buf, op->len, op->desc, "
#define INJECTED "op->buf, op->len, "
#define IOV "&op->iov, &op->desc, 1, "
#define MSG "&(struct fi_msg){" IOV "%p, op, %d}, %f"
#define TAGGED_MSG "&(struct fi_msg_tagged){" IOV "%p, %t, %i, op, %d}, %f"
#define RMA_MSG "&(struct fi_msg_rma){" IOV "%p, &(struct fi_rma_iov){%R}, 1, op, %d}, %f"
#define OPERAND "op->buf, %n, op->desc, "
#define SECOND_BUFFER "op->buf + op->len / 3, op->desc, "
#define THIRD_BUFFER "op->buf + op->len / 3 * 2, op->desc, "

/*
 * What follows the endpoint, with %p for the peer, %r and %R for the remote range, %t tag, %i
 * ignore, %d data, %f flags, %n count and %y datatype and operation.
 */
static const char *const arguments[CALL_COUNT] = {
	[CALL_SEND] = BUF "%p, op",
	[CALL_SENDV] = IOV "%p, op",
	[CALL_SENDMSG] = MSG,
	[CALL_SENDDATA] = BUF "%d, %p, op",
	[CALL_INJECT] = INJECTED "%p",
	[CALL_INJECTDATA] = INJECTED "%d, %p",
	[CALL_RECV] = BUF "%p, op",
	[CALL_RECVV] = IOV "%p, op",
	[CALL_RECVMSG] = MSG,
	[CALL_TSEND] = BUF "%p, %t, op",
	[CALL_TSENDV] = IOV "%p, %t, op",
	[CALL_TSENDMSG] = TAGGED_MSG,
	[CALL_TSENDDATA] = BUF "%d, %p, %t, op",
	[CALL_TINJECT] = INJECTED "%p, %t",
	[CALL_TINJECTDATA] = INJECTED "%d, %p, %t",
	[CALL_TRECV] = BUF "%p, %t, %i, op",
	[CALL_TRECVV] = IOV "%p, %t, %i, op",
	[CALL_TRECVMSG] = TAGGED_MSG,
	[CALL_WRITE] = BUF "%p, %r, op",
	[CALL_WRITEV] = IOV "%p, %r, op",
	[CALL_WRITEMSG] = RMA_MSG,
	[CALL_WRITEDATA] = BUF "%d, %p, %r, op",
	[CALL_INJECT_WRITE] = INJECTED "%p, %r",
	[CALL_INJECT_WRITEDATA] = INJECTED "%d, %p, %r",
	[CALL_READ] = BUF "%p, %r, op",
	[CALL_READV] = IOV "%p, %r, op",
	[CALL_READMSG] = RMA_MSG,
	[CALL_ATOMIC] = OPERAND "%p, %r, %y, op",
	[CALL_INJECT_ATOMIC] = "op->buf, %n, %p, %r, %y",
	[CALL_FETCH_ATOMIC] = OPERAND SECOND_BUFFER "%p, %r, %y, op",
	[CALL_COMPARE_ATOMIC] = OPERAND SECOND_BUFFER THIRD_BUFFER "%p, %r, %y, op",
};

static void add_peer(struct program *program, struct statement *statement, const struct step *step)
{
	bool receives = call_table[step->record->call].action == ACTION_RECEIVE;

	if (receives && !step->peer)
		statement_add(statement, "FI_ADDR_UNSPEC", NULL);
	else if (!step->peer)
		die("%s goes to a process that has no tape, so a C file cannot have it",
		    call_table[step->record->call].name);
	else
		statement_add(statement, "peer[#]",
			      NUMBERS(program_index(
				      program, step->process, SHELF_PEER,
				      hash_pair((uintptr_t)step->object->endpoint->addresses,
						(uintptr_t)step->node))));
}

static void add_argument(struct program *program, struct statement *statement,
			 const struct step *step, char letter)
{
	const struct post_record *post = as_post(step->record);

	if (letter == 'p')
		add_peer(program, statement, step);
	else if (letter == 'r' || letter == 'R')
		add_remote(program, statement, step, letter == 'r' ? ", " : ", op->len, ");
	else if (letter == 'f')
		statement_add(statement, say_constant(ROLE_FLAGS, post->flags & KEPT_FLAGS).text,
			      NULL);
	else if (letter == 'y')
		statement_add(statement,
			      phrase("%s, %s", name_value(ROLE_DATATYPE, post->datatype).text,
				     name_value(ROLE_ATOMIC_OP, post->op).text)
				      .text,
			      NULL);
	else if (letter == 'n')
		statement_add(statement, "#",
			      NUMBERS(post->len / ofi_datatype_size(post->datatype)));
	else
		statement_add(statement, "$",
			      NUMBERS(letter == 't'   ? post->tag
				      : letter == 'i' ? post->ignore
						      : post->data));
}

static void word_buffer(struct program *program, const struct step *step, uint64_t domain,
			uint64_t endpoint)
{
	const struct post_record *post = as_post(step->record);
	enum action action = call_table[post->head.call].action;
	struct listing *listing = listing_of(program, step);
	uint64_t len = action == ACTION_SEND || action == ACTION_RECEIVE
			       ? post->len - MIN(post->len, step->object->grant.prefix)
			       : post->len;

	if (action == ACTION_SEND)
		listing_add(listing, "outgoing(#, #, #, $);",
			    NUMBERS(domain, endpoint, len, post->tag));
	else if (action == ACTION_RECEIVE && !(post->flags & OFI_DISCARD))
		listing_add(listing, "incoming(#, #, #);", NUMBERS(domain, endpoint, len));
	else if (action == ACTION_WRITE)
		listing_add(listing, "filled(#, #, #, #, 0);",
			    NUMBERS(domain, endpoint, len, step->value));
	else
		listing_add(listing, "blank(#, #, #);",
			    NUMBERS(domain, endpoint, action == ACTION_ATOMIC ? 3 * len : len));
	if (action == ACTION_RECEIVE && post->flags & OFI_MULTI_RECV)
		listing_add(listing, "op->multi = 1;", NULL);
	if (step->may_fail)
		listing_add(listing, "op->may_fail = 1;", NULL);
}

static void word_post(struct program *program, const struct step *step)
{
	uint64_t endpoint = index_of(program, step->object, SHELF_ENDPOINT);
	enum call call = step->record->call;
	struct statement statement = {0};

	/* Atomics are worded in their plain form, which stands before the others in the table. */
	while (!arguments[call])
		call--;
	word_buffer(program, step, index_of(program, step->object->grant.domain, SHELF_DOMAIN),
		    endpoint);
	statement_add(&statement, phrase("POST(%s(ep[#], ", call_table[call].name).text,
		      NUMBERS(endpoint));
	for (const char *at = arguments[call]; *at; at++) {
		if (*at == '%')
			add_argument(program, &statement, step, *++at);
		else
			phrase_add(&statement.text, "%c", *at);
	}
	statement_add(&statement, "));", NULL);
	vector_push(&listing_of(program, step)->statements, statement);
}

static void word_hint(struct listing *listing, const char *member, enum role role, uint64_t value)
{
	if (value)
		listing_add(listing,
			    phrase("hints->%s = %s;", member, say_constant(role, value).text).text,
			    NULL);
}

static void word_hints(struct listing *listing, const struct info_record *hints)
{
	word_hint(listing, "tx_attr->msg_order", ROLE_ORDER, hints->tx_msg_order);
	word_hint(listing, "tx_attr->size", ROLE_NUMBER, hints->tx_size);
	word_hint(listing, "rx_attr->size", ROLE_NUMBER, hints->rx_size);
	word_hint(listing, "domain_attr->threading", ROLE_THREADING, hints->threading);
	word_hint(listing, "domain_attr->data_progress", ROLE_PROGRESS, hints->data_progress);
}

/* It goes into a string literal. */
static void take_provider(struct program *program, const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isascii(*at) || (!isalnum(*at) && !strchr("_;^-", *at)))
			die("'%s' is not the name of a provider", name);
	if (program->provider.text[0] && strcmp(program->provider.text, name) != 0)
		die("the tapes use both %s and %s, and a C file takes one provider",
		    program->provider.text, name);
	program->provider = phrase("%s", name);
}

static void word_domain(struct program *program, const struct step *step)
{
	const struct info_record *info = step->info;
	struct listing *listing = listing_of(program, step);
	uint64_t caps = info->caps;
	/* Providers grant some capabilities unasked. */
	uint64_t asked = step->hints && step->hints->caps && !program->model->of_replay
				 ? step->hints->caps
				 : ~OFI_RMA_EVENT;

	vector_each(other, &program->steps)
		if (other->info && other->object && other->object->grant.domain == step->object)
			caps |= other->info->caps;
	take_provider(program, name_text(info, info->provider).text);
	listing_add(listing,
		    phrase("new_hints(%s, %s);", name_value(ROLE_EP_TYPE, info->ep_type).text,
			   say_constant(ROLE_CAPS, caps & KEPT_CAPS &
							   (asked | OFI_MSG | OFI_TAGGED | OFI_RMA |
							    OFI_ATOMIC))
				   .text)
			    .text,
		    NULL);
	word_hint(listing, "tx_attr->op_flags", ROLE_FLAGS, info->tx_op_flags & KEPT_FLAGS);
	/* A replay asks for all that the recording was granted, and another version may grant less.
	 */
	if (program->model->of_replay)
		word_hint(listing, "tx_attr->msg_order", ROLE_ORDER,
			  info->tx_msg_order & (OFI_ORDER_SAS | OFI_ORDER_SAW));
	else if (step->hints)
		word_hints(listing, step->hints);
	listing_add(listing, "open_domain(#);",
		    NUMBERS(program_index(program, step->process, SHELF_DOMAIN,
					  as_open(step->record)->object)));
}

static void word_failed_request(struct program *program, const struct step *step)
{
	const struct info_record *hints = step->info;
	struct listing *listing = listing_of(program, step);
	uint64_t version = as_getinfo(step->record)->version;

	if (hints) {
		take_provider(program, name_text(hints, hints->provider).text);
		listing_add(listing, "hints = fi_allocinfo();", NULL);
		if (hints->provider)
			listing_add(listing, "hints->fabric_attr->prov_name = strdup(PROVIDER);",
				    NULL);
		word_hint(listing, "caps", ROLE_CAPS, hints->caps);
		word_hint(listing, "mode", ROLE_MODE, hints->mode);
		word_hint(listing, "addr_format", ROLE_ADDR_FORMAT, hints->addr_format);
		word_hint(listing, "ep_attr->type", ROLE_EP_TYPE, hints->ep_type);
		word_hint(listing, "ep_attr->max_msg_size", ROLE_NUMBER, hints->max_msg_size);
		word_hint(listing, "tx_attr->op_flags", ROLE_FLAGS, hints->tx_op_flags);
		word_hint(listing, "tx_attr->inject_size", ROLE_NUMBER, hints->inject_size);
		word_hint(listing, "domain_attr->mr_mode", ROLE_MR_MODE, hints->mr_mode);
		word_hint(listing, "domain_attr->cq_data_size", ROLE_NUMBER, hints->cq_data_size);
		word_hint(listing, "domain_attr->av_type", ROLE_AV_TYPE, hints->av_type);
		word_hints(listing, hints);
	}
	listing_add(listing, "MUST(fi_getinfo(FI_VERSION(#, #), NULL, NULL, 0, hints, &info[0]));",
		    NUMBERS(version >> 16, version & UINT16_MAX));
}

static void word_open(struct program *program, const struct step *step)
{
	const struct open_record *record = as_open(step->record);
	const struct process *process = step->process;
	struct listing *listing = listing_of(program, step);
	enum call call = record->head.call;

	if ((call == CALL_DOMAIN || call == CALL_DOMAIN2) && step->info)
		word_domain(program, step);
	else if (call == CALL_CQ_OPEN)
		listing_add(listing,
			    phrase("open_cq(#, #, %s, #);",
				   program->has_tags ? "FI_CQ_FORMAT_TAGGED" : "FI_CQ_FORMAT_DATA")
				    .text,
			    NUMBERS(program_index(program, process, SHELF_QUEUE, record->object),
				    program_index(program, process, SHELF_DOMAIN, record->parent),
				    record->size));
	else if (call == CALL_CNTR_OPEN)
		listing_add(listing, "open_counter(#, #);",
			    NUMBERS(program_index(program, process, SHELF_QUEUE, record->object),
				    program_index(program, process, SHELF_DOMAIN, record->parent)));
	else if (call == CALL_AV_OPEN)
		listing_add(listing,
			    "MUST(fi_av_open(domain[#], &(struct fi_av_attr){.type = FI_AV_TABLE}, "
			    "&av[#], NULL));",
			    NUMBERS(program_index(program, process, SHELF_DOMAIN, record->parent),
				    program_index(program, process, SHELF_TABLE, record->object)));
	else if ((call == CALL_ENDPOINT || call == CALL_ENDPOINT2) && step->info)
		listing_add(
			listing,
			phrase("open_endpoint(#, #, %s, %s);",
			       say_constant(ROLE_FLAGS, step->info->tx_op_flags & KEPT_FLAGS).text,
			       say_constant(ROLE_FLAGS, step->info->rx_op_flags & KEPT_FLAGS).text)
				.text,
			NUMBERS(program_index(program, process, SHELF_ENDPOINT, record->object),
				program_index(program, process, SHELF_DOMAIN, record->parent)));
}

static void word_control(struct program *program, const struct step *step)
{
	const struct control_record *record = as_control(step->record);
	const struct object *other = map_get(&step->process->objects, record->other);
	struct listing *listing = listing_of(program, step);
	uint64_t endpoint = index_of(program, step->object, SHELF_ENDPOINT);
	enum call call = record->head.call;

	if (call == CALL_EP_BIND && other && other->kind == KIND_ADDRESSES)
		listing_add(listing, "MUST(fi_ep_bind(ep[#], &av[#]->fid, 0));",
			    NUMBERS(endpoint, index_of(program, other, SHELF_TABLE)));
	else if (call == CALL_EP_BIND && other &&
		 (other->kind == KIND_COMPLETIONS || other->kind == KIND_COUNTER))
		listing_add(listing,
			    phrase("MUST(fi_ep_bind(ep[#], queue[#].handle, %s));",
				   say_constant(ROLE_BINDING, record->flags).text)
				    .text,
			    NUMBERS(endpoint, index_of(program, other, SHELF_QUEUE)));
	else if (call == CALL_ENABLE)
		listing_add(listing, "enable(#);", NUMBERS(endpoint));
	else if (call == CALL_SETOPT && record->option == OFI_OPT_MIN_MULTI_RECV)
		listing_add(listing,
			    "MUST(fi_setopt(&ep[#]->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, "
			    "&(size_t){#}, sizeof(size_t)));",
			    NUMBERS(endpoint, record->value));
	else if (call == CALL_CLOSE)
		listing_add(listing, "MUST(fi_close(&ep[#]->fid));", NUMBERS(endpoint));
}

static void word_region(struct program *program, const struct step *step)
{
	const struct region_record *record = as_region(step->record);
	const struct extent *extent = map_get(&program->extents, (uintptr_t)step->object);
	bool for_its_size = program->finding && program->finding->kind == FINDING_SETUP_FAILURE;

	if (extent || for_its_size)
		listing_add(
			listing_of(program, step),
			phrase("expose(#, #, #, #, %s);",
			       say_constant(ROLE_FLAGS,
					    extent ? step->object->region->access : record->access)
				       .text)
				.text,
			NUMBERS(program_index(program, step->process, SHELF_REGION, record->object),
				program_index(program, step->process, SHELF_DOMAIN, record->parent),
				extent ? index_of(program, extent->endpoint, SHELF_ENDPOINT) : 0,
				extent ? extent->end - extent->start : record->len));
}

static void word(struct program *program, const struct step *step)
{
	enum action action = call_table[step->record->call].action;

	if (call_has(step->record->call, TRAIT_VERBS))
		return;
	if (call_posts(step->record->call))
		word_post(program, step);
	else if (action == ACTION_GETINFO)
		word_failed_request(program, step);
	else if (action == ACTION_OPEN)
		word_open(program, step);
	else if (action == ACTION_REGISTER)
		word_region(program, step);
	else if (action == ACTION_INSERT && step->peer)
		listing_add(
			listing_of(program, step),
			"MUST(fi_av_insert(av[#], cards[#].name[#], 1, &peer[#], 0, NULL) - 1);",
			NUMBERS(index_of(program, step->object, SHELF_TABLE),
				step->peer->opened.process->index,
				index_of(program, step->peer, SHELF_ENDPOINT),
				program_index(program, step->process, SHELF_PEER,
					      hash_pair((uintptr_t)step->object,
							(uintptr_t)step->node))));
	else if (action == ACTION_CLOSE && map_get(&program->extents, (uintptr_t)step->object))
		listing_add(listing_of(program, step), "MUST(fi_close(&mr[#]->fid));",
			    NUMBERS(index_of(program, step->object, SHELF_REGION)));
	else if (step->object && step->object->kind == KIND_ENDPOINT)
		word_control(program, step);
}

const struct dialect ofi_dialect = {
	"fabric",
	"#include <rdma/fabric.h>\n#include <rdma/fi_atomic.h>\n#include <rdma/fi_cm.h>\n#include "
	"<rdma/fi_domain.h>\n#include <rdma/fi_endpoint.h>\n#include <rdma/fi_errno.h>\n#include "
	"<rdma/fi_rma.h>\n#include <rdma/fi_tagged.h>\n\n#define ERROR_TEXT(error) "
	"fi_strerror((int)(error))\n",
	ofi_template, word};
