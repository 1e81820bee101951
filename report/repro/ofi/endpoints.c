/* Endpoints of every sort, their contexts and aliases, and what they are bound to. */
#include "report/repro/ofi/wording.h"

struct declared *ofi_endpoint_of(const struct kept_step *kept)
{
	struct declared *object =
		map_get(&kept->rank->objects, as_control(kept->step.record)->object);

	return object && object->array == ARRAY_ENDPOINT ? object : NULL;
}

struct declared *ofi_root_of(struct rank *rank, struct declared *endpoint)
{
	return endpoint->root ? declared_object(rank, endpoint->root) : endpoint;
}

const char *ofi_variable_of(const struct declared *endpoint)
{
	return endpoint->opener == CALL_PASSIVE_EP    ? "pep"
	       : endpoint->opener == CALL_STX_CONTEXT ? "stx"
						      : "ep";
}

static void word_count(struct rank *rank, uint64_t domain, const char *side, uint64_t count)
{
	listing_add(&rank->listing, NUMBERS(domain, count), "info[#]->ep_attr->%s_ctx_cnt = %s;",
		    side, count == SHARED_CONTEXT ? "FI_SHARED_CONTEXT" : "#");
}

/* All endpoints of a domain are opened with its attributes, so these last until they are changed.
 */
static void word_counts(const struct kept_step *kept, struct declared *domain)
{
	uint64_t counts[] = {kept->info->tx_ctx_cnt, kept->info->rx_ctx_cnt};

	for (size_t side = 0; side < countof(counts); side++) {
		if (kept->step.record->call != CALL_SCALABLE_EP && counts[side] != SHARED_CONTEXT)
			counts[side] = 0;
		if (counts[side] != domain->context_counts[side])
			word_count(kept->rank, domain->domain, side ? "rx" : "tx",
				   counts[side] ? counts[side] : 1);
		domain->context_counts[side] = counts[side];
	}
}

void ofi_word_endpoint(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	const struct info_record *info = kept->info;
	struct rank *rank = kept->rank;

	if (!info)
		return;

	struct declared *endpoint = declare(rank, ARRAY_ENDPOINT, record->object, record->parent);

	endpoint->opener = record->head.call;
	endpoint->prefix = info->mode & OFI_MSG_PREFIX ? info->msg_prefix_size : 0;
	endpoint->is_connected = info->ep_type == OFI_EP_MSG;
	word_counts(kept, declared_object(rank, record->parent));
	listing_add(&rank->listing, NUMBERS(endpoint->index, endpoint->domain), "%s(#, #, %s, %s",
		    ofi_answers_request(kept)		    ? "open_requested"
		    : record->head.call == CALL_SCALABLE_EP ? "open_scalable"
							    : "open_endpoint",
		    say_constant(program, ROLE_FLAGS, info->tx_op_flags & KEPT_FLAGS),
		    say_constant(program, ROLE_FLAGS, info->rx_op_flags & KEPT_FLAGS));
	listing_extend(&rank->listing, NUMBERS(kept->step.call.caller),
		       ofi_answers_request(kept) ? ", $);" : ");");
}

/* The arguments of its row have marks for its variable, its parent and its number, in that order.
 */
void ofi_word_context(struct program *program, const struct kept_step *kept)
{
	const struct open_record *record = as_open(kept->step.record);
	struct rank *rank = kept->rank;
	struct declared parent = *declared_object(rank, record->parent);
	struct declared *context = declare(rank, ARRAY_ENDPOINT, record->object, record->parent);
	uint64_t kept_flags =
		KEPT_FLAGS | (record->head.call == CALL_ALIAS ? OFI_SEND | OFI_RECV : 0);

	context->opener = record->head.call;
	if (parent.array == ARRAY_ENDPOINT) {
		context->root = parent.root ? parent.root : record->parent;
		context->prefix = parent.prefix;
	}
	listing_add(&rank->listing,
		    NUMBERS(context->index, context->root ? parent.index : parent.domain,
			    record->index),
		    "%s, %s);", ofi_dialect.wordings[record->head.call].arguments,
		    say_constant(program, ROLE_FLAGS, record->op_flags & kept_flags));
}

/* Only connections need an event queue, and it needs the fabric, which is open by now. */
static const struct declared *bound_object(const struct kept_step *kept,
					   const struct declared *endpoint)
{
	struct rank *rank = kept->rank;
	uint64_t id = as_control(kept->step.record)->other;
	const struct declared *other = map_get(&rank->objects, id);

	if (other && other->array == ARRAY_COUNT && other->opener == CALL_EQ_OPEN &&
	    endpoint->is_connected) {
		other = declare(rank, ARRAY_QUEUE, id, 0);
		listing_add(&rank->listing, NUMBERS(other->index), "open_eq(#);");
	}
	return other;
}

void ofi_word_bind(struct program *program, const struct kept_step *kept)
{
	const struct control_record *record = as_control(kept->step.record);
	struct declared *endpoint = declared_object(kept->rank, record->object);
	const struct declared *other = bound_object(kept, endpoint);

	if (!other || other->array == ARRAY_COUNT || other->array == ARRAY_DOMAIN)
		return;
	if (record->flags & OFI_SEND && !endpoint->is_connected)
		endpoint->transmit_queues |= other->queues;
	if (other->array == ARRAY_TABLE)
		ofi_root_of(kept->rank, endpoint)->table = record->other;
	listing_add(&kept->rank->listing, NUMBERS(endpoint->index, other->index),
		    "MUST(%s(%s[#], %s, %s));",
		    endpoint->opener == CALL_PASSIVE_EP	   ? "fi_pep_bind"
		    : endpoint->opener == CALL_SCALABLE_EP ? "fi_scalable_ep_bind"
							   : "fi_ep_bind",
		    ofi_variable_of(endpoint),
		    other->array == ARRAY_QUEUE
			    ? "queue[#].handle"
			    : phrase("&%s[#]->fid",
				     other->array == ARRAY_TABLE ? "av" : ofi_variable_of(other))
				      .text,
		    say_constant(program, ROLE_BINDING, record->flags));
}

static bool is_enabled_later(const struct program *program, const struct kept_step *kept,
			     uint64_t endpoint)
{
	for (const struct kept_step *later = kept + 1;
	     later < program->steps.items + program->steps.count; later++)
		if (later->rank == kept->rank && later->section == SECTION_OPENING &&
		    later->step.record->call == CALL_ENABLE &&
		    as_control(later->step.record)->object == endpoint)
			return true;
	return false;
}

/* Some programs enable only the contexts of a scalable endpoint, and then ask for its name. */
void ofi_word_enable(struct program *program, const struct kept_step *kept)
{
	struct declared *endpoint = ofi_endpoint_of(kept);
	struct listing *listing = &kept->rank->listing;

	if (!endpoint)
		return;

	struct declared *root = ofi_root_of(kept->rank, endpoint);
	bool needs_name = !root->is_connected && !root->has_name &&
			  !is_enabled_later(program, kept, endpoint->root) &&
			  root->opener != CALL_STX_CONTEXT && root->opener != CALL_SRX_CONTEXT;

	if (needs_name && root == endpoint) {
		listing_add(listing, NUMBERS(endpoint->index), "enable(#);");
	} else {
		listing_add(listing, NUMBERS(endpoint->index),
			    endpoint->opener == CALL_STX_CONTEXT
				    ? "MUST(fi_control(&stx[#]->fid, FI_ENABLE, NULL));"
				    : "MUST(fi_enable(ep[#]));");
		if (needs_name)
			listing_add(listing, NUMBERS(root->index, root->index),
				    "publish(#, &ep[#]->fid);");
	}
	root->has_name |= needs_name;
}
