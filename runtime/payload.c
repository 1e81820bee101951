#include "runtime/payload.h"

#include "base/speed.h"
#include "format/pattern.h"
#include "runtime/readable.h"
#include "runtime/signals.h"

#include <sys/param.h>

_Static_assert((int)MAX_FETCH <= LOOK_PIECE, "a thread's piece takes what is fetched");

struct summing {
	struct placement placement;
	uint32_t *blocks, sum;
};

static HOT_PATH void add_up(const struct payload *payload, void *argument)
{
	struct summing *summing = argument;

	summing->sum = summing->placement.remote
			       ? range_sum(summing->placement.addr, payload, summing->blocks)
			       : message_sum(payload, summing->blocks);
}

static SIDE_PATH uint32_t sum_any(struct thread *thread, int64_t now, const struct payload *payload,
				  struct placement placement, uint32_t *blocks)
{
	int64_t start = payload->len >= TIMED_SUM_SIZE ? clock_ticks() : 0;
	struct summing summing = {placement, blocks, SUM_UNREADABLE};

	memory_read(thread->piece, now, payload, add_up, &summing);
	if (start)
		thread->usage.summing += clock_ticks() - start;
	return summing.sum;
}

static SIDE_PATH uint32_t sum_by_kernel(struct thread *thread, int64_t now, struct iovec bytes)
{
	return sum_any(thread, now, &(struct payload){&bytes, 1, 0, bytes.iov_len, NULL},
		       (struct placement){0}, NULL);
}

uint32_t payload_sum_short(struct thread *thread, int64_t now, const void *data, size_t size)
{
	return signals_catch_faults(now)
		       ? memory_sum(data, size)
		       : sum_by_kernel(thread, now, (struct iovec){(void *)data, size});
}

uint32_t payload_sum(struct thread *thread, int64_t now, const struct payload *payload,
		     struct placement placement, uint32_t *blocks)
{
	if (placement.remote || payload->count != 1 || payload->len > MESSAGE_FIRST_BLOCK)
		return sum_any(thread, now, payload, placement, blocks);
	return payload_sum_short(thread, now, (char *)payload->segments->iov_base + payload->skip,
				 payload->len);
}

uint32_t payload_attach_sums(struct thread *thread, struct record *record, uint64_t *blocks,
			     const struct payload *payload, struct placement placement)
{
	uint32_t sum = payload_sum_only(thread, record, payload, placement);

	if (sum_known(sum))
		*blocks = record_extend(record,
					payload_block_count(payload, placement) * sizeof(uint32_t));
	return sum;
}

struct copying {
	char *to;
	size_t done;
};

static HOT_PATH void copy_out(const struct payload *part, void *argument)
{
	struct copying *copying = argument;
	struct payload rest = *part;

	for (struct iovec piece; (piece = payload_take(&rest, SIZE_MAX)).iov_len;) {
		char *to = copying->to + copying->done;

		if (!part->fetch)
			memcpy(to, piece.iov_base, piece.iov_len);
		else if (memory_copy_safely(to, (uintptr_t)piece.iov_base, piece.iov_len) !=
			 piece.iov_len)
			return;
		copying->done += piece.iov_len;
	}
}

bool payload_copy(const struct payload *payload, int64_t now, size_t offset, size_t len, void *to)
{
	struct payload part = payload_part(payload, offset, len);
	struct copying copying = {to, 0};

	return memory_read(NULL, now, &part, copy_out, &copying) && copying.done == len;
}

SIDE_PATH HOT_PATH void payload_record_bytes(struct thread *thread, const struct payload *payload)
{
	for (size_t offset = 0; offset < payload->len; offset += PAYLOAD_PIECE) {
		size_t len = MIN(PAYLOAD_PIECE, payload->len - offset);
		struct payload_record *record =
			thread_start_record(thread, CALL_PAYLOAD, record_padded(len));

		record->offset = offset;
		record->bytes = record_extend(&record->head, len);
		if (!payload_copy(payload, record->head.time, offset, len,
				  record_space(record, record->bytes)))
			return;
		thread_publish(thread, &record->head);
	}
}

SIDE_PATH void payload_record_short(struct thread *thread, const void *data, size_t size)
{
	/* The memory of a replay is its own, and can be read. */
	if (recorder.options.kept_bytes == PATTERN_SHORT && pattern_is_whole(data, size))
		return;
	payload_record_bytes(
		thread, &(struct payload){&(struct iovec){(void *)data, size}, 1, 0, size, NULL});
}
