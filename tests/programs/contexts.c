/* The less common objects. In each scenario rank 0 sends to rank 1. */
#include "world.h"

enum { SIZE = 300, LANES = 2 };

static unsigned char buffers[LANES][SIZE];

static bool pass(struct fid_ep *from, fi_addr_t peer, struct fid_ep *to, unsigned index)
{
	fill(buffers[index], SIZE, world.rank ? 99 : index);
	if (world.rank)
		POST(fi_recv(to, buffers[index], SIZE, NULL, FI_ADDR_UNSPEC, &contexts[index]));
	else
		POST(fi_send(from, buffers[index], SIZE, NULL, peer, &contexts[index]));
	queue_await(world.rank ? world.main.rx : world.main.tx, (int)index + 1);
	return count_wrong(buffers[index], SIZE, index);
}

static bool scalable(const char *provider)
{
	struct fid_ep *endpoint, *tx[LANES], *rx[LANES];
	struct lane *lane = &world.main;
	bool failed = false;

	world_start(
		provider,
		(struct setup){.caps = FI_NAMED_RX_CTX, .contexts = LANES, .no_endpoint = true});
	lane->tx = queue_open(world.domain);
	lane->rx = queue_open(world.domain);
	MUST(fi_scalable_ep(world.domain, world.info, &endpoint, NULL));
	MUST(fi_scalable_ep_bind(endpoint, &world.av->fid, 0));
	for (int i = 0; i < LANES; i++) {
		MUST(fi_tx_context(endpoint, i, NULL, &tx[i], NULL));
		MUST(fi_ep_bind(tx[i], &lane->tx->cq->fid, FI_TRANSMIT));
		MUST(fi_enable(tx[i]));
		MUST(fi_rx_context(endpoint, i, NULL, &rx[i], NULL));
		MUST(fi_ep_bind(rx[i], &lane->rx->cq->fid, FI_RECV));
		MUST(fi_enable(rx[i]));
	}
	MUST(fi_enable(endpoint));
	lane_connect(lane, &endpoint->fid);
	for (unsigned i = 0; i < LANES; i++)
		failed |= pass(tx[i], fi_rx_addr(lane->peers[1], (int)i, 2), rx[i], i);
	return failed;
}

static struct fid_ep *shared_receives;

static void bind_shared_contexts(struct fid_ep *ep)
{
	struct fid_stx *transmits;

	MUST(fi_stx_context(world.domain, world.info->tx_attr, &transmits, NULL));
	MUST(fi_srx_context(world.domain, world.info->rx_attr, &shared_receives, NULL));
	MUST(fi_ep_bind(ep, &transmits->fid, 0));
	MUST(fi_ep_bind(ep, &shared_receives->fid, 0));
}

static bool shared(const char *provider)
{
	world_start(provider,
		    (struct setup){.contexts = FI_SHARED_CONTEXT, .prepare = bind_shared_contexts});
	return pass(world.main.ep, world.other, shared_receives, 0) ||
	       pass(world.main.ep, world.other, shared_receives, 1);
}

static bool alias(const char *provider)
{
	struct fid_ep *careful = NULL;

	world_start(provider, (struct setup){0});
	MUST(fi_ep_alias(world.main.ep, &careful, FI_TRANSMIT | FI_DELIVERY_COMPLETE));

	bool failed = pass(careful, world.other, careful, 0);

	MUST(fi_close(&careful->fid));
	return pass(world.main.ep, world.other, world.main.ep, 1) || failed;
}

static bool sets(const char *provider)
{
	struct fi_wait_attr waiting = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_cntr_attr counting = {.wait_obj = FI_WAIT_SET};
	struct fi_poll_attr polling = {0};
	struct fid_cntr *counter;
	struct fid_poll *set;
	void *ready;

	world_start(provider, (struct setup){0});
	MUST(fi_wait_open(world.fabric, &waiting, &counting.wait_set));
	MUST(fi_cntr_open(world.domain, &counting, &counter, NULL));
	MUST(fi_poll_open(world.domain, &polling, &set));
	MUST(fi_poll_add(set, &world.main.rx->cq->fid, 0));
	MUST(fi_poll(set, &ready, 1));
	fi_wait(counting.wait_set, 1);

	bool failed = pass(world.main.ep, world.other, world.main.ep, 0);

	MUST(fi_poll_del(set, &world.main.rx->cq->fid, 0));
	return pass(world.main.ep, world.other, world.main.ep, 1) || failed;
}

/* The source is filled after the post, which is right for an operation that has not started. */
static bool triggered(const char *provider)
{
	static struct fi_triggered_context2 trigger = {FI_TRIGGER_THRESHOLD,
						       {.threshold = {NULL, 1}}};
	struct fi_cntr_attr attr = {0};
	struct iovec iov = {buffers[0], SIZE};

	world_start(provider, (struct setup){.caps = FI_TRIGGER});
	if (world.rank)
		return pass(world.main.ep, world.other, world.main.ep, 0);

	struct fi_msg message = {&iov, NULL, 1, world.other, &trigger, 0};

	MUST(fi_cntr_open(world.domain, &attr, &trigger.trigger.threshold.cntr, NULL));
	POST(fi_sendmsg(world.main.ep, &message, FI_TRIGGER | FI_COMPLETION));
	fill(buffers[0], SIZE, 0);
	MUST(fi_cntr_add(trigger.trigger.threshold.cntr, 1));
	queue_await(world.main.tx, 1);
	return false;
}

/* The source is sent when the counter says so, by the domain itself. */
static bool deferred(const char *provider)
{
	struct fi_cntr_attr attr = {0};
	struct iovec iov = {buffers[0], SIZE};
	struct fi_op_msg send = {.msg = {.msg_iov = &iov, .iov_count = 1}, .flags = FI_COMPLETION};
	struct fi_deferred_work work = {.threshold = 1, .op_type = FI_OP_SEND, .op.msg = &send};

	world_start(provider, (struct setup){.caps = FI_TRIGGER});
	if (world.rank)
		return pass(world.main.ep, world.other, world.main.ep, 0);
	fill(buffers[0], SIZE, 0);
	send.ep = world.main.ep;
	send.msg.addr = world.other;
	send.msg.context = &work.context;
	MUST(fi_cntr_open(world.domain, &attr, &work.triggering_cntr, NULL));
	MUST(fi_cntr_open(world.domain, &attr, &work.completion_cntr, NULL));
	MUST(fi_control(&world.domain->fid, FI_QUEUE_WORK, &work));
	MUST(fi_cntr_add(work.triggering_cntr, 1));
	/* The work must outlive the transfer. */
	world_end(false);
}

static struct fid_eq *events;

static void bind_events(struct fid_ep *ep)
{
	struct fi_eq_attr attr = {.size = 16};

	MUST(fi_eq_open(world.fabric, &attr, &events, NULL));
	MUST(fi_ep_bind(ep, &events->fid, 0));
}

static fi_addr_t join_everybody(void)
{
	struct fi_av_set_attr everybody = {.count = 2, .start_addr = 0, .end_addr = 1, .stride = 1};
	struct fi_eq_entry event;
	struct fid_av_set *set;
	struct fid_mc *group;
	fi_addr_t address;
	uint32_t type;

	MUST(fi_av_set(world.av, &everybody, &set, NULL));
	MUST(fi_av_set_addr(set, &address));
	MUST(fi_join_collective(world.main.ep, address, set, 0, &group, NULL));
	POLL_UNTIL(fi_eq_read(events, &type, &event, sizeof(event), 0) > 0, PATIENCE_SECONDS);
	return fi_mc_addr(group);
}

static bool collectives(const char *provider)
{
	static uint64_t own = 21, sum;

	world_start(provider, (struct setup){.caps = FI_COLLECTIVE | FI_TAGGED,
					     .prepare = bind_events,
					     .knows_itself = true});

	fi_addr_t group = join_everybody();

	POST(fi_barrier(world.main.ep, group, &contexts[0]));
	POLL_UNTIL(world.main.tx->completed + world.main.rx->completed == 1, PATIENCE_SECONDS);
	POST(fi_allreduce(world.main.ep, &own, 1, NULL, &sum, NULL, group, FI_UINT64, FI_SUM, 0,
			  &contexts[1]));
	POLL_UNTIL(world.main.tx->completed + world.main.rx->completed == 2, PATIENCE_SECONDS);
	return sum != 2 * own;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"scalable", scalable},
					 {"shared", shared},
					 {"alias", alias},
					 {"sets", sets},
					 {"triggered", triggered},
					 {"deferred", deferred},
					 {"collectives", collectives},
					 {0}},
		     count, arguments);
}
