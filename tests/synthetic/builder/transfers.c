/* Buffers, and the posts and completions that move their bytes. */
#include "api.h"

#include <sys/param.h>

enum { PAGE = 4096, USUAL_LEN = 64, USUAL_REGION = 64 * KIB };

struct buffer *new_buffer(struct endpoint *endpoint, uint64_t len)
{
	struct buffer *buffer = run_allocate(sizeof(*buffer) + len);

	*buffer = (struct buffer){endpoint->process->last_address, len,
				  (unsigned char *)(buffer + 1)};
	endpoint->process->last_address += roundup(len, PAGE);
	return buffer;
}

void fill(struct buffer *buffer, uint64_t seed)
{
	for (uint64_t at = 0; at < buffer->len; at += sizeof(uint64_t)) {
		uint64_t word = hash_pair(seed, at) | UINT64_C(0x0101010101010101);

		memcpy(buffer->bytes + at, &word, MIN(sizeof(word), buffer->len - at));
	}
}

struct region *region_add(struct endpoint *endpoint, const struct region_options *options)
{
	struct region *region = run_allocate(sizeof(*region));
	uint64_t site = site_of(endpoint, options->site);

	region->endpoint = endpoint;
	region->buffer = options->buffer
				 ? options->buffer
				 : new_buffer(endpoint, options->len ? options->len : USUAL_REGION);
	region->id = options->id ? options->id : new_object(endpoint);
	region->key = options->key ? options->key : 0x1000 + region->id;
	region->remote_start = endpoint->virtual_addresses ? region->buffer->addr : 0;

	struct region_record *record =
		endpoint->api->add_region(endpoint, region, options->read_only);

	record->head.site = site;
	record->object = region->id;
	record->parent = endpoint->domain;
	record->buf = region->buffer->addr;
	record->len = options->len ? options->len : region->buffer->len;
	record->key = region->key;
	if (options->relaxed)
		((struct memory_record *)record)->rights |= VERBS_ACCESS_RELAXED_ORDERING;
	return region;
}

void deregisters(const struct region *region)
{
	RECORD(region->endpoint, control, region->endpoint->api->close_region)->object = region->id;
}

static struct range_record *add_part(const struct region *region, uint64_t offset, uint64_t len)
{
	struct range_record *part = RECORD(region->endpoint, range, CALL_PART);
	struct iovec bytes = {region->buffer->bytes + offset, len};
	uint32_t blocks[MAX_BLOCKS];

	part->object = region->id;
	part->addr = region->remote_start + offset;
	part->len = len;
	range_sum(part->addr, &(struct payload){&bytes, 1, 0, len, NULL}, blocks);
	part->blocks = record_attach(&part->head, blocks,
				     range_block_count(part->addr, len) * sizeof(*blocks));
	return part;
}

void takes_snapshot(const struct region *region, enum occasion occasion, uint64_t edge)
{
	const uint64_t most = (uint64_t)RANGE_BLOCKS * RANGE_LEAF, leaf = edge - edge % RANGE_LEAF;
	struct range_record *start = RECORD(region->endpoint, range, CALL_SNAPSHOT);

	start->object = region->id;
	start->occasion = occasion;
	for (uint64_t at = 0; at < region->buffer->len; at += most)
		add_part(region, at, MIN(most, region->buffer->len - at));
	if (edge) {
		struct range_record *part = add_part(region, leaf, RANGE_LEAF);

		part->edge = part->addr + edge % CUT_STEP;
		part->cuts = record_extend(&part->head, CUTS_PER_LEAF);
		range_cut_leaf(part->edge, region->buffer->bytes + leaf,
			       record_space(part, part->cuts));
	}
	RECORD(region->endpoint, range, CALL_SNAPSHOT)->object = region->id;
}

struct sums {
	uint32_t sum, blocks[MAX_BLOCKS];
	size_t count;
};

/* As a message, or as the range that a one-sided post names. */
static struct sums sums_of(const struct post *post, void *bytes, uint64_t len)
{
	struct payload payload = {&(struct iovec){bytes, len}, 1, 0, len, NULL};
	uint64_t addr = post->region ? post->region->remote_start + post->options.offset : 0;
	struct sums sums;

	sums.sum = post->region ? range_sum(addr, &payload, sums.blocks)
				: message_sum(&payload, sums.blocks);
	sums.count = post->region ? range_block_count(addr, len) : message_block_count(len);
	return sums;
}

static uint64_t attach_blocks(struct record *record, const struct sums *sums)
{
	return record_attach(record, sums->blocks, sums->count * sizeof(*sums->blocks));
}

static void add_payload(const struct post *post, const void *bytes, uint64_t len)
{
	if (post->options.with_bytes) {
		struct payload_record *record = RECORD(post->endpoint, payload, CALL_PAYLOAD);

		record->bytes = record_attach(&record->head, bytes, len);
	}
}

static struct post_options with_defaults(struct endpoint *endpoint, struct post_options options)
{
	if (!options.len)
		options.len = options.buffer ? options.buffer->len : USUAL_LEN;
	if (!options.buffer)
		options.buffer = new_buffer(endpoint, options.len);
	if (!options.context)
		options.context = new_buffer(endpoint, 1)->addr;
	if (!options.seed)
		options.seed = hash_mix((uint64_t)now());
	return options;
}

struct post *post_add(enum action action, struct endpoint *endpoint, const struct endpoint *peer,
		      struct region *region, const struct post_options *given)
{
	struct post_options options = with_defaults(endpoint, *given);
	struct post *post = run_allocate(sizeof(*post));
	uint64_t site = site_of(endpoint, options.site);

	*post = (struct post){options, action,	      endpoint, peer ? peer : options.from,
			      region,  .record = NULL};
	if (action == ACTION_SEND || action == ACTION_WRITE) {
		fill(options.buffer, options.seed);
		post->sent = memcpy(run_allocate(options.len), options.buffer->bytes, options.len);
		add_payload(post, post->sent, options.len);
	}
	if (region)
		post->peer = region->endpoint;

	struct post_record *record = post->record = endpoint->api->add_post(post);

	record->head.site = site;
	record->buf = options.buffer->addr;
	record->len = options.len;
	record->context = options.context;
	record->data = options.data;
	if (region) {
		record->addr = region->remote_start + options.offset;
		record->key = options.key ? options.key : region->key;
		record->ticket = post->ticket = endpoint->process->reads_back ? (uint64_t)now() : 0;
	}
	if (post->sent) {
		struct sums sums = sums_of(post, post->sent, options.len);

		record->sum = sums.sum;
		record->blocks = attach_blocks(&record->head, &sums);
	}
	return post;
}

static void copy(unsigned char *to, const unsigned char *from, uint64_t len,
		 const struct damage *damage)
{
	memcpy(to, from, damage->only ? damage->only : len);
	if (damage->flip)
		to[damage->flip] ^= 0x80;
}

void changes_source(struct post *post, uint64_t seed)
{
	if (seed)
		fill(post->options.buffer, seed);
	else
		memset(post->options.buffer->bytes, 0, post->options.len);
}

void finds_source(const struct post *post, enum source_state state)
{
	struct source_record *record = RECORD(post->endpoint, source, CALL_SOURCE);

	record->object = post->endpoint->cq;
	record->context = post->options.context;
	record->buf = post->options.buffer->addr;
	record->state = state;
}

void post_land(struct post *post, const struct damage *damage)
{
	unsigned char *remote = post->region->buffer->bytes + post->options.offset;

	if (post->action == ACTION_WRITE)
		copy(remote, damage->read_late ? post->options.buffer->bytes : post->sent,
		     post->options.len, damage);
	else
		copy(post->options.buffer->bytes, remote, post->options.len, damage);
}

static struct completion_record *add_entry(struct endpoint *endpoint, const struct post *post,
					   const struct post *cause, uint64_t error)
{
	struct completion_record *entry =
		endpoint->api->add_completion(endpoint, post, cause, error);

	entry->object =
		post && post->action != ACTION_RECEIVE ? endpoint->cq : endpoint->receive_cq;
	entry->context = post ? post->options.context : 0;
	entry->count = 1;
	if (cause && !endpoint->gives_no_length) {
		entry->len += cause->options.len;
		entry->data = cause->options.data;
	}
	return entry;
}

static void add_sums(struct completion_record *entry, const struct post *post, void *bytes,
		     uint64_t len)
{
	struct sums sums = sums_of(post, bytes, len);

	entry->summed = len;
	entry->sum = sums.sum;
	entry->blocks = attach_blocks(&entry->head, &sums);
}

struct completion_record *complete(struct post *post)
{
	struct completion_record *entry = add_entry(post->endpoint, post, NULL, 0);

	if (post->action == ACTION_READ)
		add_sums(entry, post, post->options.buffer->bytes, post->options.len);
	if (post->sent && !post->options.summed_once && !(post->options.flags & OFI_INJECT)) {
		entry->summed =
			post->options.summed_head ? post->options.summed_head : post->options.len;
		if (memcmp(post->sent, post->options.buffer->bytes, entry->summed) != 0)
			entry->sum = sums_of(post, post->options.buffer->bytes, entry->summed).sum;
	}
	return entry;
}

struct completion_record *fail(struct post *post, uint64_t error)
{
	return add_entry(post->endpoint, post, NULL, error);
}

struct completion_record *post_arrive(struct post *send, struct post *receive,
				      const struct damage *damage)
{
	const struct buffer *buffer = receive->options.buffer;
	unsigned char *bytes = buffer->bytes + receive->filled;
	uint64_t len = MIN(send->options.len, receive->options.len - receive->filled);

	copy(bytes, damage->read_late ? send->options.buffer->bytes : send->sent, len, damage);
	add_payload(receive, bytes, len);

	struct completion_record *entry = add_entry(receive->endpoint, receive, send, 0);

	entry->len -= receive->endpoint->gives_no_length ? 0 : send->options.len - len;
	add_sums(entry, receive, bytes,
		 receive->endpoint->gives_no_length ? receive->options.len : len);
	if (receive->options.flags & OFI_MULTI_RECV) {
		entry->buf = buffer->addr + receive->filled;
		receive->filled += len;
		entry->flags |= receive->filled == receive->options.len ? OFI_MULTI_RECV : 0;
	}
	return entry;
}

struct completion_record *post_deliver(struct post *send, struct post *receive,
				       const struct damage *damage)
{
	if (!send->options.unsignalled && !send->options.inject)
		complete(send);
	return post_arrive(send, receive, damage);
}

struct completion_record *notify(struct post *write, struct post *receive)
{
	return add_entry(write->region->endpoint, receive, write, 0);
}

void message_add(struct endpoint *from, struct endpoint *to, const struct post_options *options)
{
	struct post *receive =
		post_add(ACTION_RECEIVE, to, NULL, NULL,
			 &(struct post_options){
				 .site = options->site, .len = options->len, .tag = options->tag});

	deliver(post_add(ACTION_SEND, from, to, NULL, options), receive);
}

struct look_record *look_at(const struct post *write, uint64_t round)
{
	const struct region *region = write->region;
	struct sums sums =
		sums_of(write, region->buffer->bytes + write->options.offset, write->options.len);
	struct look_record *look = RECORD(region->endpoint, look, CALL_LOOK);

	look->object = region->id;
	look->round = round;
	look->addr = region->remote_start + write->options.offset;
	look->len = write->options.len;
	look->blocks = attach_blocks(&look->head, &sums);
	return look;
}

void record_with_readback(void)
{
	for (size_t i = 0; i < MAX_RANKS && rank[i]; i++) {
		rank[i]->process->reads_back = true;
		has_setting(rank[i], "FABTAPE_READBACK", "1");
	}
}

struct range_record *reads_back(const struct post *post)
{
	struct sums sums = sums_of(post, post->region->buffer->bytes + post->options.offset,
				   post->options.len);
	struct range_record *record = RECORD(post->endpoint, range, CALL_READBACK);

	record->ticket = post->ticket;
	record->addr = post->region->remote_start + post->options.offset;
	record->len = post->options.len;
	record->sum = sums.sum;
	record->blocks = attach_blocks(&record->head, &sums);
	return record;
}
