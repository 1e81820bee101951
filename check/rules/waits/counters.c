/* Waiting for a counter that does not move. */
#include "check/rules/waits/search.h"

static const char *const nouns[COUNTED_KINDS][2] = {
	{"send", "sends"},
	{"receive", "receives"},
	{"write", "writes"},
	{"read", "reads"},
	{"write from a peer", "writes from peers"},
	{"read by a peer", "reads by peers"},
};

/* What the endpoints of its domain did, as one counter sees it. */
struct account {
	const struct object *counter;
	uint64_t bound[COUNTED_KINDS], unbound[COUNTED_KINDS];
	unsigned bindings;
	uint64_t of_peers, due; /* the value that all its operations would give */
	uint64_t starved;	/* receives beyond the messages that were sent */
	bool lacks_capability;
	bool is_refused; /* the provider would not take what it is to count */
};

static bool is_of_peers(enum counted kind)
{
	return kind == COUNTED_PEERS_WRITES || kind == COUNTED_PEERS_READS;
}

static bool has_known_senders(const struct object *endpoint)
{
	return receive_queue_of(endpoint) == &endpoint->endpoint->own_receive_queue &&
	       !receive_queue_of(endpoint)->lost_track;
}

static struct account account_of(const struct object *counter)
{
	struct account account = {.counter = counter};

	endpoints_each(object, counter->opened.process) {
		const struct endpoint *endpoint = object->endpoint;
		const struct refusal *refusal = &endpoint->refusal[SIDE_TRANSMIT];

		for (enum counted kind = 0;
		     kind < COUNTED_KINDS && object->grant.domain == counter->grant.domain;
		     kind++) {
			bool bound =
				endpoint->counters[kind] == counter ||
				(kind == COUNTED_PEERS_WRITES && counter->queue->counts_region);

			account.bindings |= (unsigned)bound << kind;
			account.is_refused |= bound && refusal->count &&
					      refusal->last - refusal->first.time >= WAITING;
			account.bound[kind] += bound ? endpoint->counts[kind] : 0;
			account.unbound[kind] +=
				bound || endpoint->counters[kind] ? 0 : endpoint->counts[kind];
			if (bound && kind == COUNTED_RECEIVES && has_known_senders(object))
				account.starved +=
					endpoint->counts[kind] -
					MIN(endpoint->counts[kind], endpoint->messages_sent_here);
			if (bound && is_of_peers(kind) && endpoint->counts[kind]) {
				account.of_peers += endpoint->counts[kind];
				account.lacks_capability |= !object->grant.counts_peers;
			}
		}
	}
	account.starved =
		MIN(account.starved, counter->queue->expected -
					     MIN(counter->queue->expected, counter->queue->value));
	account.due = counter->queue->expected + account.of_peers - account.starved;
	return account;
}

static struct phrase say_operations(enum counted kind, uint64_t count)
{
	return phrase_count(count, nouns[kind][0], nouns[kind][1]);
}

/* A wait for a value does not tell how far it came. */
static bool value_is_known(const struct queue *counter)
{
	return counter->last_read >= polled_last(&counter->polls) - WAITING / 2 &&
	       counter->last_read;
}

struct phrase say_counter(const struct object *counter)
{
	const struct queue *queue = counter->queue;
	struct account account = account_of(counter);
	struct phrase text =
		queue->awaited
			? phrase("it awaited %" PRIu64 " on the counter, which ", queue->awaited)
			: phrase("the counter ");
	const char *joint = "; it is bound for ";

	if (queue->last_read || queue->value)
		phrase_add(&text,
			   value_is_known(queue) ? "reached %" PRIu64 : "was last seen at %" PRIu64,
			   queue->value);
	else
		phrase_add(&text, "was never read");
	if (queue->errors)
		phrase_add(&text, " with %s", phrase_count(queue->errors, "error", "errors").text);
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++) {
		if (account.bindings >> kind & 1) {
			phrase_add(&text, "%s%s (%s)", joint, wording_for(counter)->counted[kind],
				   say_operations(kind, account.bound[kind]).text);
			joint = ", ";
		}
	}
	if (!account.bindings)
		phrase_add(&text, "; it is bound to nothing");
	return text;
}

static int64_t waited_on(const struct process *process, const struct queue *counter)
{
	/* A wait that timed out counts, whatever the program did between that and giving up. */
	if (gave_up(process) && counter->awaited > counter->value)
		return queue_waited(counter, counter->awaited_since);
	return process->killed || gave_up(process) ? waited_to_the_end(process, counter, 0) : 0;
}

static bool explain_by_capability(const struct account *account, struct wait *wait)
{
	const struct queue *counter = account->counter->queue;
	const char *capability = wording_for(account->counter)->counting_peers;

	if (!account->lacks_capability || counter->value + counter->errors > counter->expected ||
	    (!value_is_known(counter) && counter->awaited > account->due))
		return false;
	wait->cause = CAUSE_COUNTER_LACKS_CAPABILITY;
	wait->blame = BLAME_APPLICATION;
	wait->reason = phrase("a counter counts what peers do only with %s, which its endpoint was "
			      "not granted",
			      capability);
	wait->advice =
		phrase("Ask for %s in the hints. If no provider offers it, send the data with "
		       "CQ data or a message instead.",
		       capability);
	return true;
}

/* Without a value awaited, a counter that nothing moves may be one that a progress loop reads. */
static bool shows_need(const struct search *search, const struct queue *counter)
{
	return gave_up(search->process) && !is_in_library(search->inquiry, &counter->last_poll);
}

static bool explain_by_binding(const struct search *search, const struct account *account,
			       struct wait *wait)
{
	const struct queue *counter = account->counter->queue;
	uint64_t missing = counter->awaited > account->due ? counter->awaited - account->due : 0;
	enum counted best = COUNTED_KINDS;

	if (counter->awaited ? !missing
			     : account->due || (account->bindings && !shows_need(search, counter)))
		return false;
	/* The kind with just enough operations, and the one-sided among equals. */
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++) {
		uint64_t count = account->unbound[kind];

		if (count && count >= missing && (!account->due || count == missing) &&
		    (best == COUNTED_KINDS ||
		     (missing ? count <= account->unbound[best] : count >= account->unbound[best])))
			best = kind;
	}
	if (best == COUNTED_KINDS)
		return false;

	const struct api_wording *wording = wording_for(account->counter);

	wait->cause = CAUSE_COUNTER_UNBOUND;
	wait->blame = BLAME_APPLICATION;
	wait->reason =
		phrase("no counter is bound for %s, so %s went uncounted", wording->counted[best],
		       say_operations(best, account->unbound[best]).text);
	wait->advice = phrase(
		"Bind the counter to the endpoint with %s%s.", wording->counted[best],
		is_of_peers(best) ? phrase(", and ask for %s", wording->counting_peers).text : "");
	return true;
}

static const struct process *sole_peer(const struct object *counter)
{
	endpoints_each(object, counter->opened.process)
		if (object->endpoint->counters[COUNTED_PEERS_WRITES] == counter ||
		    object->endpoint->counters[COUNTED_PEERS_READS] == counter ||
		    object->endpoint->counters[COUNTED_RECEIVES] == counter)
			return object->endpoint->peer ? object->endpoint->peer->opened.process
						      : names_sole_peer(object);
	return NULL;
}

static bool counts_peers(const struct account *account)
{
	return account->bindings & (1 << COUNTED_PEERS_WRITES | 1 << COUNTED_PEERS_READS);
}

static const struct operation *newest_receive(const struct object *counter)
{
	list_each_reverse(receive, &counter->opened.process->open, const struct operation, open)
		if (receive->action == ACTION_RECEIVE && receive->counter == counter)
			return receive;
	return NULL;
}

static void explain_by_shortage(const struct account *account, struct wait *wait)
{
	uint64_t awaited = account->counter->queue->awaited;

	wait->cause = CAUSE_TOO_FEW_OPERATIONS;
	wait->for_anyone = counts_peers(account) || account->starved;
	wait->on = sole_peer(account->counter);
	wait->reason = phrase("all that it counts comes to only %" PRIu64, account->due);
	if (account->starved) {
		wait->other = newest_receive(account->counter);
		phrase_add(&wait->reason, ", for no message was sent for %s%s",
			   phrase_count(account->starved, "receive", "receives").text,
			   wait->other ? "; this is the last that it posted:" : "");
		return;
	}
	if (!awaited || account->counter->queue->counts_others)
		return;
	wait->blame = BLAME_APPLICATION;
	wait->advice = phrase("Wait for %" PRIu64 ", or post %" PRIu64 " more.", account->due,
			      awaited - account->due);
}

static struct wait wait_on(const struct object *counter, int64_t waited)
{
	const struct queue *queue = counter->queue;
	struct wait wait = {queue->last_poll,
			    "a counter, in ",
			    phrase("%s", call_table[queue->last_poll.call].name),
			    .detail = say_counter(counter),
			    .queue = queue,
			    .waited = waited,
			    .count = 1};

	if (queue->awaited) {
		wait.awaited = "a counter to reach ";
		wait.what = phrase("%" PRIu64, queue->awaited);
	}
	return wait;
}

/* Counted receives are never paired, so only the newest messages are tried against them. */
static const struct operation *newest_message(const struct operation *receive, bool accepted)
{
	enum { TRIED_SENDS = 64 };
	size_t tried = 0;

	list_each_reverse(send, &receive_queue_of(receive->endpoint)->sends, const struct operation,
			  waiting) {
		if (accepted ? receive_accepts(receive, send)
			     : !has_posted_receive_for(send) && receive->tagged && send->tagged &&
				       (!receive->address || sent_by(receive->address, send)))
			return send;
		if (++tried == TRIED_SENDS)
			break;
	}
	return NULL;
}

static bool explain_by_receive(const struct search *search, const struct account *account,
			       struct wait *wait)
{
	enum { TRIED_RECEIVES = 64 };
	size_t tried = 0;

	list_each_reverse(receive, &search->process->open, const struct operation, open) {
		if (receive->action != ACTION_RECEIVE || receive->counter != account->counter ||
		    receive->multi)
			continue;
		if (++tried > TRIED_RECEIVES)
			break;

		const struct operation *fitting = newest_message(receive, true),
				       *send = fitting ? fitting : newest_message(receive, false);

		if (!send || (fitting && (fitting->len <= receive->len || !receive->tagged ||
					  receive->ignore)))
			continue;
		wait->cause = fitting ? CAUSE_NOT_COUNTED : CAUSE_TAG_DIFFERS;
		wait->blame = BLAME_APPLICATION;
		wait->other = send;
		wait->reason = phrase(
			fitting ? "%s is too short for this message, and so counts as an error:"
				: "no message was sent for %s, and this one differs only in its "
				  "tag:",
			say_operation(search->inquiry, receive).text);
		wait->advice = fitting ? phrase("Post a receive of at least %" PRIu64
						" B, and read the counter's errors too.",
						send->len)
				       : phrase("Send with tag 0x%" PRIx64
						", or receive with tag 0x%" PRIx64 ".",
						receive->tag, send->tag);
		return true;
	}
	return false;
}

/* It could never have reached the value, whatever became of the operations. */
static bool is_miscounted(struct search *search, const struct account *account, struct wait *wait)
{
	const struct queue *counter = account->counter->queue;

	/* Tapes that start late cannot count. */
	if (search->model->edge != INT64_MIN || is_opaque(search->process, search->model->now) ||
	    account->is_refused)
		return false;
	if (explain_by_capability(account, wait) ||
	    ((counter->awaited || gave_up(search->process)) && !account->starved &&
	     explain_by_receive(search, account, wait)) ||
	    (!account->starved && explain_by_binding(search, account, wait)))
		return true;
	if (counter->awaited <= account->due || counter->counts_others)
		return false;
	explain_by_shortage(account, wait);
	return true;
}

static bool is_stuck(struct search *search, const struct account *account, struct wait *wait)
{
	const struct queue *counter = account->counter->queue;
	bool can_count = search->model->edge == INT64_MIN && !counter->counts_region;
	bool behind = counter->awaited ? counter->awaited <= account->due
				       : counter->value + counter->errors < account->due;
	bool starves = account->starved && !is_in_library(search->inquiry, &counter->last_poll);

	if (!counter->awaited && !shows_need(search, counter) &&
	    !(can_count && (behind || starves)))
		return false;
	if (can_count && !behind) {
		explain_by_shortage(account, wait);
		return true;
	}
	wait->cause = CAUSE_NOT_COUNTED;
	if (counter->errors) {
		wait->reason =
			phrase("an operation that fails counts as an error, and not in the value");
		wait->advice =
			phrase("Read the counter's errors too, and then the error from the CQ.");
	} else if (can_count) {
		wait->reason =
			phrase("those operations should have brought it to %" PRIu64, account->due);
		wait->advice = phrase("Replay on another provider or version, to see whether that "
				      "counts them.");
	}
	return true;
}

static bool find(struct search *search,
		 bool (*explain)(struct search *, const struct account *, struct wait *))
{
	const struct object *found = NULL;

	map_each(slot, &search->process->objects) {
		const struct object *counter = slot->value;
		int64_t waited = counter->kind == KIND_COUNTER && counter->queue->last_poll.process
					 ? waited_on(search->process, counter->queue)
					 : 0;

		/* One with a value awaited comes first, and then the oldest. */
		if (waited < WAITING ||
		    (found && (!found->queue->awaited == !counter->queue->awaited
				       ? found->id < counter->id
				       : found->queue->awaited != 0)))
			continue;

		struct account account = account_of(counter);
		struct wait wait = wait_on(counter, waited);

		if (explain(search, &account, &wait)) {
			search->wait = wait;
			found = counter;
		}
	}
	return found;
}

bool find_miscount(struct search *search)
{
	return find(search, is_miscounted);
}

bool find_counter(struct search *search)
{
	return find(search, is_stuck);
}
