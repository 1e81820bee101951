/* Reads and writes. */
#include "interpose/ofi/quick.h"

static inline bool has_one_range(const struct fi_msg_rma *msg)
{
	return msg->iov_count == 1 && msg->msg_iov && msg->rma_iov_count == 1 && msg->rma_iov;
}

static HOT_PATH ssize_t wrap_read(struct fid_ep *ep, void *buf, size_t len, void *desc,
				  fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	QUICKLY(ep, READ, rma->read(ep, buf, len, desc, peer, addr, key, context), buf, len, peer,
		context, .addr = addr, .key = key);
	return TRANSFER(ep, READ, ONE_BUFFER(buf, len, desc), .peer = peer, ONE_TARGET(addr, key),
			.context = context);
}

static ssize_t wrap_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, READV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static HOT_PATH ssize_t wrap_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
				     uint64_t flags)
{
	if (has_one_range(msg))
		QUICKLY(ep, READMSG, rma->readmsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data,
			.addr = msg->rma_iov->addr, .key = msg->rma_iov->key);
	return TRANSFER(ep, READMSG, FROM_MSG(msg), .targets = msg->rma_iov,
			.target_count = msg->rma_iov_count, .flags = flags);
}

static HOT_PATH ssize_t wrap_write(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				   fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	QUICKLY(ep, WRITE, rma->write(ep, buf, len, desc, peer, addr, key, context), buf, len, peer,
		context, .addr = addr, .key = key);
	return TRANSFER(ep, WRITE, ONE_BUFFER(buf, len, desc), .peer = peer, ONE_TARGET(addr, key),
			.context = context);
}

static ssize_t wrap_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return TRANSFER(ep, WRITEV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static HOT_PATH ssize_t wrap_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
				      uint64_t flags)
{
	if (has_one_range(msg))
		QUICKLY(ep, WRITEMSG, rma->writemsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data,
			.addr = msg->rma_iov->addr, .key = msg->rma_iov->key);
	return TRANSFER(ep, WRITEMSG, FROM_MSG(msg), .targets = msg->rma_iov,
			.target_count = msg->rma_iov_count, .flags = flags);
}

static HOT_PATH ssize_t wrap_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
				    uint64_t addr, uint64_t key)
{
	QUICKLY(ep, INJECT_WRITE, rma->inject(ep, buf, len, peer, addr, key), buf, len, peer,
		.addr = addr, .key = key);
	return TRANSFER(ep, INJECT_WRITE, ONE_BUFFER(buf, len, NULL), .peer = peer,
			ONE_TARGET(addr, key));
}

static HOT_PATH ssize_t wrap_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				       uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
				       void *context)
{
	QUICKLY(ep, WRITEDATA, rma->writedata(ep, buf, len, desc, data, peer, addr, key, context),
		buf, len, peer, context, .data = data, .addr = addr, .key = key);
	return TRANSFER(ep, WRITEDATA, ONE_BUFFER(buf, len, desc), .data = data, .peer = peer,
			ONE_TARGET(addr, key), .context = context);
}

static HOT_PATH ssize_t wrap_injectdata(struct fid_ep *ep, const void *buf, size_t len,
					uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key)
{
	QUICKLY(ep, INJECT_WRITEDATA, rma->injectdata(ep, buf, len, data, peer, addr, key), buf,
		len, peer, .data = data, .addr = addr, .key = key);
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
