/* The one way by which every send, receive, write, read and atomic reaches its provider. */
#pragma once

#include "interpose/ofi/shadow.h"
#include "runtime/thread.h"

ssize_t transfer(struct caller caller, struct fid_ep *ep, const struct post *post);

/* The flags that the post runs under, its endpoint's included. */
uint64_t transfer_flags(const struct shadow *endpoint, const struct post *post);
bool transfer_completes(const struct shadow *endpoint, enum call call, uint64_t flags);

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
