/* Failures that hang on one value, which a replay must not mend. */
#include "world.h"

#include <sys/wait.h>

enum { SIZE = 4096, KEY = 0x1234, FAR = 1 << 24 };

static unsigned char memory[2][SIZE];

static void start(const char *provider, int mr_mode)
{
	world_start(provider, (struct setup){.caps = FI_RMA,
					     .tx_flags = FI_DELIVERY_COMPLETE,
					     .mr_mode = mr_mode});
}

static bool write_fails(uint64_t addr, uint64_t key)
{
	meet_idle();
	if (!world.rank) {
		POST(fi_write(world.main.ep, memory[1], 1, NULL, world.other, addr, key, contexts));
		queue_await(world.main.tx, 1);
	}
	return world.main.tx->failed;
}

static struct fid_mr *with_key(struct fid_domain *domain, uint64_t access)
{
	struct fid_mr *mr;

	MUST(fi_mr_reg(domain, memory[0], SIZE, access, 0, KEY, 0, &mr, NULL));
	return mr;
}

static bool unknown_key(const char *provider)
{
	start(provider, 0);
	with_key(world.domain, FI_REMOTE_WRITE);
	return write_fails(8, KEY + 1);
}

static bool other_domain(const char *provider)
{
	struct fid_domain *domain;

	start(provider, 0);
	MUST(fi_domain(world.fabric, world.info, &domain, NULL));
	with_key(domain, FI_REMOTE_WRITE);
	return write_fails(8, KEY);
}

static bool region_closed(const char *provider)
{
	start(provider, 0);
	MUST(fi_close(&with_key(world.domain, FI_REMOTE_WRITE)->fid));
	return write_fails(8, KEY);
}

static bool right_missing(const char *provider)
{
	start(provider, 0);
	with_key(world.domain, FI_REMOTE_READ);
	return write_fails(8, KEY);
}

static struct window exposed(const char *provider, int mr_mode)
{
	start(provider, mr_mode);
	return expose(memory[0], SIZE);
}

static bool past_the_end(const char *provider)
{
	struct window window = exposed(provider, 0);

	return write_fails(window.addr + SIZE, window.key);
}

static bool outside_region(const char *provider)
{
	struct window window = exposed(provider, 0);

	return write_fails(window.addr + FAR, window.key);
}

static bool address_for_offset(const char *provider)
{
	struct window window = exposed(provider, 0);

	return write_fails(window.pointer + 8, window.key);
}

static bool offset_for_address(const char *provider)
{
	return write_fails(8, exposed(provider, FI_MR_BASIC).key);
}

static bool key_in_use(const char *provider)
{
	struct fi_mr_attr attr = {.mr_iov = &(struct iovec){memory[1], SIZE},
				  .iov_count = 1,
				  .access = FI_REMOTE_WRITE,
				  .requested_key = KEY};
	struct fid_mr *mr;

	start(provider, 0);
	with_key(world.domain, FI_REMOTE_WRITE);
	if (world.rank && fi_mr_regattr(world.domain, &attr, 0, &mr))
		_exit(1);
	wait(NULL);
	_exit(1);
}

/* Under manual progress nothing lands while the target only watches its memory. */
static bool absent_target(const char *provider)
{
	world_start(provider, (struct setup){.caps = FI_RMA});

	struct window window = expose(memory[0], SIZE);

	warm_up();
	meet_idle();
	if (world.rank) {
		sleep(1);
		_exit(!memory[0][0]);
	}
	memory[1][0] = 1;
	POST(fi_write(world.main.ep, memory[1], 1, NULL, world.other, window.addr, window.key,
		      contexts));
	queue_await(world.main.tx, 1);
	wait(NULL);
	_exit(1);
}

static struct fid_cntr *counter;
static uint64_t counted = FI_SEND;

static void bind_counter(struct fid_ep *ep)
{
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC},
			  &counter, NULL));
	MUST(fi_ep_bind(ep, &counter->fid, counted));
}

static bool too_few_sends(const char *provider)
{
	world_start(provider, (struct setup){.prepare = bind_counter});
	warm_up();
	return !world.rank && fi_cntr_wait(counter, 2, 1000);
}

/* One of two receives gets no message, and the other's completion stays in its queue. */
static bool starved_counter(const char *provider)
{
	counted = FI_RECV;
	world_start(provider, (struct setup){.prepare = bind_counter});
	warm_up();
	for (int i = 0; world.rank && i < 2; i++)
		POST(fi_recv(world.main.ep, memory[i], 8, NULL, FI_ADDR_UNSPEC, contexts + i));
	meet_idle();
	if (world.rank)
		_exit(fi_cntr_wait(counter, 3, 1000) != 0);
	POST(fi_inject(world.main.ep, memory[0], 8, world.other));
	wait(NULL);
	_exit(1);
}

static bool unread_error(const char *provider)
{
	struct fi_cq_tagged_entry entry;

	world_start(provider, (struct setup){.ranks = 1});
	for (int i = 0; i < 2; i++)
		POST(fi_recv(world.main.ep, memory[i], 8, NULL, FI_ADDR_UNSPEC, contexts + i));
	MUST(fi_cancel(&world.main.ep->fid, contexts));
	for (double end = seconds() + 1; seconds() < end; usleep(100))
		fi_cq_read(world.main.rx->cq, &entry, 1);
	_exit(1);
}

/* Nobody takes the large send, and the small one behind it must complete all the same. */
static bool blocked_behind(const char *provider)
{
	static char large[2 * SIZE];

	world_start(provider, (struct setup){.caps = FI_TAGGED, .tx_flags = FI_DELIVERY_COMPLETE});
	warm_up();

	int before = world.main.tx->completed;

	if (world.rank)
		POST(fi_trecv(world.main.ep, memory[0], 8, NULL, FI_ADDR_UNSPEC, 1, 0, contexts));
	meet_polling();
	if (world.rank)
		return false;
	POST(fi_tsend(world.main.ep, large, sizeof(large), NULL, world.other, 2, contexts));
	POST(fi_tsend(world.main.ep, memory[1], 8, NULL, world.other, 1, contexts + 1));
	POLL_UNTIL(world.main.tx->completed > before, 1);
	return world.main.tx->completed == before;
}

/* For a provider that hangs or crashes on the way; see mishap.c. */
static bool whole_life(const char *provider)
{
	world_start(provider,
		    (struct setup){.ranks = 1, .type = FI_EP_DGRAM, .knows_itself = true});
	POST(fi_recv(world.main.ep, memory[0], 8, NULL, FI_ADDR_UNSPEC, contexts));
	POST(fi_send(world.main.ep, memory[1], 8, NULL, world.other, contexts + 1));
	queue_await(world.main.tx, 1);
	queue_await(world.main.rx, 1);
	MUST(fi_close(&world.main.ep->fid));
	_exit(0);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"unknown-key", unknown_key},
					 {"other-domain", other_domain},
					 {"region-closed", region_closed},
					 {"right-missing", right_missing},
					 {"past-the-end", past_the_end},
					 {"outside-region", outside_region},
					 {"address-for-offset", address_for_offset},
					 {"offset-for-address", offset_for_address},
					 {"key-in-use", key_in_use},
					 {"no-progress", absent_target},
					 {"too-few-operations", too_few_sends},
					 {"starved_counter", starved_counter},
					 {"error-unread", unread_error},
					 {"no-completion", blocked_behind},
					 {"whole_life", whole_life},
					 {0}},
		     count, arguments);
}
