/* libfabric's headers, and proof that the constants on tape are theirs. */
#pragma once

#include "format/ofi.h"

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

/* The headers of 2.x have dropped some of the other names, and kept the numbers reserved. */
#define X(name, bit) _Static_assert(FI_##name == UINT64_C(1) << (bit), #name);
OFI_COMMON_FLAGS(X)
OFI_OPERATION_FLAGS(X)
OFI_BINDING_FLAGS(X)
#undef X

#define X(name, value) _Static_assert(FI_##name == (value), #name);
OFI_EP_TYPES(X)
OFI_CQ_FORMATS(X)
OFI_EVENTS(X)
OFI_COMMANDS(X)
OFI_DATATYPES(X)
OFI_ATOMIC_OPS(X)
OFI_ERRORS(X)
#undef X

static inline size_t ofi_entry_size(uint64_t format)
{
	switch (format) {
	case FI_CQ_FORMAT_MSG:
		return sizeof(struct fi_cq_msg_entry);
	case FI_CQ_FORMAT_DATA:
		return sizeof(struct fi_cq_data_entry);
	case FI_CQ_FORMAT_TAGGED:
		return sizeof(struct fi_cq_tagged_entry);
	default:
		return sizeof(struct fi_cq_entry);
	}
}

/* Each format is the start of the next larger one. */
static inline struct fi_cq_tagged_entry ofi_entry_at(const void *entries, size_t size, size_t index)
{
	const struct fi_cq_tagged_entry *from =
		(const void *)((const char *)entries + index * size);
	struct fi_cq_tagged_entry entry = {.op_context = from->op_context};

	if (size >= sizeof(struct fi_cq_msg_entry)) {
		entry.flags = from->flags;
		entry.len = from->len;
	}
	if (size >= sizeof(struct fi_cq_data_entry)) {
		entry.buf = from->buf;
		entry.data = from->data;
	}
	if (size >= sizeof(entry))
		entry.tag = from->tag;
	return entry;
}

/* A provider goes by the API version that was asked for, whose structures may be longer than ours.
 */
#define ROOMY(type) \
	struct { \
		type value; \
		uint64_t later_fields[16]; \
	}
