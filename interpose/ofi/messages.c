/* Messages, plain and tagged. */
#include "interpose/ofi/quick.h"

static HOT_PATH ssize_t wrap_recv(struct fid_ep *ep, void *buf, size_t len, void *desc,
				  fi_addr_t peer, void *context)
{
	QUICKLY(ep, RECV, msg->recv(ep, buf, len, desc, peer, context), buf, len, peer,
		.context = context);
	return TRANSFER(ep, RECV, ONE_BUFFER(buf, len, desc), .peer = peer, .context = context);
}

static ssize_t wrap_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, void *context)
{
	return TRANSFER(ep, RECVV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			.context = context);
}

static HOT_PATH ssize_t wrap_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	if (msg->iov_count == 1 && msg->msg_iov)
		QUICKLY(ep, RECVMSG, msg->recvmsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data);
	return TRANSFER(ep, RECVMSG, FROM_MSG(msg), .flags = flags);
}

static HOT_PATH ssize_t wrap_send(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				  fi_addr_t peer, void *context)
{
	QUICKLY(ep, SEND, msg->send(ep, buf, len, desc, peer, context), buf, len, peer,
		.context = context);
	return TRANSFER(ep, SEND, ONE_BUFFER(buf, len, desc), .peer = peer, .context = context);
}

static ssize_t wrap_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, void *context)
{
	return TRANSFER(ep, SENDV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			.context = context);
}

static HOT_PATH ssize_t wrap_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	if (msg->iov_count == 1 && msg->msg_iov)
		QUICKLY(ep, SENDMSG, msg->sendmsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data);
	return TRANSFER(ep, SENDMSG, FROM_MSG(msg), .flags = flags);
}

static HOT_PATH ssize_t wrap_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer)
{
	QUICKLY(ep, INJECT, msg->inject(ep, buf, len, peer), buf, len, .peer = peer);
	return TRANSFER(ep, INJECT, ONE_BUFFER(buf, len, NULL), .peer = peer);
}

static HOT_PATH ssize_t wrap_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				      uint64_t data, fi_addr_t peer, void *context)
{
	QUICKLY(ep, SENDDATA, msg->senddata(ep, buf, len, desc, data, peer, context), buf, len,
		peer, context, .data = data);
	return TRANSFER(ep, SENDDATA, ONE_BUFFER(buf, len, desc), .data = data, .peer = peer,
			.context = context);
}

static HOT_PATH ssize_t wrap_injectdata(struct fid_ep *ep, const void *buf, size_t len,
					uint64_t data, fi_addr_t peer)
{
	QUICKLY(ep, INJECTDATA, msg->injectdata(ep, buf, len, data, peer), buf, len, peer,
		.data = data);
	return TRANSFER(ep, INJECTDATA, ONE_BUFFER(buf, len, NULL), .data = data, .peer = peer);
}

const struct fi_ops_msg msg_wrappers = {
	.size = sizeof(struct fi_ops_msg),
	.recv = wrap_recv,
	.recvv = wrap_recvv,
	.recvmsg = wrap_recvmsg,
	.send = wrap_send,
	.sendv = wrap_sendv,
	.sendmsg = wrap_sendmsg,
	.inject = wrap_inject,
	.senddata = wrap_senddata,
	.injectdata = wrap_injectdata,
};

static HOT_PATH ssize_t wrap_trecv(struct fid_ep *ep, void *buf, size_t len, void *desc,
				   fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
	QUICKLY(ep, TRECV, tagged->recv(ep, buf, len, desc, peer, tag, ignore, context), buf, len,
		peer, context, .tag = tag, .ignore = ignore);
	return TRANSFER(ep, TRECV, ONE_BUFFER(buf, len, desc), .peer = peer, .tag = tag,
			.ignore = ignore, .context = context);
}

static ssize_t wrap_trecvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
	return TRANSFER(ep, TRECVV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			.tag = tag, .ignore = ignore, .context = context);
}

static HOT_PATH ssize_t wrap_trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				      uint64_t flags)
{
	if (msg->iov_count == 1 && msg->msg_iov)
		QUICKLY(ep, TRECVMSG, tagged->recvmsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data,
			.tag = msg->tag, .ignore = msg->ignore);
	return TRANSFER(ep, TRECVMSG, FROM_MSG(msg), .tag = msg->tag, .ignore = msg->ignore,
			.flags = flags);
}

static HOT_PATH ssize_t wrap_tsend(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				   fi_addr_t peer, uint64_t tag, void *context)
{
	QUICKLY(ep, TSEND, tagged->send(ep, buf, len, desc, peer, tag, context), buf, len, peer,
		context, .tag = tag);
	return TRANSFER(ep, TSEND, ONE_BUFFER(buf, len, desc), .peer = peer, .tag = tag,
			.context = context);
}

static ssize_t wrap_tsendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			   fi_addr_t peer, uint64_t tag, void *context)
{
	return TRANSFER(ep, TSENDV, .iov = iov, .desc = desc, .count = count, .peer = peer,
			.tag = tag, .context = context);
}

static HOT_PATH ssize_t wrap_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				      uint64_t flags)
{
	if (msg->iov_count == 1 && msg->msg_iov)
		QUICKLY(ep, TSENDMSG, tagged->sendmsg(ep, msg, flags), msg->msg_iov->iov_base,
			msg->msg_iov->iov_len, msg->addr, msg->context, flags, .data = msg->data,
			.tag = msg->tag, .ignore = msg->ignore);
	return TRANSFER(ep, TSENDMSG, FROM_MSG(msg), .tag = msg->tag, .ignore = msg->ignore,
			.flags = flags);
}

static HOT_PATH ssize_t wrap_tinject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
				     uint64_t tag)
{
	QUICKLY(ep, TINJECT, tagged->inject(ep, buf, len, peer, tag), buf, len, peer, .tag = tag);
	return TRANSFER(ep, TINJECT, ONE_BUFFER(buf, len, NULL), .peer = peer, .tag = tag);
}

static HOT_PATH ssize_t wrap_tsenddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
				       uint64_t data, fi_addr_t peer, uint64_t tag, void *context)
{
	QUICKLY(ep, TSENDDATA, tagged->senddata(ep, buf, len, desc, data, peer, tag, context), buf,
		len, peer, context, .tag = tag, .data = data);
	return TRANSFER(ep, TSENDDATA, ONE_BUFFER(buf, len, desc), .data = data, .peer = peer,
			.tag = tag, .context = context);
}

static HOT_PATH ssize_t wrap_tinjectdata(struct fid_ep *ep, const void *buf, size_t len,
					 uint64_t data, fi_addr_t peer, uint64_t tag)
{
	QUICKLY(ep, TINJECTDATA, tagged->injectdata(ep, buf, len, data, peer, tag), buf, len, peer,
		.tag = tag, .data = data);
	return TRANSFER(ep, TINJECTDATA, ONE_BUFFER(buf, len, NULL), .data = data, .peer = peer,
			.tag = tag);
}

const struct fi_ops_tagged tagged_wrappers = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = wrap_trecv,
	.recvv = wrap_trecvv,
	.recvmsg = wrap_trecvmsg,
	.send = wrap_tsend,
	.sendv = wrap_tsendv,
	.sendmsg = wrap_tsendmsg,
	.inject = wrap_tinject,
	.senddata = wrap_tsenddata,
	.injectdata = wrap_tinjectdata,
};
