/* Collectives are recorded and dumped. Their data is not followed. */
#include "interpose/ofi/call.h"

struct collective {
	const void *buf;
	size_t count;
	fi_addr_t group;
	enum fi_datatype datatype;
	enum fi_op op;
	uint64_t flags;
	void *context;
};

static const struct fi_ops_collective *begin(struct call_in_progress *call, struct caller caller,
					     enum call id, struct fid_ep *ep,
					     struct collective collective)
{
	struct post_record *record = call_begin(call, caller, id, NULL);

	record->object = shadow_of(ep)->id;
	record->buf = (uintptr_t)collective.buf;
	record->len = collective.count * ofi_datatype_size(collective.datatype);
	record->peer = collective.group;
	record->datatype = collective.datatype;
	record->op = collective.op;
	record->flags = collective.flags;
	record->context = (uintptr_t)collective.context;
	call_publish(call);
	return shadow_of(ep)->real.collective;
}

#define BEGIN(id, ...) \
	struct call_in_progress call; \
	const struct fi_ops_collective *real = \
		begin(&call, CALLER, CALL_##id, ep, (struct collective){__VA_ARGS__})

static ssize_t wrap_barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	BEGIN(BARRIER, .group = group, .context = context);

	return call_end(&call, real->barrier(ep, group, context));
}

static ssize_t wrap_barrier2(struct fid_ep *ep, fi_addr_t group, uint64_t flags, void *context)
{
	BEGIN(BARRIER2, .group = group, .flags = flags, .context = context);

	return call_end(&call, real->barrier2(ep, group, flags, context));
}

static ssize_t wrap_broadcast(struct fid_ep *ep, void *buf, size_t count, void *desc,
			      fi_addr_t group, fi_addr_t root, enum fi_datatype datatype,
			      uint64_t flags, void *context)
{
	BEGIN(BROADCAST, buf, count, group, datatype, 0, flags, context);

	return call_end(&call, real->broadcast(ep, buf, count, desc, group, root, datatype, flags,
					       context));
}

/* The others differ in whether they have a root, and whether they reduce. */
#define BUFFERS const void *buf, size_t count, void *desc, void *result, void *result_desc
#define PASS_BUFFERS ep, buf, count, desc, result, result_desc

#define EXCHANGE(slot, id) \
	static ssize_t wrap_##slot(struct fid_ep *ep, BUFFERS, fi_addr_t group, \
				   enum fi_datatype datatype, uint64_t flags, void *context) \
	{ \
		BEGIN(id, buf, count, group, datatype, 0, flags, context); \
		return call_end(&call, real->slot(PASS_BUFFERS, group, datatype, flags, context)); \
	}

#define REDUCTION(slot, id) \
	static ssize_t wrap_##slot(struct fid_ep *ep, BUFFERS, fi_addr_t group, \
				   enum fi_datatype datatype, enum fi_op op, uint64_t flags, \
				   void *context) \
	{ \
		BEGIN(id, buf, count, group, datatype, op, flags, context); \
		return call_end(&call, \
				real->slot(PASS_BUFFERS, group, datatype, op, flags, context)); \
	}

#define ROOTED(slot, id) \
	static ssize_t wrap_##slot(struct fid_ep *ep, BUFFERS, fi_addr_t group, fi_addr_t root, \
				   enum fi_datatype datatype, uint64_t flags, void *context) \
	{ \
		BEGIN(id, buf, count, group, datatype, 0, flags, context); \
		return call_end(&call, \
				real->slot(PASS_BUFFERS, group, root, datatype, flags, context)); \
	}

EXCHANGE(alltoall, ALLTOALL)
EXCHANGE(allgather, ALLGATHER)
REDUCTION(allreduce, ALLREDUCE)
REDUCTION(reduce_scatter, REDUCE_SCATTER)
ROOTED(scatter, SCATTER)
ROOTED(gather, GATHER)

static ssize_t wrap_reduce(struct fid_ep *ep, BUFFERS, fi_addr_t group, fi_addr_t root,
			   enum fi_datatype datatype, enum fi_op op, uint64_t flags, void *context)
{
	BEGIN(REDUCE, buf, count, group, datatype, op, flags, context);

	return call_end(&call,
			real->reduce(PASS_BUFFERS, group, root, datatype, op, flags, context));
}

static ssize_t wrap_msg(struct fid_ep *ep, const struct fi_msg_collective *msg,
			struct fi_ioc *resultv, void **result_desc, size_t result_count,
			uint64_t flags)
{
	BEGIN(COLLECTIVE_MSG, msg->iov_count ? msg->msg_iov->addr : NULL,
	      msg->iov_count ? msg->msg_iov->count : 0, msg->coll_addr, msg->datatype, msg->op,
	      flags, msg->context);

	return call_end(&call, real->msg(ep, msg, resultv, result_desc, result_count, flags));
}

const struct fi_ops_collective collective_wrappers = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = wrap_barrier,
	.broadcast = wrap_broadcast,
	.alltoall = wrap_alltoall,
	.allreduce = wrap_allreduce,
	.allgather = wrap_allgather,
	.reduce_scatter = wrap_reduce_scatter,
	.reduce = wrap_reduce,
	.scatter = wrap_scatter,
	.gather = wrap_gather,
	.msg = wrap_msg,
	.barrier2 = wrap_barrier2,
};

/* A set of addresses is local bookkeeping, so its object is left as it is. */
static const struct fi_ops_av_set av_set_wrappers __attribute__((unused)) = {
	.size = sizeof(struct fi_ops_av_set),
	.set_union = PASSED_THROUGH,
	.intersect = PASSED_THROUGH,
	.diff = PASSED_THROUGH,
	.insert = PASSED_THROUGH,
	.remove = PASSED_THROUGH,
	.addr = PASSED_THROUGH,
};
