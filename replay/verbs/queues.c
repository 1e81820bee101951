/* Polls, and waits for what the program was seen to get. */
#include "replay/verbs/backend.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/param.h>

enum { MAX_BATCH = 64 };

static void take_message(const struct operation *receive, const struct object *qp,
			 const struct ibv_wc *entry)
{
	if (entry->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		inspect_written(ntohl(entry->imm_data));
	else
		inspect_message(receive->buffer.bytes, MIN(entry->byte_len, receive->buffer.len),
				true, qp && qp->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0);
}

static void take_entry(struct object *cq, const struct ibv_wc *entry)
{
	struct object *qp = pairs_by_number(cq->device, entry->qp_num);
	struct operation *operation = posts_find(entry->wr_id);
	bool arrival = !entry->status && entry->opcode & IBV_WC_RECV;

	(entry->status ? &cq->errors : &cq->ledgers[arrival])->seen++;
	if (qp) {
		(entry->status ? &qp->errors : &qp->ledgers[arrival])->seen++;
		qp->broken |= entry->status != IBV_WC_SUCCESS;
	}
	worker.error_completions += entry->status && entry->status != IBV_WC_WR_FLUSH_ERR;
	if (!operation)
		return;
	if (arrival)
		take_message(operation, qp, entry);
	posts_complete(operation, arrival ? entry->byte_len : SIZE_MAX, !entry->status);
}

static int poll_extended(struct ibv_cq_ex *cq, struct ibv_wc *entries, int most)
{
	int count = 0;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}))
		return 0;
	do
		entries[count++] = wc_read(cq, IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
						       IBV_WC_EX_WITH_QP_NUM);
	while (count < most && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return count;
}

/* Under the lock, so that entries are taken in their order. A poll never waits. */
static void poll_cq(struct object *cq, enum call call, uint64_t wanted)
{
	struct ibv_wc entries[MAX_BATCH];
	bool old_style = !cq->extended || call == CALL_IBV_POLL_CQ || call == CALL_IBV_ENTRY;
	int most = (int)MIN(MAX(wanted, 1), MAX_BATCH);
	int count = old_style ? ibv_poll_cq(cq->cq, most, entries)
			      : poll_extended((struct ibv_cq_ex *)cq->cq, entries, most);

	for (int i = 0; i < count; i++)
		take_entry(cq, &entries[i]);
}

static bool take_notice(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context))
		return false;
	ibv_ack_cq_events(cq, 1);
	return true;
}

static void poll_device(struct object *device)
{
	struct ibv_async_event event;

	if (!ibv_get_async_event(device->device->context, &event)) {
		ibv_ack_async_event(&event);
		device->errors.seen++;
	}
}

void queues_poll(struct object *queue, enum call call, uint64_t count)
{
	if (queue->real && queue->kind == OBJECT_CQ)
		poll_cq(queue, call, count);
	else if (queue->real && queue->kind == OBJECT_CHANNEL)
		take_notice(queue->channel);
}

void queues_nudge(struct object *queue)
{
	queues_poll(queue, CALL_IBV_START_POLL, 1);
}

void queues_poll_all(void)
{
	list_each(cq, &worker.queues, struct object, link)
		poll_cq(cq, CALL_IBV_START_POLL, MAX_BATCH);
}

/* As the program did. The process is killed in the call, unless this time it returns. */
static void block(struct player *player, struct ibv_comp_channel *channel, int64_t span)
{
	/* The replay's completions may have come at other moments, and left notices behind. */
	while (take_notice(channel))
		;
	worker.blocked_until = time_now() + span;
	player->cell->reached = INT64_MAX;
	fcntl(channel->fd, F_SETFL, 0);
	pthread_mutex_unlock(&worker.lock);

	bool notified = take_notice(channel);

	pthread_mutex_lock(&worker.lock);
	worker.surprised |= notified;
}

void queues_play_poll(struct player *player, const struct poll_record *record)
{
	const struct record *head = &record->head;
	bool blocks = head->call == CALL_IBV_GET_CQ_EVENT;
	int64_t span = record_unfinished(head) ? MAX(worker.plan->end - head->time, 0) : head->span;

	if (head->call == CALL_IBV_GET_ASYNC_EVENT)
		return;

	struct object *queue =
		object_find(player, record->object, blocks ? OBJECT_CHANNEL : OBJECT_CQ);

	if (blocks && record_unfinished(head) && worker.plan->hung) {
		block(player, queue->channel, span);
		return;
	}
	queues_poll(queue, head->call, record->count);
	pacing_add_habit(
		player,
		(struct habit){queue, head->call, record->count, head->site, head->time + span,
			       blocks ? 0 : span / (int64_t)(head->repeats % INT32_MAX + 1)});
}

/* A QP completes in order, so a count says all. Its failure ends every wait for it. */
void queues_await(struct player *player, const struct wc_record *record)
{
	struct object *cq = object_find(player, record->object, OBJECT_CQ);
	struct object *qp = map_get(&worker.objects, record->qp);
	struct object *counted = qp && qp->kind == OBJECT_QP ? qp : cq;
	bool arrival = record->opcode & IBV_WC_RECV;
	struct ledger *ledger = record->status ? &counted->errors : &counted->ledgers[arrival];
	bool may_be_lost = arrival && (counted == cq || !qp->qp || qp->qp->qp_type != IBV_QPT_RC);
	bool required = !record->status && !may_be_lost && !script_note_with(player, NOTE_STRAY);
	/* A failure can take the adapter's retries, and need not come at all on a mended one. */
	bool slow = record->status && record->status != IBV_WC_WR_FLUSH_ERR;

	if (record->status == IBV_WC_WR_FLUSH_ERR && counted->spared) {
		queues_poll(cq, record->head.call, record->count);
		return;
	}
	if (AWAIT(player, required || slow ? REQUIRED : OPTIONAL,
		  queues_poll(cq, record->head.call, record->count),
		  ledger->seen > ledger->used || (counted->broken && !record->status)))
		ledger->used += ledger->seen > ledger->used;
	else if (required)
		worker_stop(OUTCOME_GAVE_UP, phrase("the completion of %.6f s never came",
						    (double)record->head.time / SECOND));
	else
		counted->spared |= record->status != IBV_WC_SUCCESS;
}

void queues_await_event(struct player *player, const struct async_record *record)
{
	struct object *device = object_find(player, record->object, OBJECT_DEVICE);

	if (AWAIT(player, record->err ? OPTIONAL : 0, poll_device(device),
		  device->errors.seen > device->errors.used))
		device->errors.used++;
}

bool backend_holds_surprises(void)
{
	uint64_t seen = 0, used = 0;

	map_each(slot, &worker.objects) {
		const struct object *object = slot->value;

		seen += object->kind == OBJECT_CQ
				? object->ledgers[0].seen + object->ledgers[1].seen
				: 0;
		used += object->ledgers[0].used + object->ledgers[1].used;
	}
	return seen > used;
}
