#include "interpose/ofi/counted.h"

#include "runtime/regions.h"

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
	struct counter **bound = object->inherited.counters;

	counter->counter.counts_remote_writes |= (flags & FI_REMOTE_WRITE) != 0;
	for (enum counted kind = 0; kind < COUNTED_KINDS; kind++)
		if (flags & kinds[kind].flag)
			bound[kind] = bound[kind] && bound[kind] != &counter->counter
					      ? any_counter(object)
					      : &counter->counter;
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
