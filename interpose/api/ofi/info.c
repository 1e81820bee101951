#include "interpose/api/ofi/info.h"

#include <sys/param.h>

/* clang-format off */
#define INFO_NUMBERS(X) \
	X(caps, info, caps) X(mode, info, mode) X(addr_format, info, addr_format) \
	X(ep_type, info->ep_attr, type) X(protocol, info->ep_attr, protocol) \
	X(max_msg_size, info->ep_attr, max_msg_size) \
	X(msg_prefix_size, info->ep_attr, msg_prefix_size) \
	X(max_order_raw_size, info->ep_attr, max_order_raw_size) \
	X(max_order_war_size, info->ep_attr, max_order_war_size) \
	X(max_order_waw_size, info->ep_attr, max_order_waw_size) \
	X(mem_tag_format, info->ep_attr, mem_tag_format) \
	X(tx_ctx_cnt, info->ep_attr, tx_ctx_cnt) X(rx_ctx_cnt, info->ep_attr, rx_ctx_cnt) \
	X(tx_caps, info->tx_attr, caps) X(tx_mode, info->tx_attr, mode) \
	X(tx_op_flags, info->tx_attr, op_flags) X(tx_msg_order, info->tx_attr, msg_order) \
	X(inject_size, info->tx_attr, inject_size) X(tx_size, info->tx_attr, size) \
	X(tx_iov_limit, info->tx_attr, iov_limit) X(rma_iov_limit, info->tx_attr, rma_iov_limit) \
	X(rx_caps, info->rx_attr, caps) X(rx_mode, info->rx_attr, mode) \
	X(rx_op_flags, info->rx_attr, op_flags) X(rx_msg_order, info->rx_attr, msg_order) \
	X(rx_size, info->rx_attr, size) X(rx_iov_limit, info->rx_attr, iov_limit) \
	X(threading, info->domain_attr, threading) \
	X(control_progress, info->domain_attr, control_progress) \
	X(data_progress, info->domain_attr, data_progress) \
	X(resource_mgmt, info->domain_attr, resource_mgmt) X(av_type, info->domain_attr, av_type) \
	X(mr_mode, info->domain_attr, mr_mode) X(mr_key_size, info->domain_attr, mr_key_size) \
	X(cq_data_size, info->domain_attr, cq_data_size) X(ep_cnt, info->domain_attr, ep_cnt) \
	X(max_ep_tx_ctx, info->domain_attr, max_ep_tx_ctx) \
	X(max_ep_rx_ctx, info->domain_attr, max_ep_rx_ctx) \
	X(tx_comp_order, info->tx_attr, comp_order) X(rx_comp_order, info->rx_attr, comp_order) \
	X(domain_caps, info->domain_attr, caps) \
	X(tclass, info->tx_attr, tclass) X(domain_tclass, info->domain_attr, tclass) \
	X(provider_version, info->fabric_attr, prov_version)
/* clang-format on */

/* Any part of hints may be missing. */
#define NUMBER_OF(part, member) ((part) ? (uint64_t)(part)->member : 0)

static void attach_names(const struct fi_info *info, struct info_record *record)
{
	struct record *head = &record->head;

	if (info->fabric_attr) {
		record->provider = record_attach_text(head, info->fabric_attr->prov_name);
		record->fabric = record_attach_text(head, info->fabric_attr->name);
	}
	if (info->domain_attr)
		record->domain = record_attach_text(head, info->domain_attr->name);
	record->src_addr =
		record_attach(head, info->src_addr, MIN(info->src_addrlen, NAME_MAX_SIZE));
	record->dest_addr =
		record_attach(head, info->dest_addr, MIN(info->dest_addrlen, NAME_MAX_SIZE));
}

void info_to_record(const struct fi_info *info, struct info_record *record)
{
	attach_names(info, record);
	record->handle = (uintptr_t)info->handle;
	record->auth_key_size = MAX(NUMBER_OF(info->ep_attr, auth_key_size),
				    NUMBER_OF(info->domain_attr, auth_key_size));
#define X(field, part, member) record->field = NUMBER_OF(part, member);
	INFO_NUMBERS(X)
#undef X
}

void info_from_record(const struct info_record *record, struct fi_info *info)
{
#define X(field, part, member) (part)->member = (__typeof__((part)->member))record->field;
	INFO_NUMBERS(X)
#undef X
}
