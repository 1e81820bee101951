/* Reads and writes. */
#include "interpose/ofi/transfer.h"

static ssize_t wrap_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, READ, ONE_BUFFER(buf, len, desc), .peer = peer, ONE_TARGET(addr, key),
			.context = context);
}

static ssize_t wrap_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, READV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static ssize_t wrap_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return TRANSFER(ep, READMSG, FROM_MSG(msg), .targets = msg->rma_iov,
			.target_count = msg->rma_iov_count, .flags = flags);
}

static ssize_t wrap_write(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			  fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, WRITE, ONE_BUFFER(buf, len, desc), .peer = peer, ONE_TARGET(addr, key),
			.context = context);
}

static ssize_t wrap_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, WRITEV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static ssize_t wrap_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return TRANSFER(ep, WRITEMSG, FROM_MSG(msg), .targets = msg->rma_iov,
			.target_count = msg->rma_iov_count, .flags = flags);
}

static ssize_t wrap_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			   uint64_t addr, uint64_t key)
{
	return TRANSFER(ep, INJECT_WRITE, ONE_BUFFER(buf, len, NULL), .peer = peer,
			ONE_TARGET(addr, key));
}

static ssize_t wrap_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			      uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
			      void *context)
{
	return TRANSFER(ep, WRITEDATA, ONE_BUFFER(buf, len, desc), .data = data, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static ssize_t wrap_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			       fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return TRANSFER(ep, INJECT_WRITEDATA, ONE_BUFFER(buf, len, NULL), .data = data,
			.peer = peer, ONE_TARGET(addr, key));
}

const struct fi_ops_rma rma_wrappers = {
	.size = sizeof(struct fi_ops_rma),
	.read = wrap_read,
	.readv = wrap_readv,
	.readmsg = wrap_readmsg,
	.write = wrap_write,
	.writev = wrap_writev,
	.writemsg = wrap_writemsg,
	.inject = wrap_inject,
	.writedata = wrap_writedata,
	.injectdata = wrap_injectdata,
};
