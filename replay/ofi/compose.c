#include "format/atomic.h"
#include "replay/ofi/backend.h"

#include <inttypes.h>
#include <sys/param.h>

/* Another provider may inject less, so the call that completes takes the place of the silent one.
 */
static void fit_injection(struct operation *operation)
{
	static const enum call instead[][2] = {
		{CALL_INJECT, CALL_SEND},	  {CALL_INJECTDATA, CALL_SENDDATA},
		{CALL_TINJECT, CALL_TSEND},	  {CALL_TINJECTDATA, CALL_TSENDDATA},
		{CALL_INJECT_WRITE, CALL_WRITE},  {CALL_INJECT_WRITEDATA, CALL_WRITEDATA},
		{CALL_INJECT_ATOMIC, CALL_ATOMIC}};
	struct post *post = &operation->post;
	size_t most = operation->endpoint->info->tx_attr->inject_size;

	if (operation->record.len <= most || most >= operation->endpoint->recorded.inject ||
	    receives(operation) || !(post->flags & FI_INJECT || call_has(post->call, TRAIT_SILENT)))
		return;
	worker_adapt("injections of more than %zu B to plain posts", most);
	post->flags &= ~FI_INJECT;
	for (size_t i = 0; i < countof(instead); i++)
		if (post->call == instead[i][0])
			post->call = instead[i][1];
}

static void cut_into_segments(struct operation *operation, const struct post_record *record,
			      uint64_t unit)
{
	const struct fi_info *info = operation->endpoint->info;
	size_t limit = receives(operation) ? info->rx_attr->iov_limit : info->tx_attr->iov_limit;
	/* A program that went over a limit which is the same here does so again. */
	size_t count = payload_pieces(
		record,
		limit < operation->endpoint->recorded.pieces[receives(operation)] ? limit
										  : MAX_PIECES,
		operation->buffer.bytes, operation->iov);

	if (count < record_bytes(record, record->segments).size / sizeof(struct segment))
		worker_adapt("posts of more than %zu pieces to that many", count);
	for (size_t i = 0; i < count; i++) {
		operation->iov[i].iov_len /= unit;
		operation->desc[i] = operation->buffer.desc;
	}
	operation->post.iov = operation->iov;
	operation->post.desc = operation->desc;
	operation->post.count =
		!record->len && !record->buf && call_has(record->head.call, TRAIT_OWN_FLAGS)
			? 0
			: count;
}

static void add_operands(struct operation *operation, const struct post_record *record,
			 uint64_t unit)
{
	for (size_t i = 0; i < countof(operation->operands); i++)
		operation->operands[i] = (struct fi_ioc){
			operation->buffer.bytes + (i + 1) * record->len, record->len / unit};
	operation->atomic = (struct atomic_post){(enum fi_datatype)record->datatype,
						 (enum fi_op)record->op,
						 {&operation->operands[0], operation->desc, 1},
						 {&operation->operands[1], operation->desc, 1}};
	operation->post.atomic = &operation->atomic;

	struct atomic atomic = atomic_of(record);
	uint64_t operand = atomic_operand(atomic, operation->label);

	memset(operation->buffer.bytes, 0, operation->buffer.len);
	for (uint64_t at = 0; atomic.size && at + unit <= record->len; at += unit)
		memcpy(operation->buffer.bytes + at, &operand, unit);
}

/* A provider that chooses the keys may have given the recorded one to some region. */
static struct target aim_at_no_region(const struct operation *operation, struct target recorded)
{
	if (!(operation->endpoint->info->domain_attr->mr_mode & FI_MR_PROV_KEY))
		return recorded;
	if (recorded.len)
		worker_adapt("keys that no region had to 0x%" PRIx32, WRONG_KEY);
	return (struct target){recorded.addr, recorded.len, WRONG_KEY};
}

static void aim(struct worker_thread *thread, struct operation *operation,
		const struct post_record *record, uint64_t unit)
{
	struct bytes recorded = record_bytes(record, record->targets);
	size_t count = MAX(recorded.size / sizeof(struct target), 1);
	const struct post_step *step = &thread->step->post;

	if (count > MIN(countof(operation->targets),
			MAX(operation->endpoint->info->tx_attr->rma_iov_limit, 1)))
		worker_diverge("%s names %zu remote ranges, which is too many here",
			       call_table[record->head.call].name, count);
	if (step->target_count != count)
		worker_diverge("%s goes to a process that has no tape",
			       call_table[record->head.call].name);
	for (size_t i = 0; i < count; i++) {
		struct target was =
			count > 1 ? ((const struct target *)recorded.data)[i]
				  : (struct target){record->addr, record->len, record->key};
		struct target target = step->targets[i].extent == NO_SLOT
					       ? aim_at_no_region(operation, was)
					       : peers_aim(thread, step->targets[i]);

		operation->targets[i] =
			(struct fi_rma_iov){target.addr, was.len / unit, target.key};
	}
	operation->post.targets = operation->targets;
	operation->post.target_count = count;
}

static size_t prefix_of(const struct operation *operation)
{
	const struct fi_info *info = operation->endpoint->info;
	bool applies = info->mode & FI_MSG_PREFIX &&
		       call_table[operation->post.call].action == ACTION_SEND;

	return applies ? MIN(info->ep_attr->msg_prefix_size, operation->record.len) : 0;
}

static void address(struct worker_thread *thread, struct operation *operation)
{
	bool directed = operation->endpoint->info->caps & FI_DIRECTED_RECV;

	operation->post.peer = FI_ADDR_UNSPEC;
	if (receives(operation) && !directed)
		return;
	if (receives(operation) && worker.script->names_senders &&
	    thread->step->peer.name != NO_SLOT) {
		operation->post.peer =
			addresses_of_name(thread, operation->endpoint, thread->step->peer.name);
		return;
	}
	if (!addresses_translate(thread, operation->endpoint, operation->record.peer,
				 &operation->post.peer) &&
	    !receives(operation))
		worker_diverge("%s goes to a process that has no tape, or to an address that is "
			       "not in its endpoint's AV",
			       call_table[operation->post.call].name);
}

static uint64_t unit_of(const struct post_record *record)
{
	return call_table[record->head.call].action == ACTION_ATOMIC
		       ? ofi_datatype_size(record->datatype)
		       : 1;
}

void compose_locally(struct operation *operation, const struct step *step)
{
	const struct post_record *record = as_post(step->record);
	enum action action = call_table[record->head.call].action;
	uint64_t unit = unit_of(record);

	operation->record = *record;
	operation->post = (struct post){.call = record->head.call,
					.context = operation->context,
					.flags = record->flags,
					.tag = record->tag,
					.ignore = record->ignore,
					.data = record->data};
	operation->buffer = buffer_take(
		operation->endpoint,
		action == ACTION_ATOMIC ? MIN(record->len, UINT64_MAX / 3) * 3 : record->len,
		!carries_payload(record->head.call));
	fit_injection(operation);
	cut_into_segments(operation, record, unit);
	if (action == ACTION_ATOMIC) {
		operation->label = step->post.label;
		add_operands(operation, record, unit);
	}
	if (carries_payload(record->head.call))
		operation->label =
			payload_fill(step, operation->buffer.bytes + prefix_of(operation),
				     record->len - prefix_of(operation));
}

void compose_for_peer(struct worker_thread *thread, struct operation *operation)
{
	const struct post_record *record = as_post(thread->step->record);
	enum action action = call_table[record->head.call].action;

	if (record->flags & FI_TRIGGER)
		worker_diverge("%s cannot be replayed: triggered operations are only recorded",
			       call_table[record->head.call].name);
	address(thread, operation);
	if (action != ACTION_SEND && action != ACTION_RECEIVE)
		aim(thread, operation, record, unit_of(record));
	if (carries_payload(record->head.call))
		payload_add_pointer(thread, operation->buffer.bytes + prefix_of(operation),
				    record->len - prefix_of(operation));
}
