#include "check/wording.h"

enum setup_step setup_step_of(const struct record *record, bool builds)
{
	enum action action = call_table[record->call].action;

	builds |= action == ACTION_GETINFO || action == ACTION_OPEN || action == ACTION_REGISTER ||
		  action == ACTION_BIND || action == ACTION_MODIFY || action == ACTION_INSERT;
	/* The model follows those of a connection manager; see failed_connection.c. */
	if (!builds || record_unfinished(record) || call_has(record->call, TRAIT_CM))
		return SETUP_UNRELATED;
	return record->result < 0 ? SETUP_FAILED : SETUP_SUCCEEDED;
}
