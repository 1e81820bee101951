#include "runtime/progress.h"

#include "format/calls.h"
#include "format/ofi.h"

#include <sys/param.h>

enum { COUNTER_SLOTS = 64 };

struct reading {
	uint64_t counter, value;
};

static bool counter_has_moved(struct reading *readings, const struct poll_record *poll)
{
	struct reading *slot = &readings[poll->object % COUNTER_SLOTS], before = *slot;

	*slot = (struct reading){poll->object, poll->value};
	return before.counter == poll->object && before.value != poll->value;
}

static bool is_progress(struct reading *readings, const struct record *record)
{
	switch (call_table[record->call].action) {
	case ACTION_FACT:
	case ACTION_DETAIL:
	case ACTION_REMARK:
	case ACTION_QUERY:
	case ACTION_ARM:
	case ACTION_LOOK:
		return false;
	case ACTION_POLL:
		if (record->call == CALL_CNTR_WAIT)
			return !record->result && counter_has_moved(readings, as_poll(record));
		return record->call == CALL_CNTR_READ &&
		       counter_has_moved(readings, as_poll(record));
	/* A probe is a poll, in the form of a post and its failure. */
	case ACTION_RECEIVE:
		return !record_refused(record) && !(as_post(record)->flags & OFI_PEEK);
	case ACTION_COMPLETION:
		return record->call != CALL_CQ_ERROR ||
		       record_error(as_completion(record)->err) != ENOMSG;
	default:
		return !record_in_vain(record);
	}
}

int64_t last_progress(struct bytes records)
{
	struct reading readings[COUNTER_SLOTS] = {{0}};
	int64_t last = 0;

	for (size_t at = 0; at + sizeof(struct record) <= records.size;) {
		const struct record *record = (const struct record *)(records.data + at);
		uint64_t words[RECORD_MAX_WORDS];

		if (record->size < sizeof(*record) || record->size % 8 ||
		    record->size > records.size - at || record->call >= CALL_COUNT)
			break;
		at += record->size;
		/* In a ring, a record may leave out trailing zeros. */
		if (record->size < call_shape(record->call)->words * 8) {
			memset(words, 0, call_shape(record->call)->words * sizeof(*words));
			record = memcpy(words, record, record->size);
		}
		if (record->call == CALL_PAUSE)
			last = MAX(last, (int64_t)as_notice(record)->progressed);
		else if (is_progress(readings, record))
			last = MAX(last, record->time + (record->repeats ? 0 : record->span));
	}
	return last;
}
