/* The one way by which every send, receive, write, read and atomic reaches its provider. */
#pragma once

#include "interpose/ofi/completion.h"
#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

ssize_t transfer(struct caller caller, struct fid_ep *ep, const struct post *post);
/* Keeps the buffer of a transmit that took the short way, to sum it at its completion. */
void transfer_expect_buffer(struct pending_table *table, enum side side,
			    const struct shadow *endpoint, const struct post_record *post);
/* Decides which of its posts may take the short way. Each binding can change that. */
void transfer_choose_ways(struct shadow *endpoint);

static inline enum direction direction_of(enum call call)
{
	return call_table[call].action == ACTION_RECEIVE ? RECEIVE : TRANSMIT;
}

/* The flags that a post runs under, its endpoint's included. */
static inline uint64_t flags_in_force(const struct shadow *endpoint, enum call id, uint64_t own)
{
	const struct call_info *call = &call_table[id];
	uint64_t data = call->used & USE(post, data) ? FI_REMOTE_CQ_DATA : 0;
	uint64_t defaults = endpoint->inherited.op_flags[direction_of(id)];

	if (call->traits & TRAIT_OWN_FLAGS)
		return own;
	if (call->traits & TRAIT_SILENT)
		return FI_INJECT | data;
	return (call->traits & TRAIT_TAGGED ? defaults & ~FI_MULTI_RECV : defaults) | data;
}

static inline bool transfer_completes(const struct shadow *endpoint, enum call call, uint64_t flags)
{
	return !call_has(call, TRAIT_SILENT) &&
	       (flags & (FI_COMPLETION | FI_PEEK) ||
		!endpoint->inherited.selective[direction_of(call)]);
}

/* Members of a struct post, for the wrappers. */
#define ONE_BUFFER(buffer, size, descriptor) \
	.iov = &(struct iovec){(void *)(buffer), size}, .desc = &(void *){descriptor}, .count = 1
#define ONE_TARGET(address, remote_key) \
	.targets = &(struct fi_rma_iov){address, 0, remote_key}, .target_count = 1
#define FROM_MSG(msg) \
	.iov = (const struct iovec *)(msg)->msg_iov, .desc = (msg)->desc, \
	.count = (msg)->iov_count, .peer = (msg)->addr, .context = (msg)->context, \
	.data = (msg)->data
#define TRANSFER(ep, id, ...) transfer(CALLER, ep, &(struct post){.call = CALL_##id, __VA_ARGS__})
