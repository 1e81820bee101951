/* Correct programs that meet real faults of providers in libfabric 1.17. */
#include "world.h"

enum { LARGE = 1024 * 1024, BURST = 1500, WINDOW = 512 };

static unsigned char large[2][LARGE];

/* A second endpoint of rank 0, in a domain of its own, connected to rank 1's. */
static struct lane open_second_sender(void)
{
	struct fi_av_attr attr = {.type = FI_AV_TABLE};
	struct lane lane = {0};
	struct fid_domain *domain;
	struct fid_av *av;
	char name[SHARED_SIZE];
	size_t size = sizeof(name);

	MUST(fi_domain(world.fabric, world.info, &domain, NULL));
	MUST(fi_av_open(domain, &attr, &av, NULL));
	lane.tx = queue_open(domain);
	MUST(fi_endpoint(domain, world.info, &lane.ep, NULL));
	MUST(fi_ep_bind(lane.ep, &av->fid, 0));
	MUST(fi_ep_bind(lane.ep, &lane.tx->cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(lane.ep));
	MUST(fi_av_lookup(world.av, world.other, name, &size));
	MUST(fi_av_insert(av, name, 1, &lane.peers[1], 0, NULL));
	while (fi_send(lane.ep, large, 8, NULL, lane.peers[1], &contexts[2]) == -FI_EAGAIN)
		queue_poll(lane.tx);
	while (!lane.tx->completed)
		queue_poll(lane.tx);
	return lane;
}

static bool send_from_both(void)
{
	struct lane second = open_second_sender();

	fill(large[0], LARGE, 0);
	fill(large[1], LARGE, 1);
	meet_idle();
	MUST(fi_tsend(world.main.ep, large[0], LARGE, NULL, world.other, 0, &contexts[0]));
	meet_idle();
	MUST(fi_tsend(second.ep, large[1], LARGE, NULL, second.peers[1], 1, &contexts[1]));
	for (double end = seconds() + 2; second.tx->completed < 2 && seconds() < end; usleep(20))
		queue_poll(second.tx);
	meet_idle();
	POLL_UNTIL(world.main.tx->completed + world.main.tx->failed, 2);
	return false;
}

static bool check_next_large(int count)
{
	const struct queue *rx = world.main.rx;

	POLL_UNTIL(rx->completed > count, 2);
	if (rx->completed <= count)
		return true;

	unsigned tag = (unsigned)rx->log[count].tag;

	return count_wrong(large[tag], LARGE, tag);
}

/* One endpoint starts a rendezvous and is left alone, while another runs one to its end. */
static bool two_senders(const char *provider)
{
	static char greeting[8];

	world_start(provider, (struct setup){.caps = FI_TAGGED});
	warm_up();
	if (!world.rank)
		return send_from_both();
	POST(fi_recv(world.main.ep, greeting, sizeof(greeting), NULL, FI_ADDR_UNSPEC,
		     &contexts[2]));
	queue_await(world.main.rx, 1);
	for (unsigned tag = 0; tag < 2; tag++)
		POST(fi_trecv(world.main.ep, large[tag], LARGE, NULL, FI_ADDR_UNSPEC, tag, 0,
			      &contexts[tag]));
	meet_idle();
	POLL_UNTIL(false, 0.6);
	meet_idle();

	bool failed = check_next_large(1);

	meet_idle();
	return check_next_large(2) || failed;
}

static bool send_burst(uint64_t *numbers)
{
	int sent = 0;

	for (int i = 0; i < BURST; i++)
		numbers[i] = (uint64_t)i;
	while (sent < BURST &&
	       !fi_send(world.main.ep, &numbers[sent], 8, NULL, world.other, &contexts[sent]))
		sent++;
	meet_idle();
	for (; sent < BURST; sent++)
		POST(fi_send(world.main.ep, &numbers[sent], 8, NULL, world.other, &contexts[sent]));
	POLL_UNTIL(world.main.tx->completed == BURST, 3);
	return world.main.tx->completed != BURST;
}

/* More sends than the queue holds, with no poll between them. */
static bool lost_send(const char *provider)
{
	static uint64_t numbers[BURST];
	int posted = 0;

	world_start(provider, (struct setup){0});
	warm_up();
	if (!world.rank)
		return send_burst(numbers);
	meet_idle();
	for (double end = seconds() + 3; world.main.rx->completed < BURST && seconds() < end;
	     poll_main())
		for (; posted < BURST && posted - world.main.rx->completed < WINDOW; posted++)
			POST(fi_recv(world.main.ep, &numbers[posted], 8, NULL, FI_ADDR_UNSPEC,
				     &contexts[posted]));
	return world.main.rx->completed != BURST;
}

static bool empty_send(const char *provider)
{
	static char buffer[64];

	world_start(provider, (struct setup){.tx_flags = FI_DELIVERY_COMPLETE});
	warm_up();

	struct queue *queue = world.rank ? world.main.rx : world.main.tx;

	if (world.rank)
		POST(fi_recv(world.main.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC,
			     contexts));
	else
		POST(fi_send(world.main.ep, buffer, 0, NULL, world.other, contexts));
	POLL_UNTIL(queue->completed, 1.5);
	return !queue->completed;
}

static bool inject_data(const char *provider)
{
	enum { DATA = 0xabc };
	static char buffer[16];
	struct iovec iov = {buffer, sizeof(buffer)};

	world_start(provider, (struct setup){0});
	warm_up();

	struct fi_msg message = {&iov, NULL, 1, world.other, contexts, DATA};

	if (world.rank)
		POST(fi_recv(world.main.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC,
			     contexts));
	else
		POST(fi_sendmsg(world.main.ep, &message,
				FI_INJECT | FI_REMOTE_CQ_DATA | FI_COMPLETION));
	queue_await(world.rank ? world.main.rx : world.main.tx, 1);
	return world.rank && world.main.rx->log[0].data != DATA;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"two_senders", two_senders},
					 {"lost_send", lost_send},
					 {"empty_send", empty_send},
					 {"inject_data", inject_data},
					 {0}},
		     count, arguments);
}
