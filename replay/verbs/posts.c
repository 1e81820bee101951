/* The life of the replay's own work requests. */
#include "format/atomic.h"
#include "replay/verbs/backend.h"

#include <arpa/inet.h>
#include <sys/param.h>

static struct map in_flight; /* by wr_id */

/* The requests of the call that this thread is in. */
static _Thread_local VECTOR(struct operation *) chain;
static _Thread_local struct worker_thread *chain_owner;

struct operation *posts_find(uint64_t wr_id)
{
	return map_get(&in_flight, wr_id);
}

static void destroy(struct operation *operation, size_t dirty)
{
	map_remove(&in_flight, operation->serial);
	list_unlink(&operation->link);
	buffer_give_back(operation->owner->domain, operation->buffer, dirty);
	free(operation);
}

static void inspect_if_read(const struct operation *operation)
{
	if (call_table[operation->call].action == ACTION_READ)
		inspect_read(operation->buffer.bytes, operation->buffer.len,
			     operation->transmit.wr.rdma.remote_addr);
}

static void inspect_if_fetched(const struct operation *operation)
{
	if (call_table[operation->call].action == ACTION_ATOMIC &&
	    operation->buffer.len >= sizeof(uint64_t))
		inspect_fetched(operation->label, operation->buffer.bytes, sizeof(uint64_t));
}

void posts_complete(struct operation *operation, size_t dirty, bool succeeded)
{
	list_each_safe(earlier, &operation->owner->posted[false], struct operation, link) {
		if (earlier == operation || is_receive(operation) || earlier->signalled)
			break;
		if (succeeded) {
			inspect_if_read(earlier);
			inspect_if_fetched(earlier);
		}
		destroy(earlier, SIZE_MAX);
	}
	if (succeeded)
		inspect_if_fetched(operation);
	destroy(operation, dirty);
}

void posts_forget(struct object *owner)
{
	for (int receives = 0; receives <= 1; receives++)
		list_each_safe(operation, &owner->posted[receives], struct operation, link)
			destroy(operation, SIZE_MAX);
}

void backend_finish(void)
{
	map_each(slot, &in_flight)
		if (!((struct operation *)slot->value)->signalled)
			inspect_if_read(slot->value);
}

static int cut_into_elements(struct operation *operation, const struct request_record *record,
			     uint32_t limit, uint32_t lkey)
{
	struct iovec pieces[MAX_PIECES];
	size_t count =
		payload_pieces(as_post(&record->head), operation->was_invalid ? MAX_PIECES : limit,
			       operation->buffer.bytes, pieces);

	for (size_t i = 0; i < count; i++)
		operation->elements[i] = (struct ibv_sge){(uintptr_t)pieces[i].iov_base,
							  (uint32_t)pieces[i].iov_len, lkey};
	/* To some adapters an element of no length is one of 2 GiB. */
	return record->len ? (int)count : 0;
}

static void aim(struct worker_thread *thread, struct ibv_send_wr *wr)
{
	const struct post_step *post = &thread->step->post;
	struct target target = post->target_count ? peers_aim(thread, post->targets[0])
						  : (struct target){.key = WRONG_KEY};

	wr->wr.rdma.remote_addr = target.addr;
	*(wr_is_atomic(wr) ? &wr->wr.atomic.rkey : &wr->wr.rdma.rkey) = (uint32_t)target.key;
}

/* The row decides, whatever else a tape may say. */
static enum ibv_wr_opcode opcode_of(const struct request_record *record)
{
	bool immediate = verbs_has_immediate(record->opcode);

	switch (call_table[record->head.call].action) {
	case ACTION_SEND:
		return immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
	case ACTION_WRITE:
		return immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
	case ACTION_READ:
		return IBV_WR_RDMA_READ;
	default:
		return record->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WR_ATOMIC_CMP_AND_SWP
								   : IBV_WR_ATOMIC_FETCH_AND_ADD;
	}
}

static void address_datagram(struct worker_thread *thread, struct operation *operation,
			     const struct request_record *record)
{
	uint64_t mtu = verbs_mtu_bytes(operation->owner->device->port.active_mtu);

	if (record->len > mtu)
		worker_diverge("a datagram of %s does not fit this port's MTU of %s",
			       phrase_size(record->len).text, phrase_size(mtu).text);
	routes_aim_datagram(thread, operation->owner, &operation->transmit);
	operation->transmit.wr.ud.remote_qkey = (uint32_t)record->qkey;
}

static void add_operand(struct operation *operation, const struct post_record *record,
			uint64_t label)
{
	struct ibv_send_wr *wr = &operation->transmit;

	operation->label = label;
	*(wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? &wr->wr.atomic.swap
						  : &wr->wr.atomic.compare_add) =
		atomic_operand(atomic_of(record), label);
}

static void compose_transmit(struct worker_thread *thread, struct operation *operation,
			     const struct request_record *record, uint32_t lkey)
{
	enum action action = call_table[record->head.call].action;
	const struct object *qp = operation->owner;
	bool carries = carries_payload(record->head.call);
	unsigned flags =
		record->send_flags & (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);

	if (!qp->send_cq)
		worker_refuse(&record->head);
	if (qp->leads_nowhere && !worker.script->failed)
		worker_diverge("%s goes to a process that has no tape",
			       call_table[record->head.call].name);
	if (carries && (record->len <= qp->capacity.max_inline_data || operation->was_invalid))
		flags |= record->send_flags & IBV_SEND_INLINE;
	operation->signalled = thread->step->post.completes;
	operation->transmit = (struct ibv_send_wr){
		.wr_id = operation->serial,
		.sg_list = operation->elements,
		.num_sge = cut_into_elements(operation, record, qp->capacity.max_send_sge, lkey),
		.opcode = opcode_of(record),
		.send_flags = flags,
		.imm_data = htonl((uint32_t)record->data)};
	if (qp->qp->qp_type == IBV_QPT_XRC_SEND)
		operation->transmit.qp_type.xrc.remote_srqn =
			routes_await_peer(thread, qp->device).qpn;
	if (qp->qp->qp_type == IBV_QPT_UD)
		address_datagram(thread, operation, record);
	else if (action != ACTION_SEND)
		aim(thread, &operation->transmit);
	if (carries)
		payload_add_pointer(thread, operation->buffer.bytes, record->len);
	if (action == ACTION_ATOMIC && qp->qp->qp_type != IBV_QPT_UD)
		add_operand(operation, as_post(&record->head), thread->step->post.label);
}

static struct operation *prepare(struct object *owner, const struct step *step)
{
	static uint64_t last_serial;
	const struct request_record *record = as_request(step->record);
	struct operation *operation = NEW(struct operation);

	*operation = (struct operation){.serial = ++last_serial,
					.site = record->head.site,
					.call = record->head.call,
					.owner = owner,
					.buffer = buffer_take(owner->domain, record->len),
					.signalled = true,
					.was_invalid = step->kind == STEP_FAILED_POST &&
						       !record_refused(&record->head)};
	if (carries_payload(record->head.call))
		operation->label = payload_fill(step, operation->buffer.bytes, record->len);
	return operation;
}

static enum object_kind kind_posted_to(const struct record *record)
{
	return record->call == CALL_IBV_SRQ_RECV ? OBJECT_SRQ : OBJECT_QP;
}

struct operation *backend_prepare(const struct step *step)
{
	const struct request_record *record = as_request(step->record);
	struct object *owner = map_get(&worker.objects, record->object);

	return owner && owner->kind == kind_posted_to(step->record) && owner->real &&
			       owner->domain && record->len <= MAX_PREPARED
		       ? prepare(owner, step)
		       : NULL;
}

static struct operation *compose(struct worker_thread *thread, struct object *owner,
				 const struct request_record *record)
{
	struct operation *operation = lookahead_prepared(&thread->ahead);

	if (!operation)
		operation = prepare(owner, thread->step);

	uint32_t lkey = thread->step->post.has_wrong_local_key ? WRONG_KEY : operation->buffer.lkey;

	if (is_receive(operation))
		operation->receive = (struct ibv_recv_wr){
			operation->serial, NULL, operation->elements,
			cut_into_elements(operation, record, owner->capacity.max_recv_sge, lkey)};
	else
		compose_transmit(thread, operation, record, lkey);
	return operation;
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[MAX_PIECES];

	qp->wr_id = wr->wr_id;
	/* Soft-RoCE needs IBV_SEND_INLINE here too, and the others ignore it. */
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, 0,
				      wr->wr.atomic.swap);
	else
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
	if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
	if (qp->qp_base.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] =
			(struct ibv_data_buf){(void *)wr->sg_list[i].addr, wr->sg_list[i].length};
	/* Soft-RoCE loses the length of a list that is inline. */
	if (wr->send_flags & IBV_SEND_INLINE && wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, (void *)wr->sg_list->addr, wr->sg_list->length);
	else if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data_list(qp, (size_t)wr->num_sge, pieces);
	else
		ibv_wr_set_sge_list(qp, (size_t)wr->num_sge, wr->sg_list);
}

/* Returns the error, and sets the wr_id of the first request that was not accepted. */
static int post(struct operation *first, bool built, uint64_t *failed)
{
	const struct object *owner = first->owner;
	struct ibv_send_wr *transmit = &first->transmit;
	struct ibv_recv_wr *receive = &first->receive;
	bool receives = is_receive(first);
	int error;

	if (receives) {
		error = owner->kind == OBJECT_SRQ ? ibv_post_srq_recv(owner->srq, receive, &receive)
						  : ibv_post_recv(owner->qp, receive, &receive);
	} else if (built) {
		struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(owner->qp);

		ibv_wr_start(qp);
		for (const struct ibv_send_wr *wr = transmit; wr; wr = wr->next)
			build(qp, wr);
		error = ibv_wr_complete(qp);
	} else {
		error = ibv_post_send(owner->qp, transmit, &transmit);
	}
	if (error)
		*failed = receives ? receive->wr_id : transmit->wr_id;
	return abs(error);
}

/* Returns how many were accepted. */
static size_t issue(struct operation **operations, size_t count, int *error)
{
	static _Thread_local VECTOR(uint64_t) labels;
	struct object *owner = operations[0]->owner;
	bool receives = is_receive(operations[0]), built = owner->extended;
	uint64_t failed = 0;
	size_t accepted = count;

	labels.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct operation *operation = operations[i];
		bool last = i + 1 == count;

		if (receives)
			operation->receive.next = last ? NULL : &operations[i + 1]->receive;
		else
			operation->transmit.next = last ? NULL : &operations[i + 1]->transmit;
		built &= !receives && call_has(operation->call, TRAIT_BUILT) &&
			 owner->send_ops >> operation->transmit.opcode & 1;
		vector_push(&labels, operation->label);
	}
	if (worker.hooks)
		worker.hooks->label(operations[0]->site, labels.items, receives ? 0 : count);
	/* Under the lock, so that the list has the order of the queue. A post takes no time. */
	*error = owner->real ? post(operations[0], built, &failed) : EINVAL;
	for (size_t i = 0; i < accepted; i++) {
		if (*error && (operations[i]->serial == failed || !failed)) {
			accepted = i;
			break;
		}
		map_put(&in_flight, operations[i]->serial, operations[i]);
		list_append(&owner->posted[receives], &operations[i]->link);
	}
	return accepted;
}

/* A program that is refused must poll, so this is never more than it would have done. */
static void issue_or_poll(size_t *done, int *error)
{
	struct object *owner = chain.items[*done]->owner;
	struct object *cq = is_receive(chain.items[*done]) ? owner->recv_cq : owner->send_cq;

	*done += issue(chain.items + *done, chain.count - *done, error);
	if (*error == ENOMEM && cq) {
		cq->is_due = true;
		backend_poll_once(cq);
	}
}

static void post_chain(struct worker_thread *thread, size_t done)
{
	const struct record *record = thread->step->record;
	int error = ENOMEM;

	if (!AWAIT(thread, REQUIRED, issue_or_poll(&done, &error), error != ENOMEM))
		step_never_accepted(thread->step);
	worker_require(&(struct record){.call = record->call, .time = record->time}, -error);
	chain.count = 0;
}

/* The start of its chain goes with it, or else the queue might empty in between. */
bool backend_try(struct operation *operation)
{
	int error;

	vector_push(&chain, operation);

	size_t done = issue(chain.items, chain.count, &error);

	/* Those that the program got accepted must be so here too, sooner or later. */
	chain.count--;
	if (done < chain.count)
		post_chain(chain_owner, done);
	chain.count = 0;
	/* The program ended there, so nothing is ready for this request. */
	if (!error && operation->was_invalid)
		worker_stop(OUTCOME_RAN, (struct phrase){{0}});
	return !error;
}

/* A queue pair is connected before its first post. */
void backend_try_early(struct worker_thread *thread)
{
	(void)thread;
}

static struct object *posted_to(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;

	return object_find(thread, as_request(record)->object, kind_posted_to(record));
}

struct operation *backend_compose(struct worker_thread *thread)
{
	return compose(thread, posted_to(thread), as_request(thread->step->record));
}

void backend_flush(struct worker_thread *thread)
{
	if (chain.count && !(thread->step->post.never_accepted && !thread->refused &&
			     chain.items[0]->owner == posted_to(thread)))
		post_chain(thread, 0);
}

void backend_post(struct worker_thread *thread)
{
	const struct request_record *record = as_request(thread->step->record);
	struct operation *operation = backend_compose(thread);
	struct buffer buffer = operation->buffer;

	if (chain.count && (chain.items[0]->owner != operation->owner ||
			    is_receive(chain.items[0]) != is_receive(operation)))
		post_chain(thread, 0);
	chain_owner = thread;
	vector_push(&chain, operation);
	if (record_unfinished(&record->head) || record->index + 1 >= record->count) {
		post_chain(thread, 0);
		if (thread->step->post.buffer_changes)
			payload_spoil(buffer.bytes, buffer.len);
	}
}
