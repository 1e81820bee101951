/* Atomics: plain, fetching and comparing. */
#include "interpose/ofi/transfer.h"

#define COMPUTE(type, operation, ...) \
	.atomic = &(struct atomic_post) \
	{ \
		.datatype = (type), .op = (operation), __VA_ARGS__ \
	}
#define ONE_OPERAND(buffer, descriptor) \
	{ \
		&(struct fi_ioc){(void *)(buffer), count}, &(void *){descriptor}, 1 \
	}
#define ELEMENTS .iov = (const struct iovec *)iov, .desc = desc, .count = count
#define ATOMIC_MSG \
	FROM_MSG(msg), .targets = (const struct fi_rma_iov *)msg->rma_iov, \
		       .target_count = msg->rma_iov_count, .flags = flags

static ssize_t wrap_write(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			  fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype datatype,
			  enum fi_op op, void *context)
{
	return TRANSFER(ep, ATOMIC, ONE_BUFFER(buf, count, desc), .peer = peer,
			ONE_TARGET(addr, key), .context = context, COMPUTE(datatype, op));
}

static ssize_t wrap_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype datatype,
			   enum fi_op op, void *context)
{
	return TRANSFER(ep, ATOMICV, ELEMENTS, .peer = peer, ONE_TARGET(addr, key),
			.context = context, COMPUTE(datatype, op));
}

static ssize_t wrap_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return TRANSFER(ep, ATOMICMSG, ATOMIC_MSG, COMPUTE(msg->datatype, msg->op));
}

static ssize_t wrap_readwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			      void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
			      uint64_t key, enum fi_datatype datatype, enum fi_op op, void *context)
{
	return TRANSFER(ep, FETCH_ATOMIC, ONE_BUFFER(buf, count, desc), .peer = peer,
			ONE_TARGET(addr, key), .context = context,
			COMPUTE(datatype, op, .result = ONE_OPERAND(result, result_desc)));
}

static ssize_t wrap_readwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
			       size_t count, struct fi_ioc *resultv, void **result_desc,
			       size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
			       enum fi_datatype datatype, enum fi_op op, void *context)
{
	return TRANSFER(ep, FETCH_ATOMICV, ELEMENTS, .peer = peer, ONE_TARGET(addr, key),
			.context = context,
			COMPUTE(datatype, op, .result = {resultv, result_desc, result_count}));
}

static ssize_t wrap_readwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				 struct fi_ioc *resultv, void **result_desc, size_t result_count,
				 uint64_t flags)
{
	return TRANSFER(
		ep, FETCH_ATOMICMSG, ATOMIC_MSG,
		COMPUTE(msg->datatype, msg->op, .result = {resultv, result_desc, result_count}));
}

static ssize_t wrap_compwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			      const void *compare, void *compare_desc, void *result,
			      void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key,
			      enum fi_datatype datatype, enum fi_op op, void *context)
{
	return TRANSFER(ep, COMPARE_ATOMIC, ONE_BUFFER(buf, count, desc), .peer = peer,
			ONE_TARGET(addr, key), .context = context,
			COMPUTE(datatype, op, .compare = ONE_OPERAND(compare, compare_desc),
				.result = ONE_OPERAND(result, result_desc)));
}

static ssize_t wrap_compwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
			       size_t count, const struct fi_ioc *comparev, void **compare_desc,
			       size_t compare_count, struct fi_ioc *resultv, void **result_desc,
			       size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
			       enum fi_datatype datatype, enum fi_op op, void *context)
{
	return TRANSFER(ep, COMPARE_ATOMICV, ELEMENTS, .peer = peer, ONE_TARGET(addr, key),
			.context = context,
			COMPUTE(datatype, op,
				.compare = {(struct fi_ioc *)comparev, compare_desc, compare_count},
				.result = {resultv, result_desc, result_count}));
}

static ssize_t wrap_compwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				 const struct fi_ioc *comparev, void **compare_desc,
				 size_t compare_count, struct fi_ioc *resultv, void **result_desc,
				 size_t result_count, uint64_t flags)
{
	return TRANSFER(ep, COMPARE_ATOMICMSG, ATOMIC_MSG,
			COMPUTE(msg->datatype, msg->op,
				.compare = {(struct fi_ioc *)comparev, compare_desc, compare_count},
				.result = {resultv, result_desc, result_count}));
}

static ssize_t wrap_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer,
			   uint64_t addr, uint64_t key, enum fi_datatype datatype, enum fi_op op)
{
	return TRANSFER(ep, INJECT_ATOMIC, ONE_BUFFER(buf, count, NULL), .peer = peer,
			ONE_TARGET(addr, key), COMPUTE(datatype, op));
}

const struct fi_ops_atomic atomic_wrappers = {
	.size = sizeof(struct fi_ops_atomic),
	.write = wrap_write,
	.writev = wrap_writev,
	.writemsg = wrap_writemsg,
	.inject = wrap_inject,
	.readwrite = wrap_readwrite,
	.readwritev = wrap_readwritev,
	.readwritemsg = wrap_readwritemsg,
	.compwrite = wrap_compwrite,
	.compwritev = wrap_compwritev,
	.compwritemsg = wrap_compwritemsg,
	.writevalid = PASSED_THROUGH,
	.readwritevalid = PASSED_THROUGH,
	.compwritevalid = PASSED_THROUGH,
};
