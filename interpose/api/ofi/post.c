#include "interpose/api/ofi/post.h"

/* For the calls that take one buffer. */
#define BUFFER post->iov->iov_base, post->iov->iov_len
#define VECTOR post->iov, post->desc, post->count
#define DESTINATION post->peer, post->targets->addr, post->targets->key

static ssize_t issue_message(const struct fi_ops_msg *ops, struct fid_ep *ep,
			     const struct post *post)
{
	switch (post->call) {
	case CALL_SEND:
		return ops->send(ep, BUFFER, *post->desc, post->peer, post->context);
	case CALL_SENDV:
		return ops->sendv(ep, VECTOR, post->peer, post->context);
	case CALL_SENDDATA:
		return ops->senddata(ep, BUFFER, *post->desc, post->data, post->peer,
				     post->context);
	case CALL_INJECT:
		return ops->inject(ep, BUFFER, post->peer);
	case CALL_INJECTDATA:
		return ops->injectdata(ep, BUFFER, post->data, post->peer);
	case CALL_RECV:
		return ops->recv(ep, BUFFER, *post->desc, post->peer, post->context);
	case CALL_RECVV:
		return ops->recvv(ep, VECTOR, post->peer, post->context);
	default:
		return (post->call == CALL_SENDMSG ? ops->sendmsg : ops->recvmsg)(
			ep, &(struct fi_msg){VECTOR, post->peer, post->context, post->data},
			post->flags);
	}
}

static ssize_t issue_tagged(const struct fi_ops_tagged *ops, struct fid_ep *ep,
			    const struct post *post)
{
	switch (post->call) {
	case CALL_TSEND:
		return ops->send(ep, BUFFER, *post->desc, post->peer, post->tag, post->context);
	case CALL_TSENDV:
		return ops->sendv(ep, VECTOR, post->peer, post->tag, post->context);
	case CALL_TSENDDATA:
		return ops->senddata(ep, BUFFER, *post->desc, post->data, post->peer, post->tag,
				     post->context);
	case CALL_TINJECT:
		return ops->inject(ep, BUFFER, post->peer, post->tag);
	case CALL_TINJECTDATA:
		return ops->injectdata(ep, BUFFER, post->data, post->peer, post->tag);
	case CALL_TRECV:
		return ops->recv(ep, BUFFER, *post->desc, post->peer, post->tag, post->ignore,
				 post->context);
	case CALL_TRECVV:
		return ops->recvv(ep, VECTOR, post->peer, post->tag, post->ignore, post->context);
	default:
		return (post->call == CALL_TSENDMSG ? ops->sendmsg : ops->recvmsg)(
			ep,
			&(struct fi_msg_tagged){VECTOR, post->peer, post->tag, post->ignore,
						post->context, post->data},
			post->flags);
	}
}

static ssize_t issue_rma(const struct fi_ops_rma *ops, struct fid_ep *ep, const struct post *post)
{
	switch (post->call) {
	case CALL_WRITE:
		return ops->write(ep, BUFFER, *post->desc, DESTINATION, post->context);
	case CALL_WRITEV:
		return ops->writev(ep, VECTOR, DESTINATION, post->context);
	case CALL_WRITEDATA:
		return ops->writedata(ep, BUFFER, *post->desc, post->data, DESTINATION,
				      post->context);
	case CALL_INJECT_WRITE:
		return ops->inject(ep, BUFFER, DESTINATION);
	case CALL_INJECT_WRITEDATA:
		return ops->injectdata(ep, BUFFER, post->data, DESTINATION);
	case CALL_READ:
		return ops->read(ep, BUFFER, *post->desc, DESTINATION, post->context);
	case CALL_READV:
		return ops->readv(ep, VECTOR, DESTINATION, post->context);
	default:
		return (post->call == CALL_WRITEMSG ? ops->writemsg : ops->readmsg)(
			ep,
			&(struct fi_msg_rma){VECTOR, post->peer, post->targets, post->target_count,
					     post->context, post->data},
			post->flags);
	}
}

#define ELEMENTS (const struct fi_ioc *)post->iov, post->desc, post->count
#define ONE(operands) (operands).iov->addr, *(operands).desc
#define ALL(operands) (operands).iov, (operands).desc, (operands).count
#define OPERATION atomic->datatype, atomic->op

static ssize_t issue_atomic_msg(const struct fi_ops_atomic *ops, struct fid_ep *ep,
				const struct post *post)
{
	const struct atomic_post *atomic = post->atomic;
	struct fi_msg_atomic msg = {
		ELEMENTS,	    post->peer, (const struct fi_rma_ioc *)post->targets,
		post->target_count, OPERATION,	post->context,
		post->data};

	if (post->call == CALL_ATOMICMSG)
		return ops->writemsg(ep, &msg, post->flags);
	if (post->call == CALL_FETCH_ATOMICMSG)
		return ops->readwritemsg(ep, &msg, ALL(atomic->result), post->flags);
	return ops->compwritemsg(ep, &msg, ALL(atomic->compare), ALL(atomic->result), post->flags);
}

static ssize_t issue_atomic(const struct fi_ops_atomic *ops, struct fid_ep *ep,
			    const struct post *post)
{
	const struct atomic_post *atomic = post->atomic;

	switch (post->call) {
	case CALL_ATOMIC:
		return ops->write(ep, BUFFER, *post->desc, DESTINATION, OPERATION, post->context);
	case CALL_ATOMICV:
		return ops->writev(ep, ELEMENTS, DESTINATION, OPERATION, post->context);
	case CALL_INJECT_ATOMIC:
		return ops->inject(ep, BUFFER, DESTINATION, OPERATION);
	case CALL_FETCH_ATOMIC:
		return ops->readwrite(ep, BUFFER, *post->desc, ONE(atomic->result), DESTINATION,
				      OPERATION, post->context);
	case CALL_FETCH_ATOMICV:
		return ops->readwritev(ep, ELEMENTS, ALL(atomic->result), DESTINATION, OPERATION,
				       post->context);
	case CALL_COMPARE_ATOMIC:
		return ops->compwrite(ep, BUFFER, *post->desc, ONE(atomic->compare),
				      ONE(atomic->result), DESTINATION, OPERATION, post->context);
	case CALL_COMPARE_ATOMICV:
		return ops->compwritev(ep, ELEMENTS, ALL(atomic->compare), ALL(atomic->result),
				       DESTINATION, OPERATION, post->context);
	default:
		return issue_atomic_msg(ops, ep, post);
	}
}

ssize_t post_issue(const struct transfer_tables *tables, struct fid_ep *ep, const struct post *post)
{
	switch (call_table[post->call].action) {
	case ACTION_SEND:
	case ACTION_RECEIVE:
		return call_has(post->call, TRAIT_TAGGED) ? issue_tagged(tables->tagged, ep, post)
							  : issue_message(tables->msg, ep, post);
	case ACTION_ATOMIC:
		return issue_atomic(tables->atomic, ep, post);
	default:
		return issue_rma(tables->rma, ep, post);
	}
}
