#include "check/ofi/wording.h"

#include "check/rules/rules.h"
#include "format/names.h"

struct phrase say_request(const struct getinfo_record *call, const struct info_record *hints,
			  const struct tape *tape)
{
	struct phrase text = phrase("API %s", name_value(ROLE_VERSION, call->version).text);
	struct bytes node = record_bytes(call, call->node),
		     service = record_bytes(call, call->service);

	if (tape_setting(tape, "FI_PROVIDER"))
		phrase_add(&text, " FI_PROVIDER=%s", tape_setting(tape, "FI_PROVIDER"));
	if (node.size)
		phrase_add(&text, " node=%.*s", (int)node.size, (const char *)node.data);
	if (service.size)
		phrase_add(&text, " service=%.*s", (int)service.size, (const char *)service.data);
	phrase_add(&text, " %s", hints ? say_fields(&hints->head).text : "and no hints");
	return text;
}

static struct phrase say_entry_error(const struct completion_record *entry)
{
	return name_error(record_error(entry->err));
}

static struct phrase say_event_error(const struct record *event)
{
	return name_error(record_error(as_event(event)->err));
}

static enum setup_step setup_step(const struct record *record)
{
	enum call call = record->call;

	return setup_step_of(record, call == CALL_ENABLE || call == CALL_MR_ENABLE ||
					     call == CALL_LISTEN || call == CALL_CONNECT ||
					     call == CALL_ACCEPT);
}

static enum holding holding(const struct object *object)
{
	switch (object->opened.call) {
	case CALL_ENDPOINT:
	case CALL_ENDPOINT2:
		return HOLDING_ENDPOINT;
	case CALL_SCALABLE_EP:
		return HOLDING_SCALABLE;
	case CALL_TX_CONTEXT:
	case CALL_RX_CONTEXT:
		return HOLDING_CONTEXT;
	case CALL_STX_CONTEXT:
	case CALL_SRX_CONTEXT:
		return HOLDING_SHARED;
	default:
		return HOLDING_OTHER;
	}
}

static struct phrase say_context_count(uint64_t count)
{
	return count == UINT64_MAX ? phrase("shared") : phrase("%" PRIu64, count);
}

static void tell_limits(struct finding *finding, const struct failed_call *failure)
{
	const struct info_record *info = as_info(failure->detail);

	if (info)
		finding_add(finding,
			    "it asked for %s transmit and %s receive contexts, of sizes %" PRIu64
			    " and %" PRIu64 "; the domain allows %" PRIu64 " endpoints",
			    say_context_count(info->tx_ctx_cnt).text,
			    say_context_count(info->rx_ctx_cnt).text, info->tx_size, info->rx_size,
			    info->ep_cnt);
}

static bool opens_extension(const struct record *record, struct bytes *name)
{
	if (record->call != CALL_OPEN_OPS || record->result)
		return false;
	*name = record_bytes(record, as_control(record)->name);
	return true;
}

const struct api_wording ofi_wording = {
	.counted = {"FI_SEND", "FI_RECV", "FI_WRITE", "FI_READ", "FI_REMOTE_WRITE",
		    "FI_REMOTE_READ"},
	.counting_peers = "FI_RMA_EVENT",
	.data_flag = "FI_REMOTE_CQ_DATA",
	.inject = "FI_INJECT",
	.signalling = "asking for a completion",
	.refusal = "FI_EAGAIN",
	.work_queue = "endpoint",
	.local_key = "descriptor",
	.event_source = "event queue",
	.unsignalled = "",
	.delivery_complete = ", FI_DELIVERY_COMPLETE",

	.promises[PROMISE_ORDER] =
		"the endpoint was granted FI_ORDER_SAW, so the message may not overtake the write",
	.promises[PROMISE_DELIVERY] = "the write asked for FI_DELIVERY_COMPLETE and its completion "
				      "had been read, so its data had to be in place",
	.order_needs = {[WRITE_AFTER_WRITE] = "FI_ORDER_WAW",
			[READ_AFTER_WRITE] = "FI_ORDER_RAW",
			[WRITE_AFTER_READ] = "FI_ORDER_WAR"},
	.order_limits = {[WRITE_AFTER_WRITE] = "max_order_waw_size",
			 [READ_AFTER_WRITE] = "max_order_raw_size",
			 [WRITE_AFTER_READ] = "max_order_war_size"},
	.order_advice = "Post the first with FI_DELIVERY_COMPLETE and read its completion before "
			"the second, or ask for that order in tx_attr->msg_order and check the "
			"granted max_order sizes.",
	.context_is_owned = "the endpoint was opened with the mode FI_CONTEXT or FI_CONTEXT2, so "
			    "the provider keeps its own state there",
	.completed_is_not_landed = "the write had completed, but without FI_DELIVERY_COMPLETE that "
				   "does not mean that it had landed",
	.endpoint_has_no_order = "the endpoint was not granted FI_ORDER_SAW",

	.failure_advice[FAILURE_OTHER] =
		"Run with FI_LOG_LEVEL=warn for the provider's own account.",
	.overtaken_advice = "Post the write with FI_DELIVERY_COMPLETE and read its completion "
			    "before sending, or ask for FI_ORDER_SAW on one endpoint.",
	.hazard_advice =
		"Post the write with FI_DELIVERY_COMPLETE and read its completion before sending.",
	.early_advice = "FI_DELIVERY_COMPLETE promises that the target has processed the "
			"operation.",
	.offset_advice =
		"Without FI_MR_VIRT_ADDR in the granted mr_mode, a region starts at address 0.",
	.local_key_advice = "Give each buffer the descriptor of a region that holds all of it.",

	.targets_poll = true,

	.connections = &ofi_connection_wording,
	.say_error = say_entry_error,
	.say_event_error = say_event_error,
	.setup_step = setup_step,
	.holding = holding,
	.diagnose = ofi_diagnose,
	.tell_request = ofi_tell_request,
	.tell_limits = tell_limits,
	.opens_extension = opens_extension,
};
