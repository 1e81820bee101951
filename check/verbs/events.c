/* What the traffic of verbs means. */
#include "check/verbs/verbs.h"

#include <sys/param.h>

static void note_failed_post(const struct reading *reading, struct qp *qp,
			     const struct request_record *record)
{
	qp->failures.post = reading_origin(reading);
	qp->failures.result = record->head.result;
	qp->failures.state_at_post = qp->settings.state;
	qp->failures.inline_bytes = record->send_flags & VERBS_SEND_INLINE ? record->len : 0;
	qp->failures.elements =
		MAX(record_bytes(record, record->segments).size / sizeof(struct segment),
		    record->len > 0);
}

/* A chain stops at its first bad request, and ibv_wr_complete takes all or none. */
static uint64_t companions_of(const struct request_record *record)
{
	uint64_t taken = call_has(record->head.call, TRAIT_BUILT) ? 0 : record->index;

	return record->count > taken ? record->count - taken - 1 : 0;
}

static void translate_request(const struct reading *reading, const struct request_record *record)
{
	const struct object *qp = map_get(&reading->process->objects, record->object);
	const struct object *handle = object_find(reading->process, record->ah, KIND_ROUTE);
	bool receives = call_table[record->head.call].action == ACTION_RECEIVE;
	const struct work_queue *queue = receives ? NULL : work_queue_of(qp);

	if (record->head.result < 0 && record->head.result != -ECANCELED &&
	    !record_unfinished(&record->head) && work_queue_of(qp))
		note_failed_post(reading, qp->details, record);
	handle = queue ? handle : NULL;

	struct fabric_address *address =
		handle ? verbs_address_at(reading, handle->details, record->qpn)
		: queue && qp_of(qp)->made.type == VERBS_QPT_XRC_SEND
			? verbs_address_at(reading, &qp_of(qp)->route, record->qpn | NUMBER_OF_SRQ)
			: NULL;

	follow_post(reading,
		    &(struct post){as_post(&record->head), PEER_ANY, address,
				   handle ? record->qkey : record->key, record->lkey,
				   .has_data = !receives && verbs_has_immediate(record->opcode),
				   .injects = record->send_flags & VERBS_SEND_INLINE,
				   .fenced = record->send_flags & VERBS_SEND_FENCE,
				   /* The acknowledgement comes from the other adapter. */
				   .delivery_complete = queue && qp->grant.reliable,
				   .asks_for_completion =
					   receives || record->send_flags & VERBS_SEND_SIGNALED,
				   .may_never_start = queue && queue->drained,
				   .solicits = record->send_flags & VERBS_SEND_SOLICITED,
				   .companions = companions_of(record)});
}

static enum failure failure_of(uint64_t status)
{
	static const enum failure failures[] = {[VERBS_WC_WR_FLUSH_ERR] = FAILURE_CANCELLED,
						[VERBS_WC_LOC_LEN_ERR] = FAILURE_TRUNCATED,
						[VERBS_WC_LOC_PROT_ERR] = FAILURE_ACCESS,
						[VERBS_WC_LOC_ACCESS_ERR] = FAILURE_ACCESS,
						[VERBS_WC_REM_ACCESS_ERR] = FAILURE_ACCESS,
						[VERBS_WC_RETRY_EXC_ERR] = FAILURE_TIMEOUT,
						[VERBS_WC_RNR_RETRY_EXC_ERR] = FAILURE_NOT_READY};

	if (!status)
		return FAILURE_NONE;
	return status < countof(failures) && failures[status] ? failures[status] : FAILURE_OTHER;
}

/* The length of a datagram counts the header in front of it. */
static uint64_t length_of(const struct reading *reading, const struct wc_record *record)
{
	const struct object *qp = map_get(&reading->process->objects, record->qp);

	if (record->opcode != VERBS_WC_RECV)
		return record->len;
	if (record->len == record->summed + GRH_SIZE)
		return record->summed;
	return record->len -
	       (work_queue_of(qp) && !qp->grant.connected ? MIN(record->len, GRH_SIZE) : 0);
}

/* An entry with an error has no opcode. */
static void translate_completion(const struct reading *reading, const struct wc_record *record)
{
	bool good = !record->status;
	uint64_t opcode = record->opcode;
	const struct object *qp = map_get(&reading->process->objects, record->qp);

	if (qp && qp->is_bypassed) {
		follow_progress(reading, record->object);
		return;
	}
	follow_completion(
		reading,
		&(struct completion){
			as_completion(&record->head), record->object, record->context, record->qp,
			record->src_qp, PEER_ANY, length_of(reading, record),
			failure_of(record->status),
			.of_transmit = good && opcode != VERBS_WC_RECV &&
				       opcode != VERBS_WC_RECV_RDMA_WITH_IMM,
			.of_receive = good && opcode == VERBS_WC_RECV,
			.of_peers_write = good && opcode == VERBS_WC_RECV_RDMA_WITH_IMM,
			.says_kind = good,
			.one_sided = good && opcode != VERBS_WC_SEND && opcode != VERBS_WC_RECV,
			.has_data = good && record->wc_flags & VERBS_WC_WITH_IMM,
			.empties_queue = record->head.result == (int64_t)record->index + 1 &&
					 record->index + 1 < record->count,
			.may_end_receive = true, .endpoint_is_gone = !record->qp});
}

static void translate_event(const struct reading *reading, const struct async_record *record)
{
	uint64_t type = record->type;

	if (type <= VERBS_EVENT_QP_ACCESS_ERR || type == VERBS_EVENT_DEVICE_FATAL ||
	    type == VERBS_EVENT_PORT_ERR || type == VERBS_EVENT_SRQ_ERR ||
	    type == VERBS_EVENT_WQ_FATAL)
		follow_fault(reading,
			     &(struct fault){&record->head, record->other,
					     type == VERBS_EVENT_CQ_ERR ? FAILURE_OVERRUN
									: FAILURE_OTHER,
					     .caused_by_peer = type == VERBS_EVENT_QP_ACCESS_ERR ||
							       type == VERBS_EVENT_QP_REQ_ERR});
}

static struct origin origin_at_return(const struct reading *reading)
{
	struct origin origin = reading_origin(reading);

	origin.time += reading->record->span;
	return origin;
}

static void translate_arming(const struct reading *reading, const struct control_record *record)
{
	const struct object *object =
		object_find(reading->process, record->object, KIND_COMPLETIONS);
	struct cq *cq = object && !record->head.result ? object->details : NULL;

	if (!cq)
		return;
	cq->armed = origin_at_return(reading);
	cq->arms += record->head.repeats + 1;
	/* A sleep is read at its start, so its event may be one that this call asked for. */
	if (cq->woken.process && cq->woken.time > cq->armed.time)
		return;
	/* Arming for some does not narrow an arming for all. */
	object->queue->arming = record->value && (object->queue->arming != ARMED || cq->arms == 1)
					? ARMED_FOR_SOLICITED
					: ARMED;
}

static void translate_poll(const struct reading *reading, const struct poll_record *record)
{
	bool was_woken = record->head.call == CALL_IBV_GET_CQ_EVENT && !record->head.result;
	const struct object *object =
		was_woken ? object_find(reading->process, record->value, KIND_COMPLETIONS) : NULL;
	struct cq *cq = object ? object->details : NULL;

	follow_poll(reading, &(struct poll){record->object, .was_woken = was_woken});
	if (!cq)
		return;
	cq->woken = origin_at_return(reading);
	cq->events += record->head.repeats + 1;
	if (!cq->armed.process || cq->armed.time <= cq->woken.time)
		object->queue->arming = UNARMED;
}

static void translate(const struct reading *reading)
{
	const struct record *record = reading->record;
	enum action action = call_table[record->call].action;

	if (call_posts(record->call))
		translate_request(reading, as_request(record));
	else if (call_has(record->call, TRAIT_CM))
		verbs_translate_cm(reading, as_cm(record));
	else if (action == ACTION_COMPLETION)
		translate_completion(reading, as_wc(record));
	else if (action == ACTION_POLL)
		translate_poll(reading, as_poll(record));
	else if (action == ACTION_ARM)
		translate_arming(reading, as_control(record));
	else if (action == ACTION_EVENT)
		translate_event(reading, as_async(record));
	else if (record->result >= 0)
		verbs_translate_setup(reading, record);
	else
		verbs_translate_failure(reading, record);
}

static bool is_routine(const struct process *process, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_COMPLETION)
		return !as_wc(record)->status;
	return action == ACTION_POLL || action == ACTION_ARM || is_usually_routine(process, record);
}

const struct api verbs_api = {is_routine, translate, TRAIT_VERBS};
