/* What a fabric opens. */
#include "interpose/ofi/domain.h"
#include "interpose/ofi/hook.h"
#include "interpose/ofi/poll.h"

static struct open_record *open_on_fabric(struct call_in_progress *call, struct caller caller,
					  enum call id, struct shadow *fabric,
					  const struct fi_info *info)
{
	hook_announce(caller, fabric);
	return call_open(call, caller, id, fabric, info);
}

static int end_domain(struct call_in_progress *call, int result, const struct fi_info *info,
		      struct fid_domain **domain)
{
	struct shadow *made = call_opened(call, result, domain, OBJECT_DOMAIN, NULL);

	if (made)
		domain_adopt(made, info);
	return call_end(call, result);
}

static int wrap_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	struct shadow *shadow = shadow_of(fabric);
	struct call_in_progress call;

	open_on_fabric(&call, CALLER, CALL_DOMAIN, shadow, info);
	return end_domain(&call, shadow->real.fabric->domain(fabric, info, domain, context), info,
			  domain);
}

static int wrap_domain2(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
			uint64_t flags, void *context)
{
	struct shadow *shadow = shadow_of(fabric);
	struct call_in_progress call;

	open_on_fabric(&call, CALLER, CALL_DOMAIN2, shadow, info)->flags = flags;
	return end_domain(&call, shadow->real.fabric->domain2(fabric, info, domain, flags, context),
			  info, domain);
}

static int wrap_passive_ep(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep,
			   void *context)
{
	struct shadow *shadow = shadow_of(fabric);
	struct call_in_progress call;

	open_on_fabric(&call, CALLER, CALL_PASSIVE_EP, shadow, info);

	int result = shadow->real.fabric->passive_ep(fabric, info, pep, context);
	struct shadow *made = call_opened(&call, result, pep, OBJECT_PASSIVE, shadow);

	if (made)
		inherit_from_info(&made->inherited, info);
	return call_end(&call, result);
}

static int wrap_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
			void *context)
{
	struct shadow *shadow = shadow_of(fabric);
	struct call_in_progress call;
	struct open_record *record = open_on_fabric(&call, CALLER, CALL_EQ_OPEN, shadow, NULL);

	if (attr) {
		record->size = attr->size;
		describe_waiting(record, attr->flags, attr->wait_obj, attr->wait_set);
	}

	int result = shadow->real.fabric->eq_open(fabric, attr, eq, context);

	call_opened(&call, result, eq, OBJECT_EQ, shadow);
	return call_end(&call, result);
}

static int wrap_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
			  struct fid_wait **set)
{
	struct shadow *shadow = shadow_of(fabric);
	struct call_in_progress call;

	open_on_fabric(&call, CALLER, CALL_WAIT_OPEN, shadow, NULL)->wait =
		attr ? attr->wait_obj : 0;

	int result = shadow->real.fabric->wait_open(fabric, attr, set);

	call_opened(&call, result, set, OBJECT_WAIT, shadow);
	return call_end(&call, result);
}

static int wrap_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	struct shadow *shadow = shadow_of(fabric);
	struct thread *thread = hook_holds_back(shadow) ? NULL : thread_enter(CALLER);
	int result = shadow->real.fabric->trywait(fabric, fids, count);

	if (!thread)
		return result;
	for (int i = 0; i < count; i++)
		poll_fruitless(thread, CALLER, CALL_TRYWAIT, shadow_id(fids[i]), result,
			       (uint64_t)count, 0);
	thread_leave(thread);
	return result;
}

const struct fi_ops_fabric fabric_wrappers = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = wrap_domain,
	.passive_ep = wrap_passive_ep,
	.eq_open = wrap_eq_open,
	.wait_open = wrap_wait_open,
	.trywait = wrap_trywait,
	.domain2 = wrap_domain2,
};
