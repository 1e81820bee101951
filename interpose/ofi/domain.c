/* What a domain opens. */
#include "interpose/ofi/domain.h"

#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/poll.h"
#include "interpose/ofi/readback.h"

#include <unistd.h>

/*
 * From 2.0 on, tcp recognises its FI_THREAD_COMPLETION domains by the address of their table. That
 * table is edited in place, and so also serves domains that are not ours.
 */
static struct {
	struct lock lock;
	struct fi_ops_domain *table;
	struct fi_ops_domain original;
} edited;

static bool is_writable(void *table)
{
	struct iovec word = {table, sizeof(size_t)};
	int error = errno;
	bool writable = process_vm_writev(getpid(), &word, 1, &word, 1, 0) > 0;

	errno = error;
	return writable;
}

static bool compares_its_table(const struct fi_info *info)
{
	return info->domain_attr && info->domain_attr->threading == FI_THREAD_COMPLETION &&
	       info->ep_attr && info->ep_attr->type == FI_EP_RDM && info->fabric_attr &&
	       info->fabric_attr->prov_name && !strcmp(info->fabric_attr->prov_name, "tcp");
}

static void edit_in_place(struct shadow *domain)
{
	struct fi_ops_domain *table = (struct fi_ops_domain *)domain->real.domain;

	lock_take(&edited.lock);
	if (table->av_open != domain_wrappers.av_open && is_writable(table)) {
		edited.original = *table;
		edited.table = table;
		table_wrap((void **)table, &domain_wrappers);
	}
	if (table == edited.table) {
		domain->edited_in_place = true;
		((struct fid_domain *)domain->fid)->ops = table;
	}
	lock_release(&edited.lock);
}

static const struct fi_ops_domain *real_table(struct fid_domain *domain)
{
	return domain->ops == edited.table ? &edited.original : shadow_of(domain)->real.domain;
}

void inherit_from_info(struct inherited *inherited, const struct fi_info *info)
{
	if (!info)
		return;
	inherited->addr_format = info->addr_format;
	inherited->has_hmem |= (info->caps & FI_HMEM) != 0;
	inherited->op_flags[TRANSMIT] = info->tx_attr ? info->tx_attr->op_flags : 0;
	inherited->op_flags[RECEIVE] = info->rx_attr ? info->rx_attr->op_flags : 0;
	if (info->ep_attr) {
		inherited->connected = info->ep_attr->type == FI_EP_MSG;
		inherited->prefix =
			info->mode & FI_MSG_PREFIX ? (uint32_t)info->ep_attr->msg_prefix_size : 0;
	}
}

void domain_adopt(struct shadow *domain, const struct fi_info *info)
{
	inherit_from_info(&domain->inherited, info);
	domain->inherited.domain = domain;
	domain->counter.counts_unknown = true;
	if (!info)
		return;
	domain->inherited.mr_mode = info->domain_attr ? (uint32_t)info->domain_attr->mr_mode : 0;
	domain->inherited.threading =
		info->domain_attr ? info->domain_attr->threading : FI_THREAD_UNSPEC;
	domain->inherited.needs_polling = info->domain_attr && info->fabric_attr &&
					  info->fabric_attr->prov_name &&
					  info->domain_attr->data_progress == FI_PROGRESS_MANUAL &&
					  ofi_moves_data_itself(info->fabric_attr->prov_name);
	domain->inherited.links_providers = info->fabric_attr && info->fabric_attr->prov_name &&
					    strstr(info->fabric_attr->prov_name, "lnx");
	domain->name_size = info->src_addrlen ? info->src_addrlen : info->dest_addrlen;
	if (compares_its_table(info) || domain->real.domain == edited.table)
		edit_in_place(domain);
	if (recorder.options.readback)
		readback_adopt(domain, info);
}

static int wrap_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
			void *context)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_AV_OPEN, shadow, NULL);
	int result = real_table(domain)->av_open(domain, attr, av, context);

	if (attr) {
		record->av_type = attr->type;
		record->rx_ctx_bits = (uint64_t)attr->rx_ctx_bits;
		record->size = attr->count;
		record->flags = attr->flags;
	}
	call_opened(&call, result, av, OBJECT_AV, shadow);
	return call_end(&call, result);
}

static int wrap_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
			void *context)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_CQ_OPEN, shadow, NULL);

	if (attr) {
		record->size = attr->size;
		describe_waiting(record, attr->flags, attr->wait_obj, attr->wait_set);
	}

	int result = real_table(domain)->cq_open(domain, attr, cq, context);
	struct shadow *made = call_opened(&call, result, cq, OBJECT_CQ, shadow);

	/* Afterwards, because a provider that chooses the format writes it back. */
	record->format = attr ? attr->format : FI_CQ_FORMAT_UNSPEC;
	if (made)
		made->entry_size = ofi_entry_size(record->format);
	return call_end(&call, result);
}

static int open_endpoint(struct caller caller, enum call id, struct fid_domain *domain,
			 struct fi_info *info, struct fid_ep **ep, uint64_t flags, void *context)
{
	const struct fi_ops_domain *real = real_table(domain);
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	int result;

	call_open(&call, caller, id, shadow, info)->flags = flags;

	struct withheld withheld = misbehave_withhold(call.thread && info ? info->tx_attr : NULL);

	if (id == CALL_ENDPOINT2)
		result = real->endpoint2(domain, info, ep, flags, context);
	else
		result = (id == CALL_ENDPOINT ? real->endpoint : real->scalable_ep)(domain, info,
										    ep, context);
	misbehave_give_back(withheld);

	struct shadow *made = call_opened(&call, result, ep, OBJECT_ENDPOINT, shadow);

	if (made)
		inherit_from_info(&made->inherited, info);
	return call_end(&call, result);
}

static int wrap_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			 void *context)
{
	return open_endpoint(CALLER, CALL_ENDPOINT, domain, info, ep, 0, context);
}

static int wrap_endpoint2(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			  uint64_t flags, void *context)
{
	return open_endpoint(CALLER, CALL_ENDPOINT2, domain, info, ep, flags, context);
}

static int wrap_scalable_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			    void *context)
{
	return open_endpoint(CALLER, CALL_SCALABLE_EP, domain, info, ep, 0, context);
}

static int wrap_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
			  struct fid_cntr **counter, void *context)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_CNTR_OPEN, shadow, NULL);

	if (attr) {
		record->index = attr->events;
		describe_waiting(record, attr->flags, attr->wait_obj, attr->wait_set);
	}

	int result = real_table(domain)->cntr_open(domain, attr, counter, context);

	call_opened(&call, result, counter, OBJECT_COUNTER, shadow);
	return call_end(&call, result);
}

static int wrap_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
			  struct fid_poll **set)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;

	call_open(&call, CALLER, CALL_POLL_OPEN, shadow, NULL);

	int result = real_table(domain)->poll_open(domain, attr, set);

	call_opened(&call, result, set, OBJECT_POLL, shadow);
	return call_end(&call, result);
}

static int wrap_stx_ctx(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **stx,
			void *context)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_STX_CONTEXT, shadow, NULL);

	if (attr)
		DESCRIBE_CONTEXT(record, attr);

	int result = real_table(domain)->stx_ctx(domain, attr, stx, context);

	call_opened(&call, result, stx, OBJECT_SHARED_TX, shadow);
	return call_end(&call, result);
}

static int wrap_srx_ctx(struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **srx,
			void *context)
{
	struct shadow *shadow = shadow_find(&domain->fid);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_SRX_CONTEXT, shadow, NULL);

	if (attr)
		DESCRIBE_CONTEXT(record, attr);

	int result = real_table(domain)->srx_ctx(domain, attr, srx, context);
	struct shadow *made = call_opened(&call, result, srx, OBJECT_ENDPOINT, shadow);

	if (made && shadow) {
		made->shared_receives = shadow->shared_receives = true;
		made->inherited.op_flags[RECEIVE] = record->op_flags;
	}
	return call_end(&call, result);
}

const struct fi_ops_domain domain_wrappers = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = wrap_av_open,
	.cq_open = wrap_cq_open,
	.endpoint = wrap_endpoint,
	.scalable_ep = wrap_scalable_ep,
	.cntr_open = wrap_cntr_open,
	.poll_open = wrap_poll_open,
	.stx_ctx = wrap_stx_ctx,
	.srx_ctx = wrap_srx_ctx,
	.query_atomic = PASSED_THROUGH,
	.query_collective = PASSED_THROUGH,
	.endpoint2 = wrap_endpoint2,
};
