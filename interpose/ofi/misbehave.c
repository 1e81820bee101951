#include "interpose/ofi/misbehave.h"

#include "base/speed.h"
#include "interpose/ofi/transfer.h"
#include "runtime/payload.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>

/* Blocking reads come up for air this often, so that held operations can leave. */
enum { BLOCKING_SLICE_MS = 1 };

#define UNTIL_MESSAGE INT64_MAX

/* An operation that we post in the program's place, from a copy of its data. */
struct stand_in {
	struct fi_context2 context;
	struct link link;
	struct shadow *endpoint;
	struct post post;
	struct iovec iov;
	struct fi_rma_iov target;
	struct fid_mr *mr;
	void *desc, *program_context;
	unsigned completions; /* how many the program is to see */
	bool issued;
	int64_t due, delay;
	unsigned char data[];
};

struct forged_entry {
	struct link link;
	const struct shadow *cq;
	struct fi_cq_tagged_entry entry;
};

static struct list stand_ins, forged_entries;
static struct lock lock;

SIDE_PATH uint64_t misbehave_weaken(uint64_t flags)
{
	return faults_include(&active_faults, FAULT_WEAK_COMPLETION) ? flags & ~FI_DELIVERY_COMPLETE
								     : flags;
}

SIDE_PATH struct withheld misbehave_withhold(struct fi_tx_attr *attr)
{
	uint64_t flags = attr ? attr->op_flags ^ misbehave_weaken(attr->op_flags) : 0;

	if (flags)
		attr->op_flags &= ~flags;
	return (struct withheld){attr, flags};
}

void misbehave_give_back(struct withheld withheld)
{
	if (withheld.flags)
		withheld.attr->op_flags |= withheld.flags;
}

static ssize_t issue(const struct shadow *endpoint, struct post post)
{
	struct transfer_tables tables = shadow_tables(endpoint);

	post.flags = misbehave_weaken(post.flags);
	return post_issue(&tables, (struct fid_ep *)endpoint->fid, &post);
}

static void discard(struct stand_in *stand_in)
{
	list_unlink(&stand_in->link);
	if (stand_in->mr)
		fi_close(&stand_in->mr->fid);
	free(stand_in);
}

static void register_copy(struct stand_in *stand_in)
{
	static uint32_t next_key = UINT32_MAX - 1;
	const struct shadow *domain = stand_in->endpoint->inherited.domain;

	if (domain && domain->inherited.mr_mode & (OFI_MR_LOCAL | OFI_MR_BASIC) &&
	    !domain->real.mr->reg(domain->fid, stand_in->data, stand_in->iov.iov_len,
				  FI_SEND | FI_WRITE, 0, next_key--, 0, &stand_in->mr, NULL))
		stand_in->desc = fi_mr_desc(stand_in->mr);
}

/* Stands in for the bytes of the payload from this offset on. */
static struct stand_in *make_stand_in(struct shadow *endpoint, const struct post *post,
				      const struct payload *payload, size_t offset)
{
	size_t len = payload->len - offset;
	struct stand_in *stand_in = calloc(1, sizeof(*stand_in) + len);

	if (!stand_in)
		return NULL;
	if (!payload_copy(payload, clock_ticks(), offset, len, stand_in->data)) {
		free(stand_in);
		return NULL;
	}
	stand_in->endpoint = endpoint;
	stand_in->iov = (struct iovec){stand_in->data, len};
	stand_in->program_context = post->context;
	stand_in->completions = 1;
	stand_in->post = *post;
	stand_in->post.iov = &stand_in->iov;
	stand_in->post.desc = &stand_in->desc;
	stand_in->post.count = 1;
	stand_in->post.context = &stand_in->context;
	if (post->target_count) {
		stand_in->target =
			(struct fi_rma_iov){post->targets->addr + offset, len, post->targets->key};
		stand_in->post.targets = &stand_in->target;
	}
	register_copy(stand_in);
	list_append(&stand_ins, &stand_in->link);
	return stand_in;
}

static ssize_t launch(struct stand_in *stand_in)
{
	ssize_t result = issue(stand_in->endpoint, stand_in->post);

	stand_in->issued = !result;
	if (!result && call_has(stand_in->post.call, TRAIT_SILENT))
		discard(stand_in);
	return result;
}

static void release_due(const struct shadow *object)
{
	int64_t now = time_now();

	/* Another domain may belong to another thread. */
	list_each_safe(held, &stand_ins, struct stand_in, link) {
		if (held->issued || held->due > now ||
		    held->endpoint->inherited.domain != object->inherited.domain)
			continue;

		ssize_t result = launch(held);

		if (result == -FI_EAGAIN)
			return;
		if (result)
			discard(held);
	}
}

SIDE_PATH void misbehave_progress(const struct shadow *object)
{
	lock_take(&lock);
	release_due(object);
	lock_release(&lock);
}

/* Which process an address of another endpoint belongs to cannot be known here. */
static void start_tails(const struct shadow *endpoint, fi_addr_t peer)
{
	list_each(held, &stand_ins, struct stand_in, link)
		if (held->due == UNTIL_MESSAGE &&
		    (held->endpoint != endpoint || held->post.peer == peer))
			held->due = time_now() + held->delay;
}

static void forge(const struct shadow *cq, struct fi_cq_tagged_entry entry)
{
	struct forged_entry *forged = cq ? calloc(1, sizeof(*forged)) : NULL;

	if (!forged)
		return;
	forged->cq = cq;
	forged->entry = entry;
	list_append(&forged_entries, &forged->link);
}

static ssize_t drop(const struct shadow *endpoint, const struct post *post)
{
	uint64_t flags = FI_SEND | (call_has(post->call, TRAIT_TAGGED) ? FI_TAGGED : FI_MSG);

	if (transfer_completes(endpoint, post->call,
			       flags_in_force(endpoint, post->call, post->flags)))
		forge(endpoint->inherited.cq[TRANSMIT],
		      (struct fi_cq_tagged_entry){.op_context = post->context,
						  .flags = post->target_count ? FI_RMA | FI_WRITE
									      : flags});
	return 0;
}

static ssize_t split(struct stand_in *tail, const struct post *post, const struct payload *payload,
		     size_t offset)
{
	struct iovec pieces[MAX_SEGMENTS];
	struct fi_rma_iov target = {post->targets->addr, offset, post->targets->key};
	struct post head = *post;

	pieces[0] = (struct iovec){tail->data, 0};
	head.iov = pieces;
	head.count = MAX(payload_slice(payload, 0, offset, pieces), 1);
	head.targets = &target;
	tail->post.call = CALL_WRITEMSG;
	tail->post.flags = FI_COMPLETION;
	tail->completions = 0;
	tail->due = UNTIL_MESSAGE;
	return issue(tail->endpoint, head);
}

static ssize_t act(const struct fault *fault, struct shadow *endpoint, const struct post *post,
		   const struct payload *payload)
{
	if (fault->kind == FAULT_FAIL)
		return -(ssize_t)fault->error;
	if (fault->kind == FAULT_DROP)
		return drop(endpoint, post);

	bool splits = fault->kind == FAULT_LATE_TAIL;

	/* A counter would count the tail as a write of its own. */
	if (post->target_count > 1 || (splits && endpoint->inherited.counters[COUNTS_WRITES]))
		return issue(endpoint, *post);

	struct stand_in *stand_in =
		make_stand_in(endpoint, post, payload, splits ? fault->offset : 0);

	if (!stand_in)
		return -FI_ENOMEM;
	stand_in->delay = (int64_t)fault->milliseconds * MILLISECOND;
	if (fault->kind == FAULT_DELAY) {
		stand_in->due = time_now() + stand_in->delay;
		return 0;
	}
	if (fault->kind == FAULT_CORRUPT)
		stand_in->data[fault->offset] ^= 0xff;
	if (fault->kind == FAULT_DUPLICATE)
		stand_in->completions = 2;

	ssize_t result = splits ? split(stand_in, post, payload, fault->offset) : launch(stand_in);

	if (result)
		discard(stand_in);
	return result;
}

SIDE_PATH ssize_t misbehave_post(struct shadow *endpoint, const struct post *post)
{
	struct payload payload = {post->iov, post->iov ? MIN(post->count, MAX_SEGMENTS) : 0, 0, 0,
				  NULL};

	for (size_t i = 0; i < payload.count; i++)
		payload.len += post->iov[i].iov_len;
	lock_take(&lock);
	release_due(endpoint);

	const struct fault *fault = faults_choose(&active_faults, post->call, payload.len);
	ssize_t result = fault ? act(fault, endpoint, post, &payload) : issue(endpoint, *post);

	if (!result || (fault && fault->kind == FAULT_FAIL))
		faults_count(&active_faults, post->call, payload.len);
	if (!result && (call_table[post->call].action == ACTION_SEND ||
			flags_in_force(endpoint, post->call, post->flags) & FI_REMOTE_CQ_DATA))
		start_tails(endpoint, post->peer);
	lock_release(&lock);
	return result;
}

/* Gives the entry the program's context, and returns how often the program is to see it. */
static unsigned translate(void **context)
{
	list_each(stand_in, &stand_ins, struct stand_in, link) {
		if (*context == &stand_in->context) {
			unsigned completions = stand_in->completions;

			*context = stand_in->program_context;
			discard(stand_in);
			return completions;
		}
	}
	return 1;
}

static ssize_t translate_all(const struct shadow *cq, const struct reading *reading, size_t count)
{
	size_t kept = 0;

	lock_take(&lock);
	for (size_t i = 0; i < count; i++) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(reading->entries, cq->entry_size, i);
		unsigned completions = translate(&entry.op_context);

		if (completions > 1)
			forge(cq, entry);
		if (!completions)
			continue;
		if (reading->sources)
			reading->sources[kept] = reading->sources[i];
		memcpy((char *)reading->entries + kept++ * cq->entry_size, &entry, cq->entry_size);
	}
	lock_release(&lock);
	return kept ? (ssize_t)kept : -FI_EAGAIN;
}

static bool take_forged(const struct shadow *cq, const struct reading *reading)
{
	list_each(forged, &forged_entries, struct forged_entry, link) {
		if (forged->cq == cq && reading->count) {
			memcpy(reading->entries, &forged->entry, cq->entry_size);
			if (reading->sources)
				*reading->sources = FI_ADDR_NOTAVAIL;
			list_unlink(&forged->link);
			free(forged);
			return true;
		}
	}
	return false;
}

static ssize_t read_once(const struct shadow *cq, const struct reading *reading)
{
	lock_take(&lock);
	release_due(cq);

	bool forged = take_forged(cq, reading);

	lock_release(&lock);
	if (forged)
		return 1;

	ssize_t result = reading_issue(cq, reading);

	return result > 0 ? translate_all(cq, reading, (size_t)result) : result;
}

SIDE_PATH ssize_t misbehave_read(struct shadow *cq, struct reading reading)
{
	int64_t deadline =
		reading.timeout < 0 ? INT64_MAX : time_now() + reading.timeout * MILLISECOND;
	ssize_t result;

	if (!reading.timeout || !stand_ins.count)
		return read_once(cq, &reading);
	reading.timeout = BLOCKING_SLICE_MS;
	do
		result = read_once(cq, &reading);
	while (result == -FI_EAGAIN && time_now() < deadline);
	return result;
}

void misbehave_translate_error(struct fi_cq_err_entry *entry)
{
	lock_take(&lock);
	translate(&entry->op_context);
	lock_release(&lock);
}

SIDE_PATH void misbehave_forget(const struct shadow *closed)
{
	if (!misbehaving || (closed->kind != OBJECT_ENDPOINT && closed->kind != OBJECT_CQ))
		return;
	lock_take(&lock);
	list_each_safe(stand_in, &stand_ins, struct stand_in, link)
		if (stand_in->endpoint == closed)
			discard(stand_in);
	list_each_safe(forged, &forged_entries, struct forged_entry, link) {
		if (forged->cq == closed) {
			list_unlink(&forged->link);
			free(forged);
		}
	}
	lock_release(&lock);
}
