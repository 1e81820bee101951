#include "format/details.h"

/* Larger payloads are known by their sums alone. */
enum { MAX_KEPT_BYTES = 64 * 1024 * 1024 };

static void keep_piece(struct details *details, const struct payload_record *record)
{
	struct bytes piece = record_bytes(record, record->bytes);

	if (!record->offset)
		details->bytes.count = 0;
	if (record->offset != details->bytes.count || details->bytes.count >= MAX_KEPT_BYTES)
		return;
	vector_reserve(&details->bytes, details->bytes.count + piece.size);
	memcpy(details->bytes.items + details->bytes.count, piece.data, piece.size);
	details->bytes.count += piece.size;
}

void details_follow(struct details *details, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (record->call == CALL_PAYLOAD) {
		keep_piece(details, as_payload(record));
	} else if (action != ACTION_FACT && action != ACTION_REMARK) {
		free(details->info);
		details->info = action == ACTION_DETAIL ? duplicate(record, record->size) : NULL;
		details->bytes.count = 0;
	}
}

const unsigned char *details_payload(const struct details *details, uint64_t len)
{
	return len && details->bytes.count == len ? details->bytes.items : NULL;
}

void details_free(struct details *details)
{
	free(details->info);
	vector_free(&details->bytes);
}
