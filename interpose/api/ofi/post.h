/* Any of libfabric's transfers as one value, for the recorder, the faults and the replayer. */
#pragma once

#include "format/calls.h"
#include "interpose/api/ofi/libfabric.h"

struct operands {
	struct fi_ioc *iov;
	void **desc;
	size_t count;
};

struct atomic_post {
	enum fi_datatype datatype;
	enum fi_op op;
	struct operands compare, result;
};

/* In an atomic, the lengths of iov and of the targets count elements, as fi_ioc does. */
struct post {
	enum call call;
	const struct iovec *iov;
	void **desc;
	size_t count;
	fi_addr_t peer;
	void *context;
	uint64_t flags; /* for the calls that take them */
	uint64_t tag, ignore, data;
	const struct fi_rma_iov *targets;
	size_t target_count;
	const struct atomic_post *atomic;
};

struct transfer_tables {
	const struct fi_ops_msg *msg;
	const struct fi_ops_tagged *tagged;
	const struct fi_ops_rma *rma;
	const struct fi_ops_atomic *atomic;
};

ssize_t post_issue(const struct transfer_tables *tables, struct fid_ep *ep,
		   const struct post *post);
