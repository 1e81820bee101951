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

static bool put_into_segment(const char *provider, size_t size, int sharing)
{
	unsigned char *segment = mmap(NULL, size, PROT_READ | PROT_WRITE,
				      sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	MUST(segment == MAP_FAILED ? -1 : 0);
	world_start(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
	target = expose(segment, size);
	if (!world.rank)
		put(LARGE, 1);
	meet_polling();
	return false;
}

static bool sparse_segment(const char *provider)
{
	return put_into_segment(provider, (size_t)64 << 30, MAP_PRIVATE);
}

static bool shared_segment(const char *provider)
{
	return put_into_segment(provider, LARGE, MAP_SHARED);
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

/* Two operations on the same bytes, back to back. With atomics, rxm grants no order. */
static bool write_then(const char *provider, bool reads, bool ordered)
{
	start(provider, (struct setup){.caps = ordered ? 0 : FI_ATOMIC});

	int before = world.main.tx->completed;

	fill(out, SMALL, 1);
	fill(in, SMALL, 2);
	if (!world.rank) {
		struct fid_ep *ep = world.main.ep;

		POST(fi_write(ep, out, SMALL, NULL, world.other, target.addr, target.key,
			      contexts));
		POST(reads ? fi_read(ep, in, SMALL, NULL, world.other, target.addr, target.key,
				     contexts + 1)
			   : fi_write(ep, in, SMALL, NULL, world.other, target.addr, target.key,
				      contexts + 1));
		queue_await(world.main.tx, before + 2);
	}
	meet_polling();
	POLL_UNTIL(false, 0.2);
	return reads ? !world.rank && count_wrong(in, SMALL, 1)
		     : world.rank && count_wrong(memory.data, SMALL, 2);
}

static bool two_writes(const char *provider)
{
	return write_then(provider, false, false);
}

static bool ordered_writes(const char *provider)
{
	return write_then(provider, false, true);
}

static bool read_behind_write(const char *provider)
{
	return write_then(provider, true, false);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"one_put", one_put},
					 {"rounds", rounds},
					 {"counting_target", counting_target},
					 {"sleeping_target", sleeping_target},
					 {"sparse_segment", sparse_segment},
					 {"shared_segment", shared_segment},
					 {"flag_behind_data", flag_behind_data},
					 {"two_writes", two_writes},
					 {"ordered_writes", ordered_writes},
					 {"read_behind_write", read_behind_write},
					 {0}},
		     count, arguments);
}
