/* What programs do on real adapters, and software providers allow too. */
#include "world.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { LEN = 4096, CXI_SET_TCLASS = -(0xccc << 16), CXI_SET_MSG_ORDER };

static unsigned char in[LEN], out[LEN];

static bool message_to(int rank, fi_addr_t address, void *source)
{
	if (world.rank == rank) {
		POST(fi_recv(world.main.ep, in, LEN, NULL, FI_ADDR_UNSPEC, contexts));
		queue_await(world.main.rx, world.main.rx->completed + 1);
	} else if (!world.rank) {
		fill(source, LEN, 1);
		POST(fi_send(world.main.ep, source, LEN, NULL, address, contexts));
		queue_await(world.main.tx, world.main.tx->completed + 1);
	}
	meet_polling();
	return world.rank == rank && count_wrong(in, LEN, 1);
}

/* Rank 2 takes the index of rank 1, and nobody tells rank 0 so. */
static bool reused_index(const char *provider)
{
	char name[SHARED_SIZE];

	world_start(provider, (struct setup){.ranks = 3});
	MUST(fi_getname(&world.main.ep->fid, name, &(size_t){sizeof(name)}));

	const void *third = share(name, sizeof(name), 2);

	if (!world.rank) {
		MUST(fi_av_remove(world.av, &world.main.peers[2], 1, 0));
		MUST(fi_av_remove(world.av, &world.main.peers[1], 1, 0));
		MUST(fi_av_insert(world.av, third, 1, NULL, 0, NULL));
	}
	return message_to(2, world.main.peers[1], out);
}

static bool host_memory_under_hmem(const char *provider)
{
	world_start(provider,
		    (struct setup){.caps = FI_HMEM, .mr_mode = FI_MR_HMEM | FI_MR_VIRT_ADDR});
	return message_to(1, world.other, out);
}

/* One message from a file under /dev, and one from the host's memory. */
static bool device_mapping(const char *provider)
{
	int file = open("/dev/pts/gpu", O_RDWR | O_CREAT, 0600);

	MUST(ftruncate(file, LEN));
	world_start(provider, (struct setup){0});
	return message_to(1, world.other,
			  mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) ||
	       message_to(1, world.other, out);
}

/* The source is a device's while it is registered, and the host's afterwards. */
static bool dmabuf(const char *provider)
{
	int file = memfd_create("dmabuf", 0);

	MUST(ftruncate(file, 2L * LEN));

	char *base = mmap(NULL, 2UL * LEN, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	struct {
		int file;
		uint64_t offset;
		size_t len;
		void *base;
	} range = {file, LEN, LEN, base};
	ROOMY(struct fi_mr_attr)
	attr = {.value = {.mr_iov = (void *)&range,
			  .iov_count = 1,
			  .access = FI_SEND,
			  .requested_key = 5}};
	struct fid_mr *mr;

	world_start(provider, (struct setup){0});

	bool failed = message_to(1, world.other, base + LEN);

	MUST(fi_mr_regattr(world.domain, &attr.value, UINT64_C(1) << 40, &mr));
	printf("%p\n", (void *)(base + LEN));
	failed |= message_to(1, world.other, base + LEN);
	MUST(fi_close(&mr->fid));
	return message_to(1, world.other, base + LEN) || failed;
}

static void open_rail(const char *provider, const char *name)
{
	static uint8_t secret[] = "hunter2";
	struct fi_info *hints = fi_allocinfo(), *offers, *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_ep *ep;

	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup(provider);
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT;
	hints->tx_attr->tclass = FI_TC_LOW_LATENCY;
	MUST(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &offers));
	for (info = offers; strcmp(info->domain_attr->name, name) != 0;)
		info = info->next;
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	info->ep_attr->auth_key = secret;
	info->ep_attr->auth_key_size = sizeof(secret);
	MUST(fi_endpoint(domain, info, &ep, NULL));
	info->ep_attr->auth_key = NULL;
	MUST(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){99},
		       sizeof(size_t)));
	fi_set_val(&ep->fid, CXI_SET_MSG_ORDER, &(uint64_t){FI_ORDER_SAS});
	MUST(fi_close(&ep->fid));
	MUST(fi_close(&domain->fid));
	MUST(fi_close(&fabric->fid));
	fi_freeinfo(hints);
	fi_freeinfo(offers);
}

/* An endpoint with settings on each of the domains in RAILS. */
static bool rails(const char *provider)
{
	for (char *name = strtok(getenv("RAILS"), " "); name; name = strtok(NULL, " "))
		open_rail(provider, name);
	exit(EXIT_SUCCESS);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"reused_index", reused_index},
					 {"device_mapping", device_mapping},
					 {"host_memory_under_hmem", host_memory_under_hmem},
					 {"dmabuf", dmabuf},
					 {"rails", rails},
					 {0}},
		     count, arguments);
}
