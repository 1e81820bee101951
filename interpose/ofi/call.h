/* Recording libfabric's calls off the data path. */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/call.h"

/* As call_start. The info goes on the tape before the record. */
void *call_begin(struct call_in_progress *call, struct caller caller, enum call id,
		 const struct fi_info *info);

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

void record_info(struct thread *thread, enum call id, const struct fi_info *info);
/* Asks the provider for an endpoint's address, and its peer's, and records them. */
void record_names(struct thread *thread, struct shadow *endpoint, bool with_peer);
