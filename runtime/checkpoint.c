#include "runtime/checkpoint.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/memory.h"
#include "format/ofi.h"
#include "format/verbs.h"
#include "runtime/recorder.h"
#include "runtime/system.h"

enum {
	LOG_SIZE = 32 << 20,
	FIRST_SWEEP = 256 << 10,
	MAX_RECEIVES = 8192,
	MAX_REQUESTS = 16, /* calls of fi_getinfo, which each bring their offers */
	MAX_CLOSURES = 1 << 16,
};

struct entry {
	uint32_t thread, dead;
	uint64_t subject; /* what it lives and dies with, or zero */
	struct record record[];
};

struct receive {
	uint32_t thread;
	struct request_record record;
};

struct slot {
	uint64_t context;
	struct receive *receive;
};

/* Untouched pages cost nothing. */
static struct checkpoint {
	size_t used, next_sweep, closed;
	unsigned requests;
	/* In order of their posts, from `first` to `end`. */
	struct slot open[2 * MAX_RECEIVES];
	size_t first, end, spare_count, fresh;
	struct receive *spare[MAX_RECEIVES], receives[MAX_RECEIVES];
	struct {
		uint64_t subject;
		size_t at;
	} closures[2 * MAX_CLOSURES];
	unsigned char batch[CHUNK_INPUT_SIZE], log[LOG_SIZE];
} * checkpoint;

static size_t size_of(const struct entry *entry)
{
	return sizeof(*entry) + entry->record->size;
}

static struct entry *entry_at(size_t at)
{
	return (struct entry *)(checkpoint->log + at);
}

static size_t closure_of(uint64_t subject)
{
	size_t at = hash_mix(subject) % countof(checkpoint->closures);

	while (checkpoint->closures[at].subject && checkpoint->closures[at].subject != subject)
		at = (at + 1) % countof(checkpoint->closures);
	return at;
}

/* A detail goes with the call behind it. */
static void mark_dead(void)
{
	struct entry *detail = NULL;

	for (size_t at = 0; at < checkpoint->used; at += size_of(entry_at(at))) {
		struct entry *entry = entry_at(at);

		entry->dead =
			entry->subject && checkpoint->closures[closure_of(entry->subject)].at > at;
		if (detail && detail->thread == entry->thread)
			detail->dead = entry->dead;
		detail = call_table[entry->record->call].action == ACTION_DETAIL ? entry : NULL;
	}
}

static void release(size_t index)
{
	checkpoint->spare[checkpoint->spare_count++] = checkpoint->open[index].receive;
	memmove(&checkpoint->open[checkpoint->first + 1], &checkpoint->open[checkpoint->first],
		(index - checkpoint->first) * sizeof(struct slot));
	checkpoint->first++;
}

static void sweep(void)
{
	size_t kept = 0;

	mark_dead();
	for (size_t at = 0, size; at < checkpoint->used; at += size) {
		size = size_of(entry_at(at));
		if (!entry_at(at)->dead) {
			memmove(entry_at(kept), entry_at(at), size);
			kept += size;
		}
	}
	for (size_t i = checkpoint->first; i < checkpoint->end; i++)
		if (checkpoint->closures[closure_of(checkpoint->open[i].receive->record.object)].at)
			release(i);
	if (checkpoint->closed)
		memset(checkpoint->closures, 0, sizeof(checkpoint->closures));
	checkpoint->closed = 0;
	checkpoint->used = kept;
	checkpoint->next_sweep = 2 * kept + FIRST_SWEEP;
}

static void note_closure(uint64_t subject)
{
	size_t at = closure_of(subject);

	checkpoint->closures[at].subject = subject;
	checkpoint->closures[at].at = checkpoint->used;
	if (++checkpoint->closed == MAX_CLOSURES)
		sweep();
}

static void keep(uint32_t thread, const struct record *record, uint64_t subject)
{
	if (checkpoint->used >= checkpoint->next_sweep)
		sweep();
	if (checkpoint->used + sizeof(struct entry) + record->size > LOG_SIZE)
		return;

	struct entry *entry = entry_at(checkpoint->used);

	*entry = (struct entry){thread, false, subject};
	memcpy(entry->record, record, record->size);
	checkpoint->used += size_of(entry);
}

static void open_receive(uint32_t thread, const struct post_record *post)
{
	if (checkpoint->end - checkpoint->first == MAX_RECEIVES)
		release(checkpoint->first);
	if (checkpoint->end == countof(checkpoint->open)) {
		checkpoint->end -= checkpoint->first;
		memmove(checkpoint->open, &checkpoint->open[checkpoint->first],
			checkpoint->end * sizeof(struct slot));
		checkpoint->first = 0;
	}

	struct receive *receive = checkpoint->spare_count
					  ? checkpoint->spare[--checkpoint->spare_count]
					  : &checkpoint->receives[checkpoint->fresh++];
	uint32_t size = call_shape(post->head.call)->words * 8;

	receive->thread = thread;
	memset(&receive->record, 0, size);
	memcpy(&receive->record, post, MIN(size, post->head.size));
	receive->record.head.size = size;
	receive->record.segments = 0;
	receive->record.index = 0;
	receive->record.count = 1;
	checkpoint->open[checkpoint->end++] = (struct slot){post->context, receive};
}

static void end_receive(const struct completion_record *entry)
{
	bool is_verbs = call_has(entry->head.call, TRAIT_VERBS);
	bool failed = is_verbs ? as_wc(&entry->head)->status : entry->head.call == CALL_CQ_ERROR;

	if (is_verbs ? !failed && as_wc(&entry->head)->opcode < VERBS_WC_RECV
		     : entry->flags && !(entry->flags & (OFI_RECV | OFI_MULTI_RECV)))
		return;
	for (size_t i = checkpoint->first; i < checkpoint->end; i++) {
		if (checkpoint->open[i].context != entry->context)
			continue;
		if (failed || !(checkpoint->open[i].receive->record.flags & OFI_MULTI_RECV) ||
		    entry->flags & OFI_MULTI_RECV)
			release(i);
		return;
	}
}

static uint64_t subject_of_address(const struct address_record *address)
{
	return hash_pair(address->object, address->peer) | UINT64_C(1) << 63;
}

static void follow(uint32_t thread, const struct record *record)
{
	enum action action = call_table[record->call].action;

	checkpoint->requests += record->call == CALL_GETINFO;
	if (action == ACTION_COMPLETION)
		end_receive(as_completion(record));
	else if (record_continues(record) || (record->result < 0 && action != ACTION_GETINFO))
		return;
	else if (action == ACTION_RECEIVE && !(as_post(record)->flags & OFI_PEEK))
		open_receive(thread, as_post(record));
	else if (action == ACTION_CLOSE && as_control(record)->object)
		note_closure(as_control(record)->object);
	else if (action == ACTION_REMOVE)
		note_closure(subject_of_address(as_address(record)));
	else if (action == ACTION_INSERT)
		keep(thread, record, subject_of_address(as_address(record)));
	else if (action == ACTION_EVENT && record->call != CALL_IBV_ASYNC_EVENT &&
		 as_event(record)->other)
		keep(thread, record, as_event(record)->other);
	else if (action >= ACTION_OPEN && action <= ACTION_CONNECTION)
		keep(thread, record, as_control(record)->object);
	else if (action == ACTION_FACT || action == ACTION_BYPASS || record->call == CALL_INFO ||
		 (checkpoint->requests < MAX_REQUESTS &&
		  (action == ACTION_GETINFO || record->call == CALL_HINTS ||
		   record->call == CALL_OFFER)))
		keep(thread, record, 0);
}

void checkpoint_follow(uint32_t thread, struct bytes records)
{
	checkpoint = checkpoint ? checkpoint : system_allocate(sizeof(*checkpoint));
	for (size_t at = 0; checkpoint && at < records.size;
	     at += ((const struct record *)(records.data + at))->size)
		follow(thread, (const struct record *)(records.data + at));
}

/* Both lists are in order of time. */
static const struct record *next_of(uint32_t thread, size_t *at, size_t *index)
{
	while (*at < checkpoint->used && entry_at(*at)->thread != thread)
		*at += size_of(entry_at(*at));
	while (*index < checkpoint->end && checkpoint->open[*index].receive->thread != thread)
		++*index;

	const struct entry *entry = *at < checkpoint->used ? entry_at(*at) : NULL;
	const struct record *receive =
		*index < checkpoint->end ? &checkpoint->open[*index].receive->record.head : NULL;

	if (receive && (!entry || receive->time < entry->record->time)) {
		++*index;
		return receive;
	}
	*at += entry ? size_of(entry) : 0;
	return entry ? entry->record : NULL;
}

bool checkpoint_write(struct encoder *encoder, unsigned threads, bool (*write)(struct bytes chunk))
{
	if (!checkpoint)
		return false;
	sweep();
	for (uint32_t thread = 1; thread <= threads; thread++) {
		struct chunk_header origin = {.flags = CHUNK_KEPT, .thread = thread};
		size_t at = 0, index = checkpoint->first;

		for (const struct record *record = next_of(thread, &at, &index); record;) {
			size_t size = 0;

			for (; record && size + record->size <= sizeof(checkpoint->batch);
			     record = next_of(thread, &at, &index)) {
				memcpy(checkpoint->batch + size, record, record->size);
				size += record->size;
			}
			if (!write(chunk_encode(encoder, &recorder.layout, &origin,
						(struct bytes){checkpoint->batch, size})))
				return false;
		}
	}
	return true;
}

void checkpoint_forget(void)
{
	system_free(checkpoint, sizeof(*checkpoint));
	checkpoint = NULL;
}
