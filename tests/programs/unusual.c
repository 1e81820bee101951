/* Runs that are hard to write down as a C file. */
#include "world.h"

/* Their names together are longer than any sentence of a report. */
static bool every_flag(const char *provider)
{
	struct fi_info *hints = fi_allocinfo(), *offers;

	hints->fabric_attr->prov_name = strdup(provider);
	hints->caps = UINT64_MAX;
	exit(fi_getinfo(FI_VERSION(1, 5), NULL, NULL, 0, hints, &offers) != 0);
}

static bool alias(const char *provider)
{
	struct fid_ep *second;

	world_start(provider, (struct setup){.caps = FI_MSG});
	MUST(fi_ep_alias(world.main.ep, &second, FI_TRANSMIT));
	warm_up();
	return false;
}

/* Only shared memory says that the message comes before its receive. */
static bool late_receive(const char *provider)
{
	char byte = 1;

	world_start(provider, (struct setup){.caps = FI_MSG});
	warm_up();
	if (world.rank == 0)
		POST(fi_inject(world.main.ep, &byte, 1, world.other));
	meet_polling();
	if (world.rank == 1) {
		POST(fi_recv(world.main.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, contexts));
		queue_await(world.main.rx, 1);
	}
	meet_polling();
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"every_flag", every_flag},
					 {"alias", alias},
					 {"late_receive", late_receive},
					 {NULL, NULL}},
		     count, arguments);
}
