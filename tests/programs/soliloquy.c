#include "soliloquy.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_POLLS = 20000000 };

struct speaker {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	fi_addr_t self;
};

static void must(long result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "%s: error %ld\n", what, -result);
		_exit(1);
	}
}

#define MUST(call) must((call), #call)

static void open_endpoint(struct speaker *it, struct library library, struct fi_info *info)
{
	char name[256];

	MUST(library.fabric(info->fabric_attr, &it->fabric, NULL));
	MUST(fi_domain(it->fabric, info, &it->domain, NULL));
	MUST(fi_av_open(it->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &it->av, NULL));
	MUST(fi_cq_open(it->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &it->cq,
			NULL));
	MUST(fi_endpoint(it->domain, info, &it->ep, NULL));
	MUST(fi_ep_bind(it->ep, &it->av->fid, 0));
	MUST(fi_ep_bind(it->ep, &it->cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(it->ep));
	MUST(fi_getname(&it->ep->fid, name, &(size_t){sizeof(name)}));
	MUST(fi_av_insert(it->av, name, 1, &it->self, 0, NULL));
}

bool speaker_say(const struct speaker *it, uint64_t word)
{
	struct fi_cq_msg_entry entry;
	struct fi_context2 context;
	uint64_t heard = 0;
	long left = MOST_POLLS;

	MUST(fi_recv(it->ep, &heard, sizeof(heard), NULL, FI_ADDR_UNSPEC, &context));
	for (; fi_inject(it->ep, &word, sizeof(word), it->self) == -FI_EAGAIN; MUST(--left))
		fi_cq_read(it->cq, &entry, 0);
	while (fi_cq_read(it->cq, &entry, 1) != 1)
		MUST(--left);
	return heard == word;
}

struct speaker *speaker_open(struct library library, const char *provider)
{
	struct fi_info hints = {
		.caps = FI_MSG,
		.mode = FI_CONTEXT | FI_CONTEXT2,
		.fabric_attr = &(struct fi_fabric_attr){.prov_name = (char *)provider},
		.ep_attr =
			&(struct fi_ep_attr){.type = provider[0] == 'u' ? FI_EP_DGRAM : FI_EP_RDM}};
	struct speaker *it = calloc(1, sizeof(*it));

	MUST(it ? 0 : -FI_ENOMEM);
	MUST(library.getinfo(FI_VERSION(1, 15), "127.0.0.1", NULL, FI_SOURCE, &hints, &it->info));
	open_endpoint(it, library, it->info);
	return it;
}

void soliloquy(struct library library, const char *provider, int messages, void (*on_message)(void))
{
	struct speaker *it = speaker_open(library, provider);

	for (int i = 1; i <= messages; i++) {
		MUST(speaker_say(it, (uint64_t)i) ? 0 : -FI_EOTHER);
		if (on_message)
			on_message();
	}
	MUST(fi_close(&it->ep->fid));
	MUST(fi_close(&it->cq->fid));
	MUST(fi_close(&it->av->fid));
	MUST(fi_close(&it->domain->fid));
	MUST(fi_close(&it->fabric->fid));
	library.freeinfo(it->info);
	free(it);
}
