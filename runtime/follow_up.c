#include "runtime/follow_up.h"

#include "runtime/payload.h"
#include "runtime/readable.h"

static struct range_record *start(struct thread *thread, enum call call, struct remote_range range,
				  bool unsure)
{
	struct range_record *record = thread_start_record(thread, call, BLOCKS_ROOM);

	record->ticket = range.ticket;
	record->addr = range.addr;
	record->len = range.len;
	record->unsure = unsure;
	return record;
}

static bool is_resident(char *buffer, size_t len)
{
	for (size_t done = 0; done < len;) {
		struct payload rest = {&(struct iovec){buffer + done, len - done}, 1, 0, len - done,
				       NULL};

		payload_cut_to_resident(&rest);
		if (!rest.len)
			return false;
		done += rest.len;
	}
	return true;
}

void follow_up_brought(struct thread *thread, struct remote_range range, void *buffer, bool unsure)
{
	struct payload payload = {&(struct iovec){buffer, range.len}, 1, 0, range.len, NULL};
	/* No completion vouches for the buffer, which may be gone. */
	bool readable = is_resident(buffer, range.len) && payload_readable(&payload);
	struct range_record *record = start(thread, CALL_BROUGHT, range, unsure);

	record->sum = readable ? payload_attach_sums(thread, &record->head, &record->blocks,
						     &payload, (struct placement){true, range.addr})
			       : SUM_UNREADABLE;
	thread_commit(thread, &record->head);
}

void follow_up_readback(struct thread *thread, struct remote_range range, int64_t began,
			uint32_t sum, const uint32_t *blocks, bool unsure)
{
	struct range_record *record = start(thread, CALL_READBACK, range, unsure);

	record->head.span = record->head.time - began;
	record->head.time = began;
	record->sum = sum;
	record->blocks = record_attach(&record->head, blocks,
				       range_block_count(range.addr, range.len) * sizeof(*blocks));
	thread_commit(thread, &record->head);
}
