#include "runtime/payload.h"
#include "base/speed.h"

#include <sys/param.h>

void payload_copy(const struct payload *payload, size_t offset, size_t len, void *to)
{
	struct iovec pieces[MAX_SEGMENTS];
	size_t count = payload_slice(payload, offset, len, pieces);

	for (size_t i = 0; i < count; i++)
		to = mempcpy(to, pieces[i].iov_base, pieces[i].iov_len);
}

SIDE_PATH void payload_record_bytes(struct thread *thread, const struct payload *payload)
{
	for (size_t offset = 0; offset < payload->len; offset += PAYLOAD_PIECE) {
		size_t len = MIN(PAYLOAD_PIECE, payload->len - offset);
		struct payload_record *record =
			thread_start_record(thread, CALL_PAYLOAD, record_padded(len));

		record->offset = offset;
		record->bytes = record_extend(&record->head, len);
		payload_copy(payload, offset, len, record_space(record, record->bytes));
		thread_publish(thread, &record->head);
	}
}
