/*
 * Recording a call off the data path. Its record is on the tape before the provider runs, and gets
 * its result afterwards. For a call that is not the program's, the record is a throwaway, so a
 * wrapper reads the same either way.
 */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

enum { CALL_ROOM = 2 * TEXT_MAX + 64 };

struct call_in_progress {
	struct thread *thread; /* NULL if the call is not recorded */
	struct record *record;
	uint64_t throwaway[(sizeof(struct region_record) + CALL_ROOM) / 8];
};

/* Returns the record to fill, which has CALL_ROOM bytes to spare. The info goes before it. */
void *call_begin(struct call_in_progress *call, struct caller caller, enum call id,
		 const struct fi_info *info);
void call_publish(struct call_in_progress *call);
/* Sets the result; further records may follow until the call ends. */
int64_t call_returned(struct call_in_progress *call, int64_t result);
void call_leave(struct call_in_progress *call);
/* Both of the above. */
int call_end(struct call_in_progress *call, int64_t result);

/* Begins and publishes a call on one object, with a value. */
struct control_record *call_control(struct call_in_progress *call, struct caller caller,
				    enum call id, const struct shadow *object, uint64_t value);
struct open_record *call_open(struct call_in_progress *call, struct caller caller, enum call id,
			      const struct shadow *parent, const struct fi_info *info);
/* Takes over the object behind `made` if the program made one, and returns its shadow. */
struct shadow *call_opened(struct call_in_progress *call, int result, void *made,
			   enum object_kind kind, const struct shadow *parent);

/* Begins and publishes a call that has an address, or gets one. */
struct address_record *call_address(struct call_in_progress *call, struct caller caller,
				    enum call id, const struct shadow *object);
void address_set_name(struct address_record *record, const void *name, size_t size);

void record_info(struct thread *thread, enum call id, const struct fi_info *info);
/* Asks the provider for an endpoint's address, and its peer's, and records them. */
void record_names(struct thread *thread, struct shadow *endpoint, bool with_peer);
