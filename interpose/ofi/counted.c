#include "interpose/ofi/counted.h"

#include "runtime/regions.h"
#include "runtime/system.h"

#include <stdlib.h>

/* Further reads that are in flight at once go unverified. */
enum { MAX_COUNTED_READS = 1024 };

struct counted_reads {
	struct lock lock;
	_Atomic unsigned count;
	struct counted_read items[MAX_COUNTED_READS];
};

static const struct {
	uint64_t flag;
	enum action action;
} kinds[COUNTED_KINDS] = {
	[COUNTS_SENDS] = {FI_SEND, ACTION_SEND},
	[COUNTS_RECEIVES] = {FI_RECV, ACTION_RECEIVE},
	[COUNTS_WRITES] = {FI_WRITE, ACTION_WRITE},
	[COUNTS_READS] = {FI_READ, ACTION_READ},
};

/* For operations whose counter is not known. */
static struct counter *any_counter(const struct shadow *object)
{
	return object->inherited.domain ? &object->inherited.domain->counter : NULL;
}

void counter_note_binding(struct shadow *object, struct shadow *counter, uint64_t flags)
{
	PRESERVE_CALLER_STATE;
	struct counter **bound = object->inherited.counters, *own = &counter->counter;

	own->counts_remote_writes |= (flags & FI_REMOTE_WRITE) != 0;
	own->counts_unknown |= (flags & ~(FI_READ | FI_WRITE)) != 0;
	if (flags & FI_READ && !own->reads && recorder.options.payload != PAYLOAD_NONE)
		own->reads = calloc(1, sizeof(*own->reads));
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++) {
		if (!(flags & kinds[kind].flag))
			continue;
		if (bound[kind] && bound[kind] != own)
			bound[kind]->counts_unknown = own->counts_unknown = true;
		bound[kind] = bound[kind] && bound[kind] != own ? any_counter(object) : own;
	}
}

void counter_expect_read(struct counter *counter, const struct counted_read *read)
{
	struct counted_reads *reads = counter->reads;

	if (!reads)
		return;
	lock_take(&reads->lock);
	if (reads->count < MAX_COUNTED_READS)
		reads->items[reads->count++] = *read;
	lock_release(&reads->lock);
}

void counter_follow_reads(struct thread *thread, struct counter *counter, uint64_t value)
{
	struct counted_reads *reads = counter->reads;

	/* Its holder may be the thread that a signal handler has interrupted. */
	if (!reads || !reads->count || !lock_try(&reads->lock))
		return;
	if (counter_is_followed(counter) && value >= counter->posted) {
		for (const struct counted_read *read = reads->items;
		     read < reads->items + reads->count; read++)
			follow_up_brought(thread, read->range, read->buffer,
					  read->moves != counter->moves || thread_count > 1);
		reads->count = 0;
	}
	lock_release(&reads->lock);
}

void counters_note_trigger(const struct shadow *object)
{
	if (object->inherited.domain)
		object->inherited.domain->has_triggers = true;
}

void counter_note_news(struct shadow *counter, uint64_t value)
{
	struct shadow *domain = counter->inherited.domain;
	uint64_t seen = counter->counter.seen;

	while (seen < value && !atomic_compare_exchange_weak(&counter->counter.seen, &seen, value))
		;
	counter->counter.moves++;
	if (!domain)
		return;
	domain->counter.altered = true;
	domain->counter.moves++;
	if (counter->counter.counts_remote_writes && !domain->writes_were_counted) {
		domain->writes_were_counted = true;
		regions_note_counted(domain->id);
	}
}

struct counter *counter_of(const struct shadow *endpoint, enum action action)
{
	/* A shared receive counts where its message arrives. */
	if (endpoint->shared_receives)
		return any_counter(endpoint);
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++)
		if (kinds[kind].action == action)
			return endpoint->inherited.counters[kind];
	return NULL;
}
