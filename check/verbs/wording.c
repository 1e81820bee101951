#include "check/rules/rules.h"
#include "check/verbs/cm.h"
#include "check/verbs/diagnosis.h"
#include "format/names.h"

#include <sys/param.h>

static struct phrase say_status(const struct completion_record *entry)
{
	return name_value(ROLE_WC_STATUS, as_wc(&entry->head)->status);
}

static struct phrase say_event_type(const struct record *event)
{
	return name_value(ROLE_ASYNC_EVENT, as_async(event)->type);
}

static enum setup_step setup_step(const struct record *record)
{
	bool lists = record->call == CALL_IBV_GET_DEVICE_LIST;
	enum setup_step step = setup_step_of(record, lists);

	if (lists && !as_control(record)->value)
		return SETUP_FAILED;
	/* A program that gives up resets or drains its QPs, which makes nothing good. */
	if (step == SETUP_SUCCEEDED && call_table[record->call].action == ACTION_MODIFY &&
	    (as_path(record)->state == VERBS_QPS_RESET || as_path(record)->state == VERBS_QPS_ERR))
		return SETUP_UNRELATED;
	return step;
}

static enum holding holding(const struct object *object)
{
	return work_queue_of(object) ? HOLDING_ENDPOINT : HOLDING_OTHER;
}

static void tell_request(struct finding *finding, const struct failed_call *failure)
{
	struct phrase fields = say_fields(failure->record);

	if (call_table[failure->record->call].action != ACTION_REGISTER && fields.text[0])
		finding_add(finding, "it asked for: %s", fields.text);
}

static bool error_is_local(const struct completion_record *entry)
{
	uint64_t status = as_wc(&entry->head)->status;

	return status == VERBS_WC_LOC_PROT_ERR || status == VERBS_WC_LOC_QP_OP_ERR;
}

static const struct origin *find_oversized(const struct object *endpoint,
					   struct diagnosis *diagnosis)
{
	const struct qp *qp = qp_of(endpoint);

	if (!qp || !qp->failures.post.process)
		return NULL;

	bool receives = call_table[qp->failures.post.call].action == ACTION_RECEIVE;
	bool too_long = qp->failures.inline_bytes > qp->made.max_inline_data;
	const char *side = receives ? "recv" : "send";
	uint64_t slots = receives ? qp->made.max_recv_sge : qp->made.max_send_sge;

	if (too_long) {
		diagnosis->reason =
			phrase("%" PRIu64 " B inline, and the QP's max_inline_data is %" PRIu64,
			       qp->failures.inline_bytes, qp->made.max_inline_data);
		diagnosis->advice = phrase(
			"Leave out IBV_SEND_INLINE above %" PRIu64
			" B, or create the QP with a cap.max_inline_data of %" PRIu64 " or more.",
			qp->made.max_inline_data, qp->failures.inline_bytes);
	} else if (qp->failures.elements > slots) {
		diagnosis->reason =
			phrase("num_sge is %" PRIu64 ", and the QP's max_%s_sge is %" PRIu64,
			       qp->failures.elements, side, slots);
		diagnosis->advice =
			phrase("Create the QP with a cap.max_%s_sge of %" PRIu64 " or more.", side,
			       qp->failures.elements);
	}
	return diagnosis->reason.text[0] ? &qp->failures.post : NULL;
}

static struct phrase tell_read_limit(struct finding *finding, const struct object *endpoint,
				     uint64_t depth)
{
	if (!qp_of(endpoint))
		return (struct phrase){{0}};

	uint64_t limit = qp_of(endpoint)->settings.max_rd_atomic;

	finding_add(finding, "the QP has max_rd_atomic %" PRIu64, limit);
	if (limit > 2 || depth <= 2 * limit)
		return (struct phrase){{0}};

	uint64_t most = device_of(endpoint) ? device_of(endpoint)->limits.max_qp_init_rd_atom : 0;

	return phrase("Raise max_rd_atomic from %" PRIu64 " to %" PRIu64
		      ", and max_dest_rd_atomic at the target with it.",
		      limit, most > limit ? MIN(depth, most) : depth);
}

const struct api_wording verbs_wording = {
	.data_flag = "IBV_WC_WITH_IMM",
	.inject = "IBV_SEND_INLINE",
	.signalling = "IBV_SEND_SIGNALED",
	.refusal = "ENOMEM",
	.work_queue = "QP",
	.local_key = "lkey",
	.event_source = "device",
	.depths = {"cap.max_send_wr", "cap.max_recv_wr"},
	.shared_depth = "attr.max_wr",
	.unsignalled = ", unsignalled",
	.delivery_complete = "",

	.promises[PROMISE_ORDER] =
		"both went through one QP, so the message may not overtake the write",
	.promises[PROMISE_DELIVERY] = "the write had been acknowledged, and its completion read",
	.order_needs = {[WRITE_AFTER_WRITE] = "a region without IBV_ACCESS_RELAXED_ORDERING",
			[READ_AFTER_WRITE] = "a reliable connection",
			[WRITE_AFTER_READ] = "IBV_SEND_FENCE on the second"},
	.order_advice =
		"Read the first one's completion before the second. Or post both on one QP, to a "
		"region without IBV_ACCESS_RELAXED_ORDERING, and after a read with IBV_SEND_FENCE.",
	.context_is_owned = "the provider keeps its own state there",
	.completed_is_not_landed = "the write had completed, but on an unreliable QP that does not "
				   "mean that it had landed",
	.endpoint_has_no_order = "that QP promises no order",

	.failure_advice[FAILURE_CANCELLED] =
		"The QP was already in error. Call ibv_get_async_event to learn why, and take the "
		"QP through IBV_QPS_RESET before posting again.",
	.failure_advice[FAILURE_TIMEOUT] =
		"The other QP did not answer. Keep it alive until this side has read its last "
		"completion; if it was, check the path, or raise timeout and retry_cnt.",
	.failure_advice[FAILURE_OTHER] = "Look at the other end's errors, and at the kernel's log.",
	.overtaken_advice = "Send on the QP of the write, or read the write's completion first.",
	.hazard_advice = "Send on the QP of the write, or read the write's completion first.",
	.early_advice = "A completion on a reliable QP promises that the target has the data.",
	.offset_advice = "The region starts at the iova that it was registered with.",
	.local_key_advice = "Give each element the lkey of a region that holds all of it.",

	.connections = &cm_wording,
	.say_error = say_status,
	.say_event_error = say_event_type,
	.setup_step = setup_step,
	.holding = holding,
	.diagnose = verbs_diagnose,
	.tell_request = tell_request,
	.error_is_local = error_is_local,
	.find_oversized = find_oversized,
	.tell_read_limit = tell_read_limit,
};
