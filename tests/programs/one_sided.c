/* Healthy one-sided traffic. Rank 0 acts, and rank 1 is the target. */
#include "world.h"

#include <sys/mman.h>

enum { SLOT = 4096, SMALL = 32, SLOTS = 8, PAGE = 4096 };

static _Alignas(PAGE) unsigned char memory[SLOTS][SLOT], out[SLOT], in[SLOT];
static struct window target;

static void start(const char *provider, struct setup setup)
{
	setup.caps |= FI_RMA;
	world_start(provider, setup);
	target = expose(memory, sizeof(memory));
}

static void await_next(void)
{
	static int awaited;

	queue_await(world.main.tx, ++awaited);
}

static ssize_t write_in_form(unsigned form)
{
	struct iovec halves[] = {{out, 100}, {out + 100, SLOT - 100}};
	uint64_t addr = target.addr + (uint64_t)form * SLOT;
	struct fi_rma_iov remote = {addr, SLOT, target.key};
	struct fi_msg_rma message = {halves, NULL, 2, world.other, &remote, 1, contexts, 0};
	struct fid_ep *ep = world.main.ep;

	switch (form) {
	case 0:
		return fi_write(ep, out, SLOT, NULL, world.other, addr, target.key, contexts);
	case 1:
		return fi_writev(ep, halves, NULL, 2, world.other, addr, target.key, contexts);
	case 2:
		return fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
	case 3:
		return fi_writedata(ep, out, SLOT, NULL, 3, world.other, addr, target.key,
				    contexts);
	case 4:
		return fi_inject_write(ep, out, SMALL, world.other, addr, target.key);
	default:
		return fi_inject_writedata(ep, out, SMALL, 5, world.other, addr, target.key);
	}
}

static ssize_t read_in_form(unsigned form)
{
	struct iovec halves[] = {{in, 1000}, {in + 1000, SLOT - 1000}};
	uint64_t addr = target.addr + (uint64_t)form * SLOT;
	struct fi_rma_iov remote = {addr, SLOT, target.key};
	struct fi_msg_rma message = {halves, NULL, 2, world.other, &remote, 1, contexts, 0};

	if (form == 0)
		return fi_read(world.main.ep, in, SLOT, NULL, world.other, addr, target.key,
			       contexts);
	if (form == 1)
		return fi_readv(world.main.ep, halves, NULL, 2, world.other, addr, target.key,
				contexts);
	return fi_readmsg(world.main.ep, &message, FI_COMPLETION);
}

/* Six writes and three reads. */
static bool rma_with(const char *provider, int mr_mode)
{
	bool failed = false;

	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE, .mr_mode = mr_mode});
	if (world.rank) {
		queue_await(world.main.rx, 2);
		return false;
	}
	for (unsigned form = 0; form < 6; form++) {
		fill(out, SLOT, form);
		POST(write_in_form(form));
		if (form < 4)
			await_next();
	}
	for (unsigned form = 0; form < 3; form++) {
		POST(read_in_form(form));
		await_next();
		failed |= count_wrong(in, SLOT, form) != 0;
	}
	return failed;
}

static bool rma(const char *provider)
{
	return rma_with(provider, 0);
}

static bool rma_basic(const char *provider)
{
	return rma_with(provider, (int)OFI_MR_BASIC);
}

static bool rma_scalable(const char *provider)
{
	return rma_with(provider, (int)OFI_MR_SCALABLE);
}

/* One write to two ranges, over a part of an earlier one, and a read across them. */
static bool scattered(const char *provider)
{
	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});

	struct iovec iov = {out, SLOT};
	struct fi_rma_iov ranges[] = {{target.addr, 1000, target.key},
				      {target.addr + 2UL * SLOT, SLOT - 1000, target.key}};
	struct fi_msg_rma message = {&iov, NULL, 1, world.other, ranges, 2, contexts, 0};

	if (world.rank)
		return false;
	POST(write_in_form(0));
	await_next();
	fill(out, SLOT, 1);
	POST(fi_writemsg(world.main.ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
	await_next();
	POST(read_in_form(0));
	await_next();
	return count_wrong(in, 1000, 1);
}

static bool atomics(const char *provider)
{
	static uint64_t one = 1, expected = 7, result;
	struct fi_ioc operand = {&one, 1}, compare = {&expected, 1}, fetched = {&result, 1};

	start(provider, (struct setup){.caps = FI_ATOMIC, .tx_flags = FI_DELIVERY_COMPLETE});

	struct fi_rma_ioc remote = {target.addr, 1, target.key};
	struct fi_msg_atomic message = {&operand, NULL,	     1,	     world.other, &remote,
					1,	  FI_UINT64, FI_SUM, contexts,	  0};
	struct fid_ep *ep = world.main.ep;

#define THERE world.other, target.addr, target.key, FI_UINT64
#define ONE_BY_ONE(call) \
	POST(call); \
	await_next()
	if (world.rank)
		return false;
	POST(fi_inject_atomic(ep, &one, 1, THERE, FI_SUM));
	ONE_BY_ONE(fi_atomic(ep, &one, 1, NULL, THERE, FI_SUM, contexts));
	ONE_BY_ONE(fi_atomicv(ep, &operand, NULL, 1, THERE, FI_SUM, contexts));
	ONE_BY_ONE(fi_atomicmsg(ep, &message, FI_COMPLETION));
	ONE_BY_ONE(fi_fetch_atomic(ep, &one, 1, NULL, &result, NULL, THERE, FI_SUM, contexts));
	ONE_BY_ONE(fi_fetch_atomicv(ep, &operand, NULL, 1, &fetched, NULL, 1, THERE, FI_SUM,
				    contexts));
	ONE_BY_ONE(fi_fetch_atomicmsg(ep, &message, &fetched, NULL, 1, FI_COMPLETION));
	ONE_BY_ONE(fi_compare_atomic(ep, &one, 1, NULL, &expected, NULL, &result, NULL, THERE,
				     FI_CSWAP, contexts));

	bool failed = result != expected;

	message.op = FI_CSWAP;
	ONE_BY_ONE(fi_compare_atomicv(ep, &operand, NULL, 1, &compare, NULL, 1, &fetched, NULL, 1,
				      THERE, FI_CSWAP, contexts));
	ONE_BY_ONE(fi_compare_atomicmsg(ep, &message, &compare, NULL, 1, &fetched, NULL, 1,
					FI_COMPLETION));
	return failed || result != 1;
}

static struct fid_cntr *counter;

static void count_transfers(struct fid_ep *ep)
{
	struct fi_cntr_attr attr = {.wait_obj = FI_WAIT_UNSPEC};

	MUST(fi_cntr_open(world.domain, &attr, &counter, NULL));
	MUST(fi_ep_bind(ep, &counter->fid, FI_WRITE | FI_READ));
}

/* sockets in 1.17 can return from the wait early. */
static void await_count(uint64_t count)
{
	while (fi_cntr_read(counter) < count)
		MUST(fi_cntr_wait(counter, count, PATIENCE_SECONDS * 1000));
}

/* As OpenSHMEM does: no completions, no contexts, and a counter. */
static bool counted(const char *provider)
{
	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE,
				       .bind_flags = FI_SELECTIVE_COMPLETION,
				       .prepare = count_transfers});
	for (unsigned i = 0; !world.rank && i < SLOTS; i++) {
		fill(memory[i], SLOT, i);
		POST(fi_write(world.main.ep, memory[i], SLOT, NULL, world.other,
			      target.addr + (uint64_t)i * SLOT, target.key, NULL));
	}
	if (world.rank)
		return false;
	await_count(SLOTS);
	POST(read_in_form(0));
	await_count(SLOTS + 1);
	return count_wrong(in, SLOT, 0);
}

static void tell_target(const uint64_t *words, size_t size, uint64_t flags)
{
	struct iovec iov = {(void *)words, size};
	struct fi_msg message = {&iov, NULL, 1, world.other, &contexts[1], 0};

	if (world.rank) {
		POST(fi_recv(world.main.ep, in, size, NULL, FI_ADDR_UNSPEC, &contexts[1]));
		queue_await(world.main.rx, world.main.rx->completed + 1);
	} else {
		POST(fi_sendmsg(world.main.ep, &message, flags | FI_COMPLETION));
		await_next();
	}
	meet_polling();
}

static bool fenced(const char *provider)
{
	start(provider, (struct setup){.caps = FI_FENCE});
	fill(out, SLOT, 0);
	if (!world.rank)
		POST(write_in_form(0));
	tell_target(&target.pointer, sizeof(target.pointer), FI_FENCE | FI_DELIVERY_COMPLETE);
	return world.rank && count_wrong(memory[0], SLOT, 0);
}

/* A region of the whole address space, and a header full of words that look like pointers. */
static bool wild_pointers(const char *provider)
{
	char *pages =
		mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t own = (uintptr_t)pages;

	world_start(provider, (struct setup){.caps = FI_RMA,
					     .tx_flags = FI_DELIVERY_COMPLETE,
					     .mr_mode = (int)OFI_MR_SCALABLE});
	MUST(mprotect(pages + PAGE, PAGE, PROT_NONE));
	target = expose(NULL, SIZE_MAX);
	target.addr = *(const uintptr_t *)share(&own, sizeof(own), !world.rank);

	uint64_t words[] = {target.addr + PAGE, 0x10000,	0x7fffffffe000,
			    UINT64_MAX,		0x500000000000, target.addr + PAGE - 4,
			    target.addr};

	fill(out, SLOT, 0);
	if (!world.rank) {
		POST(write_in_form(0));
		await_next();
	}
	tell_target(words, sizeof(words), 0);
	return world.rank && count_wrong(pages, SLOT, 0);
}

/* The target stops polling before a connection exists, so the write is refused for ever. */
static bool refused(const char *provider)
{
	ssize_t result = 0;

	start(provider, (struct setup){0});
	if (!world.rank)
		POLL_UNTIL((result = write_in_form(0)) != -FI_EAGAIN, 1.5);
	meet_idle();
	return result;
}

static bool wrong_key(const char *provider)
{
	start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	target.key += 1000;
	if (!world.rank) {
		POST(write_in_form(0));
		await_next();
	}
	return world.main.tx->failed;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"rma", rma},
					 {"rma_basic", rma_basic},
					 {"rma_scalable", rma_scalable},
					 {"scattered", scattered},
					 {"atomics", atomics},
					 {"counted", counted},
					 {"fenced", fenced},
					 {"wild_pointers", wild_pointers},
					 {"refused", refused},
					 {"wrong_key", wrong_key},
					 {0}},
		     count, arguments);
}
