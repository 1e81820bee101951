#include "runtime/recheck.h"

#include "base/speed.h"
#include "runtime/readable.h"
#include "runtime/signals.h"

#include <sys/param.h>

enum {
	/* The allowance: 8 MB at once, and 200 MB more each second. */
	BYTES_PER_MILLISECOND = 200 * 1000,
	BURST_MILLISECONDS = 40,
	/* However short a source is, it costs as many bytes; and more if it takes a system call. */
	LEAST_CHARGE = 1024,
	KERNEL_CHARGE = 32 * 1024,
	/* The head of a source this long costs little beside its first sum. */
	LONG_SOURCE = 8 * 1024,
	/* The first block of a write may be a single byte. */
	WRITE_HEAD_BLOCKS = 2,
};

/* When the thread's allowance will have paid for so many bytes more. */
static int64_t paid_at(const struct thread *thread, int64_t now, uint64_t bytes)
{
	int64_t charge = (int64_t)MIN(MAX(bytes, LEAST_CHARGE), UINT32_MAX);

	return MAX(thread->rechecks_paid, now - BURST_MILLISECONDS * tape_clock.millisecond) +
	       charge * tape_clock.millisecond / BYTES_PER_MILLISECOND;
}

static bool spend(struct thread *thread, int64_t now, uint64_t bytes)
{
	if (recorder.options.thorough)
		return true;

	int64_t paid = paid_at(thread, now, bytes);

	if (paid <= now)
		thread->rechecks_paid = paid;
	return paid <= now;
}

HOT_PATH bool recheck_is_wanted(const struct thread *thread, int64_t now, uint64_t len)
{
	return recorder.options.recheck ||
	       (len && (len >= LONG_SOURCE || paid_at(thread, now, len) <= now));
}

uint32_t recheck_head_sum(const struct post_record *post, bool remote)
{
	struct bytes bytes = record_bytes(post, post->blocks);
	const uint32_t *blocks = (const uint32_t *)bytes.data;

	if (bytes.size < WRITE_HEAD_BLOCKS * sizeof(*blocks))
		return 0;
	return remote ? blocks[0] + blocks[1] : blocks[0];
}

static uint64_t head_length(struct placement placement, uint64_t len)
{
	if (!placement.remote)
		return MESSAGE_FIRST_BLOCK;

	uint64_t block = range_block_size(len);

	return WRITE_HEAD_BLOCKS * block - placement.addr % block;
}

/* The blocks of a range add up alike however it is cut. They lie behind the record. */
static uint32_t add_up_blocks(const struct record *record, size_t count)
{
	const uint32_t *blocks = (const uint32_t *)((const char *)record + record->size);
	uint32_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += blocks[i];
	return total;
}

HOT_PATH void recheck_source(struct thread *thread, struct completion_record *record,
			     const struct pending *source, const struct payload *whole)
{
	struct placement placement = {source->kind == PENDING_WRITE, source->addr};
	struct payload part = *whole;
	int64_t now = record->head.time;

	if (recorder.options.recheck) {
		if (payload_readable(whole, source->may_be_device))
			record->source_sum =
				payload_sum_only(thread, &record->head, whole, placement);
		return;
	}
	/* A pager may have taken the pages since, and a read would wait for it. */
	if (!sum_known(source->sum) || atomic_load_explicit(&has_pager, memory_order_relaxed))
		return;

	bool asks_kernel = source->may_be_device || !signals_catch_faults(now);
	bool all = spend(thread, now, whole->len + (asks_kernel ? KERNEL_CHARGE : 0));

	if (!all && (asks_kernel || whole->len < LONG_SOURCE))
		return;
	if (!all)
		part.len = head_length(placement, whole->len);

	uint32_t sum = payload_readable(&part, source->may_be_device)
			       ? payload_sum_only(thread, &record->head, &part, placement)
			       : SUM_UNREADABLE;

	if (!sum_known(sum))
		return;

	uint32_t found =
		all || !placement.remote
			? sum
			: add_up_blocks(&record->head, payload_block_count(&part, placement));

	/* A sum does not compress, so it is left out where it says nothing new. */
	record->summed = part.len;
	record->sum = found == (all ? source->sum : source->head_sum) ? SUM_OFF : sum;
}
