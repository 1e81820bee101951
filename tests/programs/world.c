#include "world.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

enum { LIFETIME_SECONDS = 60, NAP_MICROSECONDS = 20, EXIT_SETUP = 2 };

struct meeting_place {
	atomic_int arrivals;
	_Alignas(uint64_t) char values[MAX_RANKS][SHARED_SIZE];
};

struct world world;
struct fi_context2 contexts[LOG_SIZE];

static struct meeting_place *place;
static int meetings;

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

long require(long result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "rank %d: %s: %s\n", world.rank, what, fi_strerror((int)-result));
		_exit(EXIT_SETUP);
	}
	return result;
}

struct queue *queue_open(struct fid_domain *domain)
{
	static struct queue queues[8];
	static size_t used;
	struct queue *queue = &queues[used++];
	struct fi_cq_attr attr = {.format = world.setup.format ? world.setup.format
							       : FI_CQ_FORMAT_TAGGED,
				  .size = LOG_SIZE,
				  .wait_obj = world.setup.wait};

	MUST(fi_cq_open(domain, &attr, &queue->cq, NULL));
	queue->entry_size = ofi_entry_size(attr.format);
	return queue;
}

bool queue_poll(struct queue *queue)
{
	struct fi_cq_tagged_entry *entry = &queue->log[queue->completed % LOG_SIZE];
	ssize_t result = world.setup.wait ? fi_cq_sread(queue->cq, entry, 1, NULL, 1)
					  : fi_cq_read(queue->cq, entry, 1);

	queue->completed += result == 1;
	if (result == -FI_EAVAIL) {
		queue->error = (struct fi_cq_err_entry){0};
		queue->failed += fi_cq_readerr(queue->cq, &queue->error, 0) == 1;
	}
	return result == 1;
}

void poll_main(void)
{
	bool sent = world.main.tx && queue_poll(world.main.tx);
	bool received = world.main.rx && queue_poll(world.main.rx);

	if (!sent && !received)
		usleep(NAP_MICROSECONDS);
}

void queue_await(struct queue *queue, int ended)
{
	POLL_UNTIL(queue->completed + queue->failed >= ended ||
			   (queue_poll(queue) && queue->completed + queue->failed >= ended),
		   PATIENCE_SECONDS);
	require(queue->completed + queue->failed >= ended ? 0 : -FI_ETIMEDOUT, "a completion");
}

static void meet(bool polling)
{
	int target = ++meetings * world.ranks;

	for (place->arrivals++; place->arrivals < target;) {
		if (polling)
			poll_main();
		else
			usleep(NAP_MICROSECONDS);
	}
}

void meet_polling(void)
{
	meet(true);
}

void meet_idle(void)
{
	meet(false);
}

const void *share(const void *value, size_t size, int rank)
{
	meet_idle();
	memcpy(place->values[world.rank], value, size);
	meet_idle();
	return place->values[rank];
}

void lane_connect(struct lane *lane, struct fid *named)
{
	char name[SHARED_SIZE] = {0};
	size_t size = sizeof(name);

	MUST(fi_getname(named, name, &size));
	share(name, sizeof(name), 0);
	for (int rank = 0; rank < world.ranks; rank++)
		if (rank != world.rank || world.setup.knows_itself)
			MUST(fi_av_insert(world.av, place->values[rank], 1, &lane->peers[rank], 0,
					  NULL) -
			     1);
	meet_idle();
}

void lane_open(struct lane *lane)
{
	bool is_main = lane == &world.main;

	lane->tx = queue_open(world.domain);
	lane->rx = is_main ? queue_open(world.domain) : lane->tx;
	MUST(fi_endpoint(world.domain, world.info, &lane->ep, NULL));
	MUST(fi_ep_bind(lane->ep, &world.av->fid, 0));
	MUST(fi_ep_bind(lane->ep, &lane->tx->cq->fid, FI_TRANSMIT | world.setup.bind_flags));
	MUST(fi_ep_bind(lane->ep, &lane->rx->cq->fid, FI_RECV));
	if (is_main && world.setup.prepare)
		world.setup.prepare(lane->ep);
	MUST(fi_enable(lane->ep));
	lane_connect(lane, &lane->ep->fid);
}

static void fork_ranks(void)
{
	char number[16];
	place = mmap(NULL, sizeof(*place), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	for (int rank = 1; rank < world.ranks && !world.rank; rank++) {
		if (!MUST(fork())) {
			world.rank = rank;
			prctl(PR_SET_PDEATHSIG, SIGKILL);
		}
	}
	alarm(LIFETIME_SECONDS);
	snprintf(number, sizeof(number), "%d", world.rank);
	setenv("PMI_RANK", number, true);
}

static void get_info(const char *provider, const struct setup *setup)
{
	struct fi_info *hints = fi_allocinfo();
	bool has_address = strcmp(provider, "shm") != 0;

	hints->caps = FI_MSG | setup->caps;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = setup->type ? setup->type : FI_EP_RDM;
	hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = setup->contexts;
	hints->tx_attr->op_flags = setup->tx_flags;
	hints->domain_attr->threading = setup->threading;
	hints->domain_attr->mr_mode = setup->mr_mode
					      ? setup->mr_mode
					      : FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup(provider);
	MUST(fi_getinfo(FI_VERSION(1, 17), has_address ? "127.0.0.1" : NULL, NULL,
			has_address ? FI_SOURCE : 0, hints, &world.info));
	fi_freeinfo(hints);
}

void world_start(const char *provider, struct setup setup)
{
	struct fi_av_attr av = {
		.type = FI_AV_TABLE,
		.rx_ctx_bits = setup.contexts > 1 && setup.contexts != FI_SHARED_CONTEXT ? 2 : 0};

	setvbuf(stdout, NULL, _IOLBF, 0);
	world.setup = setup;
	world.ranks = setup.ranks ? setup.ranks : 2;
	fork_ranks();
	get_info(provider, &setup);
	/* Providers offer more than is asked for, and then give what the domain is opened with. */
	if (setup.threading)
		world.info->domain_attr->threading = setup.threading;
	MUST(fi_fabric(world.info->fabric_attr, &world.fabric, NULL));
	MUST(fi_domain(world.fabric, world.info, &world.domain, NULL));
	MUST(fi_av_open(world.domain, &av, &world.av, NULL));
	if (!setup.no_endpoint)
		lane_open(&world.main);
	world.other = world.main.peers[(world.rank + 1) % world.ranks];
}

void world_end(bool failed)
{
	int worst = failed;

	meet_polling();
	meet_idle();
	/* shm's file goes only with its endpoint. */
	if (!strcmp(world.info->fabric_attr->prov_name, "shm"))
		fi_close(&world.main.ep->fid);
	for (int status; !world.rank && wait(&status) > 0;)
		worst |= WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SETUP;
	_exit(worst);
}

struct window expose(void *memory, size_t size)
{
	static uint64_t key;
	struct fid_mr *mr;

	MUST(fi_mr_reg(world.domain, memory, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, ++key, 0,
		       &mr, NULL));

	bool by_pointer = ofi_virtual_addresses((uint64_t)world.info->domain_attr->mr_mode);
	struct window own = {by_pointer ? (uintptr_t)memory : 0, fi_mr_key(mr), (uintptr_t)memory};

	return *(const struct window *)share(&own, sizeof(own), (world.rank + 1) % world.ranks);
}

void warm_up(void)
{
	static char greeting[8];
	struct lane *lane = &world.main;

	if (world.rank)
		POST(fi_recv(lane->ep, greeting, sizeof(greeting), NULL, FI_ADDR_UNSPEC, contexts));
	else
		POST(fi_send(lane->ep, greeting, sizeof(greeting), NULL, world.other, contexts));
	queue_await(world.rank ? lane->rx : lane->tx, 1);
	meet_polling();
	lane->tx->completed = lane->rx->completed = 0;
	meet_idle();
}

static unsigned char byte_at(size_t offset, unsigned seed)
{
	return (unsigned char)((offset * 7 + offset / 251 + (size_t)seed * 37 +
				(offset & 1) * (seed / 255)) %
				       255 +
			       1);
}

void fill(void *buffer, size_t size, unsigned seed)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)buffer)[i] = byte_at(i, seed);
}

size_t count_wrong(const void *buffer, size_t size, unsigned seed)
{
	size_t wrong = 0;

	for (size_t i = 0; i < size; i++)
		wrong += ((const unsigned char *)buffer)[i] != byte_at(i, seed);
	return wrong;
}

void run_scenario(const struct scenario *scenarios, int count, char **arguments)
{
	for (const struct scenario *scenario = scenarios; count == 3 && scenario->name; scenario++)
		if (!strcmp(arguments[1], scenario->name))
			world_end(scenario->run(arguments[2]));
	fprintf(stderr, "usage: %s SCENARIO PROVIDER\n", arguments[0]);
	_exit(EXIT_SETUP);
}
