/* The wire on libfabric: an RDM endpoint, with whatever modes its provider needs. */
#include "base/memory.h"
#include "base/message.h"
#include "interpose/api/ofi/libfabric.h"
#include "selftest/wire.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_PENDING = 4, KEY = 1 };

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static struct fid_mr *mr;
static unsigned char *base;
static fi_addr_t peer;
static const struct card *far;

#define MUST(call) require(call, #call)

static void require(long result, const char *call)
{
	if (result < 0)
		die("%.*s: %s", (int)strcspn(call, "("), call, fi_strerror((int)-result));
}

static struct fi_info *ask(struct wire_choice choice, uint64_t caps)
{
	uint32_t version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
	struct fi_info *hints = fi_allocinfo(), *found = NULL, *local = NULL;

	if (!hints)
		die("out of memory");
	hints->caps = caps;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->op_flags = caps & FI_RMA ? FI_DELIVERY_COMPLETE : 0;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_ENDPOINT |
				      (caps & FI_RMA ? 0 : FI_MR_RAW | FI_MR_HMEM);
	hints->fabric_attr->prov_name = *choice.provider ? format("%s", choice.provider) : NULL;
	hints->domain_attr->name = *choice.device ? format("%s", choice.device) : NULL;
	fi_getinfo(version, NULL, NULL, 0, hints, &found);
	/* Of those that use IP addresses, only verbs cannot have that of loopback. */
	if (found && choice.is_local && !*choice.device &&
	    ofi_is_socket_format(found->addr_format) &&
	    !strstr(found->fabric_attr->prov_name, "verbs") &&
	    !fi_getinfo(version, "127.0.0.1", NULL, FI_SOURCE, hints, &local)) {
		fi_freeinfo(found);
		found = local;
	}
	fi_freeinfo(hints);
	/* Some providers offer all their domains, whichever is asked for. */
	for (struct fi_info *offer = found; offer; offer = offer->next) {
		if (*choice.device && strcmp(offer->domain_attr->name, choice.device) != 0)
			continue;
		local = fi_dupinfo(offer);
		fi_freeinfo(found);
		return local;
	}
	fi_freeinfo(found);
	return NULL;
}

static void register_memory(size_t size, struct card *own)
{
	uint64_t remote =
		own->has_one_sided ? FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE : 0;
	int mode = info->domain_attr->mr_mode;

	if (!remote && !(mode & FI_MR_LOCAL))
		return;
	MUST(fi_mr_reg(domain, base, size, FI_SEND | FI_RECV | remote, 0, KEY, 0, &mr, NULL));
	if (mode & FI_MR_ENDPOINT) {
		MUST(fi_mr_bind(mr, &ep->fid, 0));
		MUST(fi_mr_enable(mr));
	}
	own->addr = mode & FI_MR_VIRT_ADDR ? (uintptr_t)base : 0;
	own->key = fi_mr_key(mr);
}

void wire_open(struct wire_choice choice, unsigned char *memory, size_t size, struct card *own)
{
	info = ask(choice, FI_TAGGED | FI_RMA);
	own->has_one_sided = info;
	if (!info && !(info = ask(choice, FI_TAGGED)))
		die("there is no such provider or device here with tagged messages: '%s%s%s'; "
		    "fi_info and ibv_devices list them",
		    choice.provider, *choice.provider && *choice.device ? " " : "", choice.device);
	base = memory;
	info->tx_attr->op_flags = 0;
	snprintf(own->platform, sizeof(own->platform), "%s on %s, with libfabric %u.%u",
		 info->fabric_attr->prov_name, info->domain_attr->name, FI_MAJOR(fi_version()),
		 FI_MINOR(fi_version()));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){.type = info->domain_attr->av_type}, &av,
			NULL));
	MUST(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED}, &cq, NULL));
	MUST(fi_endpoint(domain, info, &ep, NULL));
	MUST(fi_ep_bind(ep, &av->fid, 0));
	MUST(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	MUST(fi_getname(&ep->fid, own->name, &(size_t){sizeof(own->name)}));
	register_memory(size, own);
}

void wire_connect(const struct card *other)
{
	const void *name = other->name;

	far = other;
	MUST(fi_av_insert(
		av,
		ofi_takes_names_by_pointer(info->fabric_attr->prov_name, info->addr_format) ? &name
											    : name,
		1, &peer, 0, NULL));
}

bool wire_post(enum wire_action action, size_t offset, size_t len)
{
	static struct fi_context2 contexts[MAX_PENDING];
	static unsigned posted;
	void *context = &contexts[posted % MAX_PENDING], *desc = mr ? fi_mr_desc(mr) : NULL;
	struct iovec bytes = {base + offset, len};
	struct fi_rma_iov range = {far->addr + offset, len, far->key};
	struct fi_msg_rma remote = {&bytes, &desc, 1, peer, &range, 1, context, 0};
	ssize_t result;

	if (action == WIRE_SEND)
		result = fi_tsend(ep, bytes.iov_base, len, desc, peer, 0, context);
	else if (action == WIRE_RECEIVE)
		result = fi_trecv(ep, bytes.iov_base, len, desc, FI_ADDR_UNSPEC, 0, 0, context);
	else if (action == WIRE_WRITE)
		result = fi_writemsg(ep, &remote, FI_COMPLETION | FI_DELIVERY_COMPLETE);
	else
		result = fi_readmsg(ep, &remote, FI_COMPLETION);
	require(result == -FI_EAGAIN ? 0 : result, "a post");
	posted += !result;
	return !result;
}

unsigned wire_poll(void)
{
	ROOMY(struct fi_cq_err_entry) entry = {0};
	ssize_t count = fi_cq_read(cq, &entry, 1);

	if (count == -FI_EAVAIL && fi_cq_readerr(cq, &entry.value, 0) > 0) {
		complain("an operation failed: %s", fi_strerror(entry.value.err));
		exit(EXIT_FAILURE);
	}
	require(count == -FI_EAGAIN ? 0 : count, "fi_cq_read");
	return count > 0;
}

void wire_close(void)
{
	struct fid *objects[] = {mr ? &mr->fid : NULL, &ep->fid,    &cq->fid, &av->fid,
				 &domain->fid,	       &fabric->fid};

	for (size_t i = 0; i < countof(objects); i++)
		if (objects[i])
			fi_close(objects[i]);
	fi_freeinfo(info);
}
