/* One-sided traffic that no message announces. Rank 0 acts, and rank 1 is the target. */
#include "world.h"

#include <sys/mman.h>

enum { LARGE = 256 * 1024, SMALL = 2048, ROUNDS = 8, QUEUED = 2048 };

static struct {
	_Alignas(16) unsigned char before[48], data[LARGE];
	volatile uint64_t flag;
} memory;
static unsigned char out[LARGE], in[LARGE];
static struct window target;

static void start(const char *provider, struct setup setup)
{
	setup.caps |= FI_RMA | FI_MSG;
	world_start(provider, setup);
	target = expose(&memory, sizeof(memory));
	target.addr += sizeof(memory.before);
	warm_up();
}

static void await_next(void)
{
	queue_await(world.main.tx, world.main.tx->completed + 1);
}

static void put(size_t len, unsigned seed)
{
	fill(out, len, seed);
	POST(fi_write(world.main.ep, out, len, NULL, world.other, target.addr, target.key,
		      contexts));
	await_next();
}

static void get(size_t len)
{
	POST(fi_read(world.main.ep, in, len, NULL, world.other, target.addr, target.key, contexts));
	await_next();
}

static bool one_put(const char *provider)
{
	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	if (!world.rank)
		put(LARGE, 1);
	meet_polling();
	return world.rank && count_wrong(memory.data, LARGE, 1);
}

/* Each write replaces the last, and the target changes what is read. Nobody checks. */
static bool rounds(const char *provider)
{
	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});

	int before = world.main.tx->completed;

	for (unsigned round = 0; round < ROUNDS; round++) {
		if (!world.rank)
			put(SMALL, round);
		meet_polling();
		if (world.rank)
			fill(memory.data, SMALL, 100 + round);
		meet_polling();
		if (!world.rank)
			get(SMALL);
		meet_polling();
	}
	POLL_UNTIL(false, 0.05);
	return world.main.tx->completed - before != (world.rank ? 0 : 2 * ROUNDS);
}

static struct fid_cntr *counter;

static void count_reads_of_peers(struct fid_ep *ep)
{
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	MUST(fi_ep_bind(ep, &counter->fid, FI_REMOTE_READ));
}

static bool counting_target(const char *provider)
{
	start(provider, (struct setup){.caps = FI_RMA_EVENT,
				       .tx_flags = FI_DELIVERY_COMPLETE,
				       .prepare = count_reads_of_peers});
	if (!world.rank)
		put(SMALL, 1);
	meet_polling();
	return fi_cntr_read(counter);
}

static bool sleeping_target(const char *provider)
{
	start(provider, (struct setup){0});
	for (unsigned round = 0; !world.rank && round < ROUNDS; round++)
		put(64, round);
	meet_idle();
	return false;
}

static bool sparse_segment(const char *provider)
{
	const size_t size = (size_t)64 << 30;
	unsigned char *segment = mmap(NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	MUST(segment == MAP_FAILED ? -1 : 0);
	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
	target = expose(segment, size);
	if (!world.rank)
		put(LARGE, 1);
	meet_polling();
	return false;
}

/* shm queues a write with CQ data, and copies one without at once. */
static void put_queued_and_direct(size_t len, uint64_t word_addr)
{
	static uint64_t word = 1;

	fill(out, len, 1);
	POST(fi_writedata(world.main.ep, out, len, NULL, 0, world.other, target.addr, target.key,
			  &contexts[0]));
	POST(fi_write(world.main.ep, &word, sizeof(word), NULL, world.other, word_addr, target.key,
		      &contexts[1]));
}

static bool flag_behind_data(const char *provider)
{
	start(provider, (struct setup){.mr_mode = FI_MR_VIRT_ADDR});

	int before = world.main.tx->completed;

	meet_idle();
	if (!world.rank) {
		put_queued_and_direct(QUEUED, target.addr + LARGE);
		queue_await(world.main.tx, before + 2);
		return false;
	}
	for (double end = seconds() + PATIENCE_SECONDS; !memory.flag && seconds() < end;)
		usleep(200000);
	return count_wrong(memory.data, QUEUED, 1);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"one_put", one_put},
					 {"rounds", rounds},
					 {"counting_target", counting_target},
					 {"sleeping_target", sleeping_target},
					 {"sparse_segment", sparse_segment},
					 {"flag_behind_data", flag_behind_data},
					 {0}},
		     count, arguments);
}
