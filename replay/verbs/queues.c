/* Polls, and waits for what the program was seen to get. */
#include "replay/verbs/backend.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/param.h>

static _Thread_local const struct worker_thread *polling_thread;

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

	(entry->status ? &cq->errors : &cq->entries[arrival])->seen++;
	if (qp) {
		(entry->status ? &qp->errors : &qp->entries[arrival])->seen++;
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

static bool is_of_manager(const struct object *queue)
{
	return queue->kind == OBJECT_EVENT_CHANNEL || queue->kind == OBJECT_ID;
}

/* One poll more than the program made would find the completion that it slept on. */
static bool may_poll(struct object *cq)
{
	bool is_due = cq->is_due;

	cq->is_due = false;
	return !cq->cq->channel || !script_ends_waiting(worker.script) || is_due || cq->waiters ||
	       (polling_thread && polling_thread->cell->reached <= cq->polled_until);
}

void backend_poll(struct object *queue, enum call call, uint64_t count)
{
	if (queue->real && queue->kind == OBJECT_CQ && may_poll(queue))
		poll_cq(queue, call, count);
	else if (queue->real && queue->kind == OBJECT_CHANNEL)
		notices_take(queue->channel);
	else if (queue->real && is_of_manager(queue))
		manager_poll(queue);
}

void backend_poll_once(struct object *queue)
{
	backend_poll(queue, CALL_IBV_START_POLL, 1);
}

void backend_poll_all(void)
{
	list_each(cq, &worker.queues, struct object, link)
		backend_poll(cq, CALL_IBV_START_POLL, MAX_BATCH);
}

/* A thread that waits for asynchronous events does so all its life. */
struct object *backend_queue(struct worker_thread *thread)
{
	enum call call = thread->step->record->call;

	if (call == CALL_IBV_GET_ASYNC_EVENT)
		return NULL;
	if (call_has(call, TRAIT_CM))
		return object_find(thread, thread->step->queue,
				   call == CALL_CM_GET_EVENT ? OBJECT_EVENT_CHANNEL : OBJECT_ID);
	if (call == CALL_IBV_GET_CQ_EVENT)
		return object_find(thread, thread->step->queue, OBJECT_CHANNEL);

	const struct step *step = thread->step;
	struct object *cq = object_find(thread, step->queue, OBJECT_CQ);

	polling_thread = thread;
	cq->is_due = true;
	cq->polled_until = step->until + (step->until - step->time > LONGEST_GAP ? LONGEST_GAP : 0);
	return cq;
}

bool backend_prepare_block(struct object *queue)
{
	if (is_of_manager(queue))
		return manager_prepare_block(queue);
	/* The replay's completions may have come at other moments, and left notices behind. */
	while (notices_take(queue->channel))
		;
	return !fcntl(queue->channel->fd, F_SETFL, 0);
}

bool backend_block(struct object *queue, const struct poll_record *record)
{
	(void)record;
	return is_of_manager(queue) ? manager_block(queue) : notices_take(queue->channel);
}

/* A QP completes in order, so a count says all. Its failure ends every wait for it. */
static void await_entry(struct worker_thread *thread)
{
	const struct wait_step *wait = &thread->step->wait;
	const struct wc_record *record = as_wc(thread->step->record);
	struct object *cq = object_find(thread, record->object, OBJECT_CQ);
	struct object *qp = map_get(&worker.objects, record->qp);
	struct object *counted = qp && qp->kind == OBJECT_QP ? qp : cq;
	bool arrival = record->opcode & IBV_WC_RECV;
	/* A failure can take the adapter's retries, and need not come at all on a mended one. */
	bool slow = wait->failed && !wait->cancelled;

	cq->waiters++;
	if (wait->cancelled && counted->spared) {
		step_poll(thread, cq);
	} else if (!step_await_entry(thread, cq,
				     wait->failed ? &counted->errors : &counted->entries[arrival],
				     wait->required || slow ? REQUIRED : OPTIONAL,
				     wait->failed ? NULL : &counted->broken)) {
		step_wait_failed(thread->step);
		counted->spared |= wait->failed;
	}
	cq->waiters--;
}

static bool tells_of_failure(uint64_t event)
{
	return event <= IBV_EVENT_QP_ACCESS_ERR || event == IBV_EVENT_DEVICE_FATAL ||
	       event == IBV_EVENT_PORT_ERR || event == IBV_EVENT_SRQ_ERR ||
	       event == IBV_EVENT_WQ_FATAL;
}

static void await_event(struct worker_thread *thread)
{
	struct object *device = object_find(thread, thread->step->queue, OBJECT_DEVICE);

	if (AWAIT(thread, tells_of_failure(as_async(thread->step->record)->type) ? OPTIONAL : 0,
		  notices_poll_device(device), device->errors.seen > device->errors.awaited))
		device->errors.awaited++;
}

void backend_wait(struct worker_thread *thread)
{
	switch (thread->step->wait.what) {
	case AWAIT_OPERATION:
	case AWAIT_MESSAGE:
	case AWAIT_STRAY:
		await_entry(thread);
		break;
	case AWAIT_EVENT:
		await_event(thread);
		break;
	case AWAIT_RELEASE:
	case AWAIT_COUNT:
		worker_refuse(thread->step->record);
	}
}

bool backend_has_unawaited(void)
{
	uint64_t seen = 0, awaited = 0;

	map_each(slot, &worker.objects) {
		const struct object *object = slot->value;

		seen += object->kind == OBJECT_CQ
				? object->entries[0].seen + object->entries[1].seen
				: 0;
		awaited += object->entries[0].awaited + object->entries[1].awaited;
	}
	return seen > awaited || manager_has_unawaited();
}
