/*
 * Pairs arrivals with sends.
 *
 * An arrival that agrees with a waiting send in everything pairs at once. One that does not takes
 * the likeliest send on doubt. A later arrival may still prove that send its own; if none does
 * within the horizon, and nothing else can explain the difference, the doubt is a fault.
 */
#include "check/model/join/join.h"

#include <sys/param.h>

enum {
	MAX_TWINS = 16,
	MAX_WAITING = 512 * 1024,
	MAX_WAITING_BLIND = 4096,
	/* A search may always try this many sends, and goes further while a budget lasts. */
	USUAL_SEARCH = 4096,
	LONG_SEARCHES = 64 * 1024 * 1024,
};

enum fit { FIT_NONE, FIT_DIFFERS, FIT_DIFFERS_IN_ONE, FIT_UNKNOWN, FIT_AGREES };

static uint64_t message_key(const struct receive_queue *receive_queue, uint32_t sum)
{
	return hash_pair((uintptr_t)receive_queue, sum);
}

static uint64_t write_key(uint64_t data)
{
	return (uint32_t)data;
}

static void start_waiting(struct join *join, struct operation *send)
{
	struct receive_queue *receive_queue = receive_queue_of(send->target);
	bool writes = send->action != ACTION_SEND;

	receive_queue->unsummed += !writes && !sum_known(send->content.sum);
	send->target->endpoint->messages_sent_here += !writes;
	list_append(writes ? &receive_queue->writes : &receive_queue->sends, &send->waiting);
	index_add(&join->by_sum,
		  writes ? write_key(send->data) : message_key(receive_queue, send->content.sum),
		  &send->by_sum);
}

static void stop_waiting(struct join *join, struct operation *send)
{
	if (send->action == ACTION_SEND && !sum_known(send->content.sum))
		receive_queue_of(send->target)->unsummed--;
	list_unlink(&send->waiting);
	index_remove(&join->by_sum, &send->by_sum);
}

void matching_expect(const struct joining *joining, struct operation *send)
{
	struct receive_queue *receive_queue = receive_queue_of(send->target);
	bool writes = send->action != ACTION_SEND,
	     blind = receive_queue->blind_since <= joining->now;
	const struct list *waiting = writes ? &receive_queue->writes : &receive_queue->sends;

	if (!writes)
		send->why_unverified = blind ? UNVERIFIED_SILENT : UNVERIFIED_UNFINISHED;
	if (send->label)
		label_put(joining->model->engine, send);
	start_waiting(joining->join, operation_hold(send));
	if (waiting->count > (blind || writes ? MAX_WAITING_BLIND : MAX_WAITING)) {
		struct operation *oldest = list_first(waiting, struct operation, waiting);

		if (!writes && !blind) {
			receive_queue->crowded = true;
			oldest->why_unverified = UNVERIFIED_CROWDED;
		}
		receive_queue->lost_track |= !writes;
		stop_waiting(joining->join, oldest);
		operation_release(joining->worker, oldest);
	}
}

static bool came_that_way(const struct arrival *arrival, const struct operation *send)
{
	if (!arrival->taker)
		return true;

	const struct work_queue *sender = work_queue_of(send->endpoint);

	return arrival->taker == send->target &&
	       (!arrival->sender_number || (sender && sender->number == arrival->sender_number));
}

/* One search among the waiting sends. */
struct search {
	const struct joining *joining;
	const struct arrival *arrival;
	struct receive_queue *receive_queue;
	int64_t slack; /* by which a send may seem later than its arrival, beyond the uncertainty */
	size_t tried;
};

static struct search search_for(const struct joining *joining, const struct arrival *arrival)
{
	return (struct search){joining, arrival, receive_queue_of(arrival->receive->endpoint), 0,
			       0};
}

static bool may_go_on(struct search *search)
{
	if (++search->tried <= USUAL_SEARCH || ++search->joining->join->searched <= LONG_SEARCHES)
		return true;
	search->receive_queue->crowded = true;
	return false;
}

static bool could_be(const struct search *search, const struct operation *send)
{
	const struct arrival *arrival = search->arrival;

	return receive_accepts(arrival->receive, send) && came_that_way(arrival, send) &&
	       (send->origin.time <= arrival->origin.time ||
		!model_surely_before(search->joining->model, arrival->origin.process,
				     arrival->origin.time + search->slack, send->origin.process,
				     send->origin.time));
}

static enum fit fit_of(const struct search *search, const struct operation *send)
{
	const struct arrival *arrival = search->arrival;

	if (!could_be(search, send))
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

static bool is_identical(const struct search *search, const struct operation *send)
{
	return could_be(search, send) && !envelope_differences(search->arrival, send);
}

/* Equal messages from different senders cannot be told apart, unless the source was given. */
static struct operation *choose_among_twins(const struct search *search, struct operation *first)
{
	const struct arrival *arrival = search->arrival;
	struct operation *twin = first;

	if (arrival->source && sent_by(arrival->source, first))
		return first;
	for (unsigned left = MAX_TWINS; left--;) {
		twin = list_item(twin->by_sum.next, struct operation, by_sum);
		if (!twin)
			break;
		if (twin->endpoint == first->endpoint || !is_identical(search, twin))
			continue;
		if (arrival->source && sent_by(arrival->source, twin))
			return twin;
		first->interchangeable = twin->interchangeable = true;
	}
	return first;
}

static struct operation *find_identical(struct search search)
{
	const struct arrival *arrival = search.arrival;

	if (arrival->consumed_only || (!sum_known(arrival->content.sum) && !arrival->knows_length))
		return NULL;
	list_each(send,
		  index_find(&search.joining->join->by_sum,
			     message_key(search.receive_queue, arrival->content.sum)),
		  struct operation, by_sum) {
		if (!may_go_on(&search))
			break;
		if (is_identical(&search, send))
			return choose_among_twins(&search, send);
	}
	return NULL;
}

/* Once no send is identical, and all sums and lengths are known, none can do better than this. */
static enum fit best_possible(const struct search *search)
{
	const struct arrival *arrival = search->arrival;

	return arrival->knows_length && sum_known(arrival->content.sum) &&
			       !search->receive_queue->unsummed
		       ? FIT_DIFFERS_IN_ONE
		       : FIT_AGREES;
}

static struct operation *find_likeliest(struct search search, enum fit *best)
{
	struct operation *likeliest = NULL;
	bool rivalled = false;

	*best = FIT_NONE;
	list_each(send, &search.receive_queue->sends, struct operation, waiting) {
		if ((*best == FIT_UNKNOWN && search.tried >= USUAL_SEARCH) || !may_go_on(&search)) {
			rivalled = true;
			break;
		}

		enum fit fit = fit_of(&search, send);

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
		if (*best == FIT_AGREES ||
		    (search.tried >= USUAL_SEARCH && *best >= best_possible(&search)))
			return likeliest;
	}
	search.receive_queue->guessed |= rivalled;
	return likeliest;
}

static struct channel *pair(const struct joining *joining, struct arrival *arrival,
			    struct operation *send)
{
	struct flow *flow = send->flow;
	uint64_t key = channel_key(send);

	flow->channel_key = flow->channel_key ? flow->channel_key : key;

	struct channel *channel = flow->channel_key == key ? &flow->channel
							   : map_obtain(&joining->join->channels,
									key, sizeof(*channel));

	stop_waiting(joining->join, send);
	arrival->send = send;
	send->arrived = arrival->origin.time;
	arrival->previous = channel->last_arrival;
	channel->last_arrival = arrival->origin.time;
	channel->newest_arrived = MAX(channel->newest_arrived, send->serial);
	return channel;
}

static void note_flight(const struct joining *joining, const struct arrival *arrival)
{
	const struct operation *send = arrival->send;
	struct flow *flow = send->flow;
	int64_t flight = arrival->origin.time - send->origin.time;

	flow->fastest = MIN(flow->fastest, flight);
	drift_note_flight(joining, send->origin.process, flight);
}

static bool was_received_late(const struct arrival *arrival, const struct operation *send)
{
	return arrival->origin.time - send->origin.time >= NOTICEABLE &&
	       work_queue_of(send->endpoint) && receive_used_by(arrival) &&
	       receive_used_by(arrival)->origin.time > send->origin.time;
}

static void accept(const struct joining *joining, struct arrival *arrival, struct operation *send)
{
	pair(joining, arrival, send)->proven = true;
	if (arrival->receive)
		verdict_on_agreement(arrival);
	else
		send->promise = PROMISE_COMPLETION;
	if (arrival->denies_data && send->has_data)
		verdict_on_missing_flag(joining, arrival);
	arrival->settled = true;
	if (joining->model->uncertainty && !send->interchangeable)
		note_flight(joining, arrival);
	if (arrival->receive && joining->model->engine->meter.over)
		vector_push(&outbox_for(joining->worker, send->origin.process)->receipts,
			    (struct receipt){joining->now,
					     MAX(arrival->origin.time, send->origin.time),
					     arrival->receive->origin.time, operation_hold(send)});

	uint32_t followers = send->followers | (arrival->receive ? arrival->receive->followers : 0);

	if (followers || arrival->consumed_only)
		notice_give(joining, NOTICE_PAIRED, arrival->consumed_only ? EVERYBODY : followers,
			    NULL, arrival);
	if (followers)
		notice_give(joining, NOTICE_JUDGED, followers, NULL, arrival);
	if (was_received_late(arrival, send))
		notice_give(joining, NOTICE_RECEIVED_LATE, EVERYBODY, NULL, arrival);
	for (const struct look *look = arrival->looks; look; look = look->next)
		remote_judge_look(joining, arrival, look);
}

static void keep_in_doubt(const struct joining *joining, struct arrival *arrival)
{
	arrival->due = doubt_due(joining, arrival->origin);
	list_append(&joining->join->doubted_messages, &arrival_hold(arrival)->link);
}

static void doubt(const struct joining *joining, struct arrival *arrival, struct operation *send)
{
	const struct model *model = joining->model;
	const struct receive_queue *receive_queue = receive_queue_of(send->target);
	const struct channel *channel = pair(joining, arrival, send);

	arrival->unsure = receive_queue->guessed || receive_queue->lost_track ||
			  receive_queue->blind_since <= joining->now ||
			  arrival->origin.time + model->uncertainty >= model->known_until;
	/* It may have been sent before an edge, until one that was sent after it has come. */
	if (model->edge != INT64_MIN)
		arrival->unsure |= arrival->origin.time < model->edge || !channel->proven;
	send->doubted = true;
	vector_push(&joining->worker->new_doubts, arrival_hold(arrival));
	keep_in_doubt(joining, arrival);
}

static void give_up_on(const struct joining *joining, const struct arrival *arrival)
{
	bool crowded = receive_queue_of(arrival->receive->endpoint)->crowded;

	joining->worker->tally.unverified[crowded ? UNVERIFIED_CROWDED : UNVERIFIED_NO_TAPE]++;
}

static void pair_with_likeliest(const struct joining *joining, struct arrival *arrival,
				struct operation *send, enum fit fit)
{
	if (!send && joining->model->engine->request.clocks_may_drift)
		keep_in_doubt(joining, arrival);
	else if (!send)
		give_up_on(joining, arrival);
	else if (fit >= FIT_UNKNOWN || arrival->consumed_only)
		accept(joining, arrival, send);
	else
		doubt(joining, arrival, send);
}

/* A doubted arrival may have taken the send that this one proves its own. */
static bool reclaim(const struct search *search, struct arrival *arrival)
{
	const struct joining *joining = search->joining;

	list_each_reverse(doubted, &joining->join->doubted_messages, struct arrival, link) {
		struct operation *send = doubted->send;
		enum fit fit;

		if (!send || receive_queue_of(send->target) != search->receive_queue ||
		    fit_of(search, send) != FIT_AGREES)
			continue;
		list_unlink(&doubted->link);
		doubted->send = NULL;
		send->doubted = false;
		start_waiting(joining->join, send);
		accept(joining, arrival, send);
		send = find_likeliest(search_for(joining, doubted), &fit);
		pair_with_likeliest(joining, doubted, send, fit);
		arrival_release(joining->worker, doubted);
		return true;
	}
	return false;
}

static void settle_write(const struct joining *joining, struct arrival *arrival)
{
	list_each(write, index_find(&joining->join->by_sum, write_key(arrival->data)),
		  struct operation, by_sum) {
		const struct operation *next =
			list_item(write->by_sum.next, struct operation, by_sum);

		if (!came_that_way(arrival, write))
			continue;
		if (next && next->endpoint != write->endpoint && !arrival->taker)
			write->interchangeable = true;
		accept(joining, arrival, write);
		return;
	}
}

void matching_note_load(const struct model *model, const struct receive_queue *receive_queue,
			size_t receives)
{
	const struct operation *first =
		list_first(&receive_queue->sends, struct operation, waiting);
	uint64_t load = MIN(receive_queue->sends.count, receives), place = 0;
	const struct object *queue =
		load > 1 ? first->target->endpoint->completions[SIDE_RECEIVE] : NULL;

	if (!queue || !queue->queue->size || model->uncertainty ||
	    load <= MAX(queue->queue->size, queue->queue->overload))
		return;
	list_each(send, &receive_queue->sends, struct operation, waiting) {
		if (place++ < queue->queue->size)
			continue;
		if (send->endpoint->grant.reliable && send->origin.time < model->whole_until)
			queue_note_load(queue->queue, load, send);
		break;
	}
}

void matching_settle(const struct joining *joining, struct arrival *arrival)
{
	if (!arrival->receive) {
		settle_write(joining, arrival);
		return;
	}

	struct search search = search_for(joining, arrival);
	struct operation *send = find_identical(search);
	enum fit fit = FIT_AGREES;

	matching_note_load(joining->model, search.receive_queue, arrival->open_receives);
	if (!send)
		send = find_likeliest(search, &fit);
	if (fit == FIT_AGREES || !reclaim(&search, arrival))
		pair_with_likeliest(joining, arrival, send, fit);
}

/* If clocks have drifted, its own send had not been seen when it was settled. */
bool matching_try_again(const struct joining *joining, struct arrival *arrival)
{
	struct search search = search_for(joining, arrival);
	struct operation *doubted = arrival->send, *send = NULL;
	enum fit fit = FIT_AGREES;

	search.slack = HORIZON;
	if (doubted)
		doubted->doubted = false;
	if (joining->model->engine->request.clocks_may_drift)
		send = find_identical(search);
	if (!send && !doubted)
		send = find_likeliest(search, &fit);
	if (!send) {
		if (!doubted)
			give_up_on(joining, arrival);
		return doubted;
	}
	if (doubted) {
		doubted->arrived = NEVER;
		start_waiting(joining->join, doubted);
	}
	pair_with_likeliest(joining, arrival, send, fit);
	return false;
}

void matching_release(struct worker *worker, struct receive_queue *receive_queue, struct join *join)
{
	struct list *lists[] = {&receive_queue->sends, &receive_queue->writes};

	for (size_t i = 0; i < countof(lists); i++) {
		list_each_safe(send, lists[i], struct operation, waiting) {
			if (send->why_unverified == UNVERIFIED_UNFINISHED &&
			    receive_queue_is_blind(receive_queue))
				send->why_unverified = UNVERIFIED_SILENT;
			else if (send->why_unverified == UNVERIFIED_UNFINISHED &&
				 receive_queue->crowded)
				send->why_unverified = UNVERIFIED_CROWDED;
			stop_waiting(join, send);
			operation_release(worker, send);
		}
	}
}
