/*
 * Recording a call off the data path. Its record is on the tape before the provider runs, and gets
 * its result afterwards. For a call that is not the program's, the record is a throwaway, so a
 * wrapper reads the same either way.
 */
#pragma once

#include "runtime/thread.h"

enum { CALL_ROOM = 2 * TEXT_MAX + 64 };

struct call_in_progress {
	struct thread *thread; /* NULL if the call is not recorded */
	struct record *record;
	void *throwaway; /* borrowed until the call is left */
};

/* Returns the record to fill, which has CALL_ROOM bytes to spare. The thread may be NULL. */
void *call_start(struct call_in_progress *call, struct thread *thread, enum call id, uint64_t site);
void call_publish(struct call_in_progress *call);
/* Sets the result; further records may follow until the call ends. */
int64_t call_returned(struct call_in_progress *call, int64_t result);
void call_leave(struct call_in_progress *call);
/* Both of the above. */
int call_end(struct call_in_progress *call, int64_t result);

/* Numbers the objects of all APIs. */
uint32_t call_new_object(void);
