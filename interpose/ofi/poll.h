#pragma once

#include "interpose/ofi/call.h"
#include "runtime/poll.h"

void describe_waiting(struct open_record *record, uint64_t flags, enum fi_wait_obj wait,
		      const struct fid_wait *set);
