#include "check/model/matching.h"

#include "check/model/blocks.h"
#include "check/model/names.h"
#include "check/model/pairs.h"
#include "check/model/races.h"
#include "check/model/remote.h"
#include "check/model/verdicts.h"
#include "format/ofi.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>

enum {
	MAX_CANDIDATES = 4096,
	MAX_TWINS = 16,
	MAX_DOUBTS = 4096,
	MAX_UNSETTLED = 256 * 1024,
	MAX_WAITING = 512 * 1024,
	MAX_WAITING_BLIND = 4096,
	MAX_LAST_CONTENTS = 4096,
};

enum fit { FIT_NONE, FIT_DIFFERS, FIT_DIFFERS_IN_ONE, FIT_UNKNOWN, FIT_AGREES };

struct mailbox *mailbox_of(const struct object *endpoint)
{
	return endpoint->endpoint->root->endpoint->mailbox;
}

static bool sent_by(const struct node *node, const struct operation *send)
{
	const struct object *owner = node_owner(node, send->origin.time);

	return (owner ? owner : node->owner) == send->endpoint->endpoint->root;
}

bool receive_accepts(const struct operation *receive, const struct operation *send)
{
	return send->action == ACTION_SEND && receive->tagged == send->tagged &&
	       receive->lane == send->lane &&
	       (!send->tagged || !((receive->tag ^ send->tag) & ~receive->ignore)) &&
	       (!receive->node || sent_by(receive->node, send));
}

static uint64_t message_key(const struct mailbox *mailbox, uint32_t sum)
{
	return hash_pair((uintptr_t)mailbox, sum);
}

static uint64_t write_key(const struct process *target, uint64_t data)
{
	return hash_pair((uintptr_t)target, (uint32_t)data);
}

static void stop_waiting(struct model *model, struct operation *send)
{
	list_unlink(&send->waiting);
	index_remove(&model->by_sum, &send->by_sum);
}

void matching_expect(struct model *model, struct operation *send)
{
	struct mailbox *mailbox = mailbox_of(send->target);
	bool writes = send->action != ACTION_SEND;
	struct list *waiting = writes ? &mailbox->writes : &mailbox->sends;

	if (!writes)
		send->excuse = mailbox->blind ? EXCUSE_SILENT : EXCUSE_UNFINISHED;
	if (send->label)
		map_put(&model->by_label, send->label, send);
	list_append(waiting, &operation_hold(send)->waiting);
	index_add(&model->by_sum,
		  writes ? write_key(send->target->opened.process, send->data)
			 : message_key(mailbox, send->content.sum),
		  &send->by_sum);
	if (waiting->count > (mailbox->blind || writes ? MAX_WAITING_BLIND : MAX_WAITING)) {
		struct operation *oldest = list_first(waiting, struct operation, waiting);

		mailbox->murky |= !writes;
		stop_waiting(model, oldest);
		operation_release(model, oldest);
	}
}

static bool came_that_way(const struct arrival *arrival, const struct operation *send)
{
	const struct pair *sender = pair_of(send->endpoint);

	return !arrival->taker ||
	       (arrival->taker == send->target &&
		(!arrival->source_qpn || (sender && sender->made.qpn == arrival->source_qpn)));
}

static bool could_be(const struct model *model, const struct arrival *arrival,
		     const struct operation *send)
{
	return receive_accepts(arrival->receive, send) && came_that_way(arrival, send) &&
	       !model_surely_before(model, arrival->origin.process, arrival->origin.time,
				    send->origin.process, send->origin.time);
}

static enum fit fit_of(const struct model *model, const struct arrival *arrival,
		       const struct operation *send)
{
	if (!could_be(model, arrival, send))
		return FIT_NONE;

	bool envelope_agrees = !envelope_differences(arrival, send);

	if (arrival->consumed_only)
		return !envelope_agrees ? FIT_DIFFERS
		       : send->len > arrival->receive->len || arrival->receive->discards
			       ? FIT_UNKNOWN
			       : FIT_DIFFERS_IN_ONE;
	if (sum_known(send->content.sum) && send->content.sum == arrival->content.sum)
		return envelope_agrees ? FIT_AGREES : FIT_DIFFERS_IN_ONE;

	struct comparison comparison = compare_messages(&send->content, &arrival->content, NULL);

	if (!envelope_agrees)
		return comparison.bad ? FIT_DIFFERS : FIT_DIFFERS_IN_ONE;
	if (comparison.bad)
		return FIT_DIFFERS_IN_ONE;
	return comparison.compared ? FIT_AGREES : FIT_UNKNOWN;
}

static bool is_identical(const struct model *model, const struct arrival *arrival,
			 const struct operation *send)
{
	return could_be(model, arrival, send) && !envelope_differences(arrival, send);
}

/* Equal messages from different senders cannot be told apart, unless the source was given. */
static struct operation *choose_among_twins(const struct model *model,
					    const struct arrival *arrival, struct operation *first)
{
	struct operation *twin = first;

	if (arrival->source && sent_by(arrival->source, first))
		return first;
	for (unsigned left = MAX_TWINS; left--;) {
		twin = list_item(twin->by_sum.next, struct operation, by_sum);
		if (!twin)
			break;
		if (twin->endpoint == first->endpoint || !is_identical(model, arrival, twin))
			continue;
		if (arrival->source && sent_by(arrival->source, twin))
			return twin;
		first->interchangeable = twin->interchangeable = true;
	}
	return first;
}

static struct operation *find_identical(const struct model *model, const struct arrival *arrival)
{
	uint64_t key = message_key(mailbox_of(arrival->receive->endpoint), arrival->content.sum);
	unsigned left = MAX_CANDIDATES;

	if (arrival->consumed_only || (!sum_known(arrival->content.sum) && !arrival->knows_length))
		return NULL;
	list_each(send, index_find(&model->by_sum, key), struct operation, by_sum) {
		if (!left--)
			break;
		if (is_identical(model, arrival, send))
			return choose_among_twins(model, arrival, send);
	}
	return NULL;
}

static struct operation *find_likeliest(const struct model *model, const struct arrival *arrival,
					enum fit *best)
{
	struct mailbox *mailbox = mailbox_of(arrival->receive->endpoint);
	struct operation *likeliest = NULL;
	unsigned left = MAX_CANDIDATES;
	bool rivalled = false;

	*best = FIT_NONE;
	list_each(send, &mailbox->sends, struct operation, waiting) {
		enum fit fit = left-- ? fit_of(model, arrival, send) : FIT_NONE;

		if (likeliest && fit >= FIT_UNKNOWN && fit == *best) {
			rivalled = true;
			send->interchangeable |= send->endpoint != likeliest->endpoint ||
						 send->tag != likeliest->tag;
		}
		if (fit > *best) {
			likeliest = send;
			*best = fit;
			rivalled = false;
		}
		if (*best == FIT_AGREES)
			return likeliest;
		if (left == UINT_MAX)
			break;
	}
	mailbox->guessed |= rivalled || left == UINT_MAX;
	return likeliest;
}

static void pair(struct model *model, struct arrival *arrival, struct operation *send)
{
	struct channel *channel = model_channel(model, send->endpoint, mailbox_of(send->target));

	stop_waiting(model, send);
	arrival->send = send;
	send->arrived = arrival->origin.time;
	channel->last_arrival = arrival->origin.time;
	channel->newest_arrived = MAX(channel->newest_arrived, send->serial);
}

static void accept(struct model *model, struct arrival *arrival, struct operation *send)
{
	pair(model, arrival, send);
	if (model->edge != INT64_MIN)
		model_channel(model, send->endpoint, mailbox_of(send->target))->proven = true;
	if (arrival->receive)
		verdict_on_agreement(arrival);
	else
		send->promise = PROMISE_COMPLETION;
	arrival->settled = true;
	NOTIFY(model, paired, arrival);
	NOTIFY(model, judged, arrival);
	for (unsigned i = 0; i < arrival->look_count; i++)
		remote_judge_look(model, arrival, &arrival->looks[i]);
}

static bool buffer_raced(const struct arrival *arrival)
{
	const struct operation *receive = arrival->receive;
	uint64_t start = receive->multi ? arrival->buf : receive->lowest;
	uint64_t end = receive->multi ? start + arrival->len : receive->highest;

	return races_overwritten(receive->origin.process, start, end,
				 (struct spell){receive->origin.time, arrival->origin.time},
				 receive) ||
	       races_written_by_peer(receive->origin.process, start, end);
}

static void doubt(struct model *model, struct arrival *arrival, struct operation *send)
{
	const struct mailbox *mailbox = mailbox_of(send->target);

	pair(model, arrival, send);
	arrival->unsure = mailbox->guessed || mailbox->blind || mailbox->murky ||
			  arrival->origin.time + model->uncertainty >= model->known_until;
	/* It may have been sent before an edge, until one that was sent after it has come. */
	if (model->edge != INT64_MIN)
		arrival->unsure |= arrival->origin.time < model->edge ||
				   !model_channel(model, send->endpoint, mailbox)->proven;
	arrival->raced = send->content.sum != arrival->content.sum &&
			 (buffer_raced(arrival) || races_source_changed(send));
	send->doubted = true;
	arrival->references++;
	list_append(&model->doubted_messages, &arrival->link);
}

static void pair_with_likeliest(struct model *model, struct arrival *arrival,
				struct operation *send, enum fit fit)
{
	if (!send)
		model->tally.unverified[EXCUSE_NO_TAPE]++;
	else if (fit >= FIT_UNKNOWN || arrival->consumed_only)
		accept(model, arrival, send);
	else
		doubt(model, arrival, send);
}

/* A doubted arrival may have taken the send that this one proves its own. */
static bool reclaim(struct model *model, struct arrival *arrival)
{
	list_each_reverse(doubted, &model->doubted_messages, struct arrival, link) {
		struct operation *send = doubted->send;
		enum fit fit;

		if (mailbox_of(send->target) != mailbox_of(arrival->receive->endpoint) ||
		    fit_of(model, arrival, send) != FIT_AGREES)
			continue;
		list_unlink(&doubted->link);
		doubted->send = NULL;
		send->doubted = false;
		accept(model, arrival, send);
		send = find_likeliest(model, doubted, &fit);
		pair_with_likeliest(model, doubted, send, fit);
		arrival_release(model, doubted);
		return true;
	}
	return false;
}

static void settle_write(struct model *model, struct arrival *arrival)
{
	list_each(write,
		  index_find(&model->by_sum, write_key(arrival->origin.process, arrival->data)),
		  struct operation, by_sum) {
		const struct operation *next =
			list_item(write->by_sum.next, struct operation, by_sum);

		if (!came_that_way(arrival, write))
			continue;
		if (next && next->endpoint != write->endpoint && !arrival->taker)
			write->interchangeable = true;
		accept(model, arrival, write);
		return;
	}
}

static void settle(struct model *model, struct arrival *arrival)
{
	if (!arrival->receive) {
		settle_write(model, arrival);
		return;
	}

	struct operation *send = find_identical(model, arrival);
	enum fit fit = FIT_AGREES;

	if (!send)
		send = find_likeliest(model, arrival, &fit);
	if (fit == FIT_AGREES || !reclaim(model, arrival))
		pair_with_likeliest(model, arrival, send, fit);
}

static struct arrival *start_arrival(struct model *model, struct object *queue,
				     const struct completion_record *entry)
{
	struct arrival *arrival = model->strand->last_arrival =
		pool_take(&model->arrivals, sizeof(*arrival));

	arrival->references = 1;
	arrival->origin = model_origin(model, &entry->head);
	arrival->place = (struct place){model->cursor->index, model->cursor->position};
	arrival->completions = queue;
	arrival->len = entry->len;
	arrival->tag = entry->tag;
	arrival->data = entry->data;
	arrival->taker = pair_of_entry(model->process, entry);
	if (arrival->taker)
		arrival->source_qpn = as_wc(&entry->head)->src_qp;
	return arrival;
}

/* Across hosts the send may still be to come, so the arrival waits for as long as clocks differ. */
static void submit(struct model *model, struct arrival *arrival)
{
	if (!model->uncertainty) {
		settle(model, arrival);
		return;
	}
	arrival->references++;
	list_append(&model->unsettled, &arrival->link);
}

static void swap_last_content(struct process *process, struct arrival *arrival)
{
	if (!sum_known(arrival->content.sum) || arrival->receive->multi ||
	    (process->last_contents.count == MAX_LAST_CONTENTS &&
	     !map_get(&process->last_contents, arrival->buf)))
		return;

	struct content *last = map_obtain(&process->last_contents, arrival->buf, sizeof(*last));

	arrival->before = *last;
	*last = content_copy(&arrival->content);
}

static bool takes_a_message(const struct operation *receive, const struct completion_record *entry)
{
	struct mailbox *mailbox = mailbox_of(receive->endpoint);
	int error = record_error(entry->err);

	if (error == OFI_ETRUNC || error == EMSGSIZE)
		return true;
	if (error) {
		mailbox->murky |= error != ECANCELED && error != ENOMSG;
		return false;
	}
	mailbox->claimed += receive->peeks && receive->claims && !receive->discards;
	mailbox->claimed -= !receive->peeks && receive->claims && mailbox->claimed;
	return !receive->peeks || receive->discards;
}

void matching_arrive(struct model *model, struct operation *receive, struct object *queue,
		     const struct completion_record *entry)
{
	if (!takes_a_message(receive, entry))
		return;

	struct arrival *arrival = start_arrival(model, queue, entry);

	uint64_t lane;

	arrival->receive = operation_hold(receive);
	arrival->buf = receive->multi ? entry->buf : receive->buf;
	arrival->consumed_only = entry->err || receive->discards;
	arrival->knows_length = queue->queue->gives_length && !arrival->consumed_only;
	arrival->knows_data = queue->queue->gives_data && !arrival->consumed_only;
	arrival->knows_tag = queue->queue->gives_tag && !arrival->consumed_only;
	if (!receive->endpoint->grant.connected)
		arrival->source = names_lookup(receive->endpoint, entry->peer, &lane);
	/* The length of a datagram counts the header in front of it. */
	if (queue->grant.device && arrival->len == entry->summed + GRH_SIZE)
		arrival->len = entry->summed;
	else if (arrival->taker && !arrival->taker->grant.connected)
		arrival->len -= MIN(arrival->len, GRH_SIZE);
	arrival->content.len = entry->summed;
	content_set(&arrival->content, entry->sum, record_bytes(entry, entry->blocks));
	content_keep_bytes(&arrival->content, &model->strand->details);
	swap_last_content(model->process, arrival);
	submit(model, arrival);
}

void matching_written(struct model *model, struct operation *slot, struct object *queue,
		      const struct completion_record *entry)
{
	if (!queue->queue->gives_data || !(entry->flags & OFI_REMOTE_CQ_DATA))
		return;

	struct arrival *arrival = start_arrival(model, queue, entry);

	arrival->slot = operation_hold(slot);
	submit(model, arrival);
}

static bool attach_inspection(const struct model *model, const struct list *arrivals,
			      const struct inspection_record *inspection)
{
	list_each_reverse(arrival, arrivals, struct arrival, link) {
		if (arrival->origin.process == model->process && arrival->buf == inspection->buf) {
			if (!arrival->inspection.len)
				arrival->inspection = *inspection;
			return true;
		}
	}
	return false;
}

void matching_inspect(struct model *model, const struct inspection_record *inspection)
{
	if (!attach_inspection(model, &model->unsettled, inspection))
		attach_inspection(model, &model->doubted_messages, inspection);
}

static struct arrival *take_due(struct list *list, int64_t now, int64_t delay, size_t most)
{
	struct arrival *arrival = list_first(list, struct arrival, link);

	if (!arrival ||
	    (now != NEVER && now - arrival->origin.time <= delay && list->count <= most))
		return NULL;
	list_unlink(&arrival->link);
	return arrival;
}

void matching_advance(struct model *model, int64_t now)
{
	struct arrival *arrival;

	while ((arrival = take_due(&model->unsettled, now, model->uncertainty, MAX_UNSETTLED))) {
		settle(model, arrival);
		arrival_release(model, arrival);
	}
	while ((arrival = take_due(&model->doubted_messages, now, HORIZON + model->uncertainty,
				   MAX_DOUBTS))) {
		arrival->send->doubted = false;
		verdict_on_doubt(model, arrival);
		NOTIFY(model, judged, arrival);
		arrival_release(model, arrival);
	}
}

static void release_waiting(struct model *model, struct list *waiting, bool unseen)
{
	list_each_safe(send, waiting, struct operation, waiting) {
		if (unseen && send->excuse == EXCUSE_UNFINISHED)
			send->excuse = EXCUSE_SILENT;
		stop_waiting(model, send);
		operation_release(model, send);
	}
}

void matching_release(struct model *model, struct process *process)
{
	map_each(slot, &process->objects) {
		struct object *object = slot->value;

		if (object->kind != KIND_ENDPOINT)
			continue;

		struct mailbox *mailbox = &object->endpoint->own_mailbox;

		release_waiting(model, &mailbox->sends, mailbox->blind);
		release_waiting(model, &mailbox->writes, false);
	}
}
