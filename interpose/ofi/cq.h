/* Any of the calls that read a completion queue, as one value. */
#pragma once

#include "interpose/ofi/shadow.h"

struct reading {
	enum call call;
	void *entries;
	size_t count;
	fi_addr_t *sources;
	const void *condition;
	int timeout;
};

static inline ssize_t reading_issue(const struct shadow *shadow, const struct reading *reading)
{
	const struct fi_ops_cq *real = shadow->real.cq;
	struct fid_cq *cq = (struct fid_cq *)shadow->fid;

	switch (reading->call) {
	case CALL_CQ_READ:
		return real->read(cq, reading->entries, reading->count);
	case CALL_CQ_READFROM:
		return real->readfrom(cq, reading->entries, reading->count, reading->sources);
	case CALL_CQ_SREAD:
		return real->sread(cq, reading->entries, reading->count, reading->condition,
				   reading->timeout);
	default:
		return real->sreadfrom(cq, reading->entries, reading->count, reading->sources,
				       reading->condition, reading->timeout);
	}
}
