/* The row of each call of libfabric, and the words for those of the set-up. */
#include <sys/param.h>

#include "report/repro/ofi/wording.h"

enum { MAX_LANE_BITS = 32 };

static void word_queue(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	struct rank *rank = kept->rank;
	const struct declared *queue = declare(rank, ARRAY_QUEUE, record->object, record->parent);
	struct declared *set = map_get(&rank->objects, record->wait_set);

	(void)program;
	if (set)
		set->queues |= queue->queues;
	if (record->head.call == CALL_CNTR_OPEN)
		listing_add(&rank->listing, NUMBERS(queue->index, queue->domain),
			    "open_counter(#, #);");
	else
		listing_add(&rank->listing, NUMBERS(queue->index, queue->domain, record->size),
			    "open_cq(#, #, %s, #);",
			    rank->script->needs.tags ? "FI_CQ_FORMAT_TAGGED" : "FI_CQ_FORMAT_DATA");
}

/* The program polls the members of a set. */
static void word_set(struct program *program, const struct kept_step *kept)
{
	(void)program;
	declare(kept->rank, ARRAY_COUNT, as_open(kept->step.record)->object, 0);
}

static void word_member(struct program *program, const struct kept_step *kept)
{
	const struct control_record *record = as_control(kept->step.record);
	const struct declared *member = map_get(&kept->rank->objects, record->other);

	(void)program;
	declared_object(kept->rank, record->object)->queues |= member ? member->queues : 0;
}

static void word_table(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	struct declared *table = declare(kept->rank, ARRAY_TABLE, record->object, record->parent);

	(void)program;
	table->lane_bits = MIN(record->rx_ctx_bits, MAX_LANE_BITS);
	listing_add(&kept->rank->listing, NUMBERS(table->domain, table->lane_bits),
		    "MUST(fi_av_open(domain[#], &(struct fi_av_attr){.type = FI_AV_TABLE%s}, ",
		    table->lane_bits ? ", .rx_ctx_bits = #" : "");
	listing_extend(&kept->rank->listing, NUMBERS(table->index), "&av[#], NULL));");
}

/* Of the options and the commands, a replay has the same. */
static enum section section_of_option(const struct record *record)
{
	return as_control(record)->option == OFI_OPT_MIN_MULTI_RECV ? SECTION_OPENING
								    : SECTION_LEFT_OUT;
}

static void word_option(struct program *program, const struct kept_step *kept)
{
	(void)program;
	if (ofi_endpoint_of(kept))
		listing_add(
			&kept->rank->listing,
			NUMBERS(ofi_endpoint_of(kept)->index, as_control(kept->step.record)->value),
			"MUST(fi_setopt(&ep[#]->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, "
			"&(size_t){#}, sizeof(size_t)));");
}

static enum section section_of_command(const struct record *record)
{
	return as_control(record)->command == OFI_SETOPSFLAG ? SECTION_TRAFFIC : SECTION_LEFT_OUT;
}

static void word_command(struct program *program, const struct kept_step *kept)
{
	if (ofi_endpoint_of(kept))
		listing_add(&kept->rank->listing, NUMBERS(ofi_endpoint_of(kept)->index),
			    "MUST(fi_control(&ep[#]->fid, FI_SETOPSFLAG, &(uint64_t){%s}));",
			    say_constant(program, ROLE_FLAGS,
					 as_control(kept->step.record)->flags &
						 (KEPT_FLAGS | OFI_SEND | OFI_RECV)));
}

/* The one that the program bound the region to, or else the first of its domain. */
static uint64_t endpoint_for(const struct program *program, const struct kept_step *registration)
{
	const struct region_record *region = as_region(registration->step.record);
	uint64_t domain = declared_object(registration->rank, region->parent)->domain;
	const struct declared *first = NULL;

	vector_each(kept, &program->steps) {
		if (kept->rank != registration->rank || kept->section != SECTION_OPENING)
			continue;

		const struct control_record *record = as_control(kept->step.record);
		const struct declared *endpoint = ofi_endpoint_of(kept);

		if (record->head.call == CALL_MR_BIND && record->object == region->object &&
		    (endpoint = map_get(&kept->rank->objects, record->other)) &&
		    endpoint->array == ARRAY_ENDPOINT)
			return endpoint->index;
		if (!first && record->head.call == CALL_ENABLE && endpoint &&
		    endpoint->domain == domain)
			first = endpoint;
	}
	return first ? first->index : 0;
}

static void expose(struct program *program, const struct kept_step *kept, uint64_t index,
		   const struct extent *extent)
{
	const struct region_record *record = as_region(kept->step.record);

	listing_add(&kept->rank->listing,
		    NUMBERS(index, declared_object(kept->rank, record->parent)->domain,
			    endpoint_for(program, kept), extent->len),
		    "expose(#, #, #, #, %s);",
		    say_constant(program, ROLE_FLAGS, record->access | extent->later_access));
}

static void word_region(struct program *program, const struct kept_step *kept)
{
	if (is_named(program, kept) && program->finding->cause == CAUSE_KEY_IN_USE)
		listing_add(&kept->rank->listing,
			    NUMBERS(as_region(kept->step.record)->requested_key), "next_key = $;");
	each_exposure(program, kept, expose);
}

/* `expose` does it, where the provider wants that. */
static void word_region_bind(struct program *program, const struct kept_step *kept)
{
	(void)program, (void)kept;
}

static void word_insert(struct program *program, const struct kept_step *kept)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

	if (owner)
		listing_add(
			&kept->rank->listing,
			NUMBERS(declared_object(kept->rank, as_address(kept->step.record)->object)
					->index,
				owner->rank->index,
				index_in(owner->rank, ARRAY_ENDPOINT, owner->endpoint),
				ofi_peer_index(kept)),
			"MUST(fi_av_insert(av[#], cards[#].name[#], 1, &peer[#], 0, NULL) - 1);");
}

static void word_close(struct program *program, const struct kept_step *kept)
{
	(void)program;
	close_extents(kept, "MUST(fi_close(&mr[#]->fid));");
	if (ofi_endpoint_of(kept))
		listing_add(&kept->rank->listing, NUMBERS(ofi_endpoint_of(kept)->index),
			    "MUST(fi_close(&%s[#]->fid));", ofi_variable_of(ofi_endpoint_of(kept)));
}

/*
 * What follows the endpoint of a post, with %p for the peer, %r for the remote range and %R for a
 * list of them, %t tag, %i ignore, %d data, %f flags, %n count and %y datatype and operation.
 */
#define POST(text) \
	{ \
		SECTION_TRAFFIC, ofi_word_post, .arguments = (text) \
	}
#define CONTEXT(text) \
	{ \
		SECTION_OPENING, ofi_word_context, .arguments = (text) \
	}
#define CONNECTION(section, text) \
	{ \
		section, ofi_word_connection, .arguments = (text) \
	}
#define BUF "op->buf, op->len, op->desc, "
#define INJECTED "op->buf, op->len, "
#define IOV "&op->iov, &op->desc, 1, "
#define MSG "&(struct fi_msg){" IOV "%p, op, %d}, %f"
#define TAGGED_MSG "&(struct fi_msg_tagged){" IOV "%p, %t, %i, op, %d}, %f"
#define RMA_MSG "&(struct fi_msg_rma){" IOV "%p, (struct fi_rma_iov[])%R, op, %d}, %f"
#define FIRST "op->buf"
#define SECOND_THIRD "op->buf + op->len / 3"
#define LAST_THIRD "op->buf + op->len / 3 * 2"
#define OPERAND FIRST ", %n, op->desc, "
#define PLAIN(buffer) buffer ", op->desc, "
#define IOC(buffer) "&(struct fi_ioc){" buffer ", %n}, &op->desc, 1, "
#define ATOMIC_MSG \
	"&(struct fi_msg_atomic){" IOC(FIRST) "%p, (struct fi_rma_ioc[])%R, %y, op, %d}, "
#define ATOMIC_END "%p, %r, %y, op"

static const struct wording wordings[CALL_COUNT] = {
	[CALL_SEND] = POST(BUF "%p, op"),
	[CALL_SENDV] = POST(IOV "%p, op"),
	[CALL_SENDMSG] = POST(MSG),
	[CALL_SENDDATA] = POST(BUF "%d, %p, op"),
	[CALL_INJECT] = POST(INJECTED "%p"),
	[CALL_INJECTDATA] = POST(INJECTED "%d, %p"),
	[CALL_RECV] = POST(BUF "%p, op"),
	[CALL_RECVV] = POST(IOV "%p, op"),
	[CALL_RECVMSG] = POST(MSG),
	[CALL_TSEND] = POST(BUF "%p, %t, op"),
	[CALL_TSENDV] = POST(IOV "%p, %t, op"),
	[CALL_TSENDMSG] = POST(TAGGED_MSG),
	[CALL_TSENDDATA] = POST(BUF "%d, %p, %t, op"),
	[CALL_TINJECT] = POST(INJECTED "%p, %t"),
	[CALL_TINJECTDATA] = POST(INJECTED "%d, %p, %t"),
	[CALL_TRECV] = POST(BUF "%p, %t, %i, op"),
	[CALL_TRECVV] = POST(IOV "%p, %t, %i, op"),
	[CALL_TRECVMSG] = POST(TAGGED_MSG),
	[CALL_WRITE] = POST(BUF "%p, %r, op"),
	[CALL_WRITEV] = POST(IOV "%p, %r, op"),
	[CALL_WRITEMSG] = POST(RMA_MSG),
	[CALL_WRITEDATA] = POST(BUF "%d, %p, %r, op"),
	[CALL_INJECT_WRITE] = POST(INJECTED "%p, %r"),
	[CALL_INJECT_WRITEDATA] = POST(INJECTED "%d, %p, %r"),
	[CALL_READ] = POST(BUF "%p, %r, op"),
	[CALL_READV] = POST(IOV "%p, %r, op"),
	[CALL_READMSG] = POST(RMA_MSG),
	[CALL_ATOMIC] = POST(OPERAND ATOMIC_END),
	[CALL_ATOMICV] = POST(IOC(FIRST) ATOMIC_END),
	[CALL_ATOMICMSG] = POST(ATOMIC_MSG "%f"),
	[CALL_INJECT_ATOMIC] = POST("op->buf, %n, %p, %r, %y"),
	[CALL_FETCH_ATOMIC] = POST(OPERAND PLAIN(SECOND_THIRD) ATOMIC_END),
	[CALL_FETCH_ATOMICV] = POST(IOC(FIRST) IOC(SECOND_THIRD) ATOMIC_END),
	[CALL_FETCH_ATOMICMSG] = POST(ATOMIC_MSG IOC(SECOND_THIRD) "%f"),
	[CALL_COMPARE_ATOMIC] = POST(OPERAND PLAIN(SECOND_THIRD) PLAIN(LAST_THIRD) ATOMIC_END),
	[CALL_COMPARE_ATOMICV] = POST(IOC(FIRST) IOC(SECOND_THIRD) IOC(LAST_THIRD) ATOMIC_END),
	[CALL_COMPARE_ATOMICMSG] = POST(ATOMIC_MSG IOC(SECOND_THIRD) IOC(LAST_THIRD) "%f"),

	[CALL_GETINFO] = {SECTION_OPENING, .word = ofi_word_getinfo},
	[CALL_DOMAIN] = {SECTION_OPENING, .word = ofi_word_domain},
	[CALL_DOMAIN2] = {SECTION_OPENING, .word = ofi_word_domain},
	[CALL_ENDPOINT] = {SECTION_OPENING, .word = ofi_word_endpoint},
	[CALL_ENDPOINT2] = {SECTION_OPENING, .word = ofi_word_endpoint},
	[CALL_SCALABLE_EP] = {SECTION_OPENING, .word = ofi_word_endpoint},
	[CALL_TX_CONTEXT] = CONTEXT("open_tx_context(#, #, #"),
	[CALL_RX_CONTEXT] = CONTEXT("open_rx_context(#, #, #"),
	[CALL_STX_CONTEXT] = CONTEXT("open_stx_context(#, #"),
	[CALL_SRX_CONTEXT] = CONTEXT("open_srx_context(#, #"),
	[CALL_ALIAS] = CONTEXT("open_alias(#, #"),
	[CALL_AV_OPEN] = {SECTION_OPENING, .word = word_table},
	[CALL_CQ_OPEN] = {SECTION_OPENING, .word = word_queue},
	[CALL_CNTR_OPEN] = {SECTION_OPENING, .word = word_queue},
	[CALL_WAIT_OPEN] = {SECTION_OPENING, .word = word_set},
	[CALL_POLL_OPEN] = {SECTION_OPENING, .word = word_set},
	[CALL_POLL_ADD] = {SECTION_OPENING, .word = word_member},
	[CALL_EP_BIND] = {SECTION_OPENING, .word = ofi_word_bind},
	[CALL_SCALABLE_EP_BIND] = {SECTION_OPENING, .word = ofi_word_bind},
	[CALL_MR_BIND] = {SECTION_OPENING, .word = word_region_bind},
	[CALL_ENABLE] = {SECTION_OPENING, .word = ofi_word_enable},
	[CALL_SETOPT] = {.section_of = section_of_option, .word = word_option},
	[CALL_CONTROL] = {.section_of = section_of_command, .word = word_command},
	[CALL_MR_REG] = {SECTION_REGISTERING, .word = word_region},
	[CALL_MR_REGV] = {SECTION_REGISTERING, .word = word_region},
	[CALL_MR_REGATTR] = {SECTION_REGISTERING, .word = word_region},
	[CALL_AV_INSERT] = {SECTION_CONNECTING, .word = word_insert},
	[CALL_AV_INSERTSVC] = {SECTION_CONNECTING, .word = word_insert},
	[CALL_AV_INSERTSYM] = {SECTION_CONNECTING, .word = word_insert},

	[CALL_EQ_OPEN] = {SECTION_OPENING, .word = ofi_word_event_queue},
	[CALL_PASSIVE_EP] = {SECTION_OPENING, .word = ofi_word_listener},
	[CALL_PEP_BIND] = {SECTION_OPENING, .word = ofi_word_bind},
	[CALL_LISTEN] = CONNECTION(SECTION_OPENING, "start_listening(#);"),
	[CALL_CONNECT] = CONNECTION(SECTION_TRAFFIC, NULL),
	[CALL_ACCEPT] = CONNECTION(SECTION_TRAFFIC, "MUST(fi_accept(ep[#], (char[256]){0}, #));"),
	[CALL_REJECT] = CONNECTION(SECTION_TRAFFIC, "reject(#, #);"),
	[CALL_SHUTDOWN] = CONNECTION(SECTION_TRAFFIC, "MUST(fi_shutdown(ep[#], 0));"),
	[CALL_EQ_EVENT] = {.section_of = ofi_section_of_event, .word = ofi_word_event},
	[CALL_EQ_EVENT_AWAITED] = {.section_of = ofi_section_of_event, .word = ofi_word_event},
	[CALL_EQ_ERROR] = {.section_of = ofi_section_of_event, .word = ofi_word_event},

	[CALL_CLOSE] = {SECTION_IF_IN_FAILURE, .word = word_close},

	/* The runtime makes these for itself, or has no use for them. */
	[CALL_FABRIC] = {.section = SECTION_LEFT_OUT},
	[CALL_FABRIC2] = {.section = SECTION_LEFT_OUT},
	[CALL_MR_ENABLE] = {.section = SECTION_LEFT_OUT},
	[CALL_DOMAIN_BIND] = {.section = SECTION_LEFT_OUT},
	[CALL_AV_BIND] = {.section = SECTION_LEFT_OUT},
	[CALL_AV_REMOVE] = {.section = SECTION_LEFT_OUT},
	[CALL_POLL_DEL] = {.section = SECTION_LEFT_OUT},
	[CALL_CANCEL] = {.section = SECTION_LEFT_OUT},
};

/* A finding of one call is about an entry without its context. */
static void word_start(const struct program *program, struct listing *listing)
{
	if (!program->finding)
		return;
	if (program->finding->cause == CAUSE_DATA_UNFLAGGED)
		listing_add(listing, NULL, "flags_matter = 1;");
	if (is_about(program, FINDING_COMPLETION_MISMATCH) && program->finding->mentions.count == 1)
		listing_add(listing, NULL, "contexts_matter = 1;");
}

static const char *name_in_file(enum call call)
{
	static const enum call stand_ins[CALL_COUNT] = {
		[CALL_FABRIC2] = CALL_FABRIC,	     [CALL_DOMAIN2] = CALL_DOMAIN,
		[CALL_ENDPOINT2] = CALL_ENDPOINT,    [CALL_MR_REGV] = CALL_MR_REG,
		[CALL_MR_REGATTR] = CALL_MR_REG,     [CALL_AV_INSERTSVC] = CALL_AV_INSERT,
		[CALL_AV_INSERTSYM] = CALL_AV_INSERT};

	/* An error event is the failure of a connection, whichever end reads it. */
	if (call_table[call].action == ACTION_EVENT || call_table[call].action == ACTION_CONNECTION)
		return NULL;
	return call_table[stand_ins[call] ? stand_ins[call] : call].name;
}

static void arrange(struct program *program)
{
	ofi_arrange_connections(program);
	ofi_drop_idle_objects(program);
}

const struct dialect ofi_dialect = {.library = "fabric",
				    .runtime = ofi_runtime,
				    .wordings = wordings,
				    .print_macros = ofi_print_providers,
				    .arrange = arrange,
				    .name_in_file = name_in_file,
				    .word_start = word_start};
