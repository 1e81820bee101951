/* Runtimes that fail, or nearly fail, before their first transfer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "world.h"

enum { ENDPOINTS = 40 };

static int ask(const char *provider, uint64_t caps, struct fi_info **offers)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;

	int result = fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, offers);

	fi_freeinfo(hints);
	return result;
}

/* Its build has lost the provider's name, so it takes the first offer and cannot work with it. */
static bool wrong_provider(const char *meant)
{
	MUST(ask(NULL, FI_MSG | FI_RMA, &world.info));
	if (strcmp(world.info->fabric_attr->prov_name, meant) != 0)
		abort();
	_exit(0);
}

static bool impossible_hint(const char *provider)
{
	_exit(ask(provider, FI_MSG | FI_RMA | FI_RMA_PMEM, &world.info) != 0);
}

static bool queue_too_deep(const char *provider)
{
	struct fi_info *hints = fi_allocinfo();

	hints->tx_attr->size = 1000000;
	hints->fabric_attr->prov_name = strdup(provider);
	hints->ep_attr->type = FI_EP_DGRAM;
	_exit(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &world.info) != 0);
}

static bool probe(const char *provider)
{
	_exit(ask(provider, FI_MSG | FI_RMA | FI_RMA_PMEM, &world.info) &&
	      ask(provider, FI_MSG | FI_RMA, &world.info));
}

/* Each endpoint takes a descriptor, as it takes a context of an adapter. */
static bool many_endpoints(const char *provider)
{
	struct fid_ep *ep;

	world_start(provider, (struct setup){.type = FI_EP_DGRAM, .no_endpoint = true});
	for (int i = 0; i < ENDPOINTS; i++) {
		if (i == 1)
			meet_idle();
		if (fi_endpoint(world.domain, world.info, &ep, NULL)) {
			meet_idle();
			return true;
		}
	}
	meet_idle();
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"wrong_provider", wrong_provider},
					 {"impossible_hint", impossible_hint},
					 {"queue_too_deep", queue_too_deep},
					 {"probe", probe},
					 {"many_endpoints", many_endpoints},
					 {0}},
		     count, arguments);
}
