/* Healthy traffic in every form of fi_msg and fi_tagged. */
#include "world.h"

#include <pthread.h>

enum {
	FORMS = 6,
	SMALL = 48,
	LARGE = 200 * 1000,
	THREADS = 4,
	PER_THREAD = 100,
	MULTI_MESSAGES = 200
};

static unsigned char out[LARGE], in[LARGE];

static ssize_t send_plain(int form, size_t size)
{
	struct iovec halves[] = {{out, size / 3}, {out + size / 3, size - size / 3}};
	struct fi_msg message = {halves, NULL, 2, world.other, contexts, 0};
	struct fid_ep *ep = world.main.ep;

	switch (form) {
	case 0:
		return fi_send(ep, out, size, NULL, world.other, contexts);
	case 1:
		return fi_sendv(ep, halves, NULL, 2, world.other, contexts);
	case 2:
		return fi_sendmsg(ep, &message, FI_COMPLETION);
	case 3:
		return fi_senddata(ep, out, size, NULL, 0x33, world.other, contexts);
	case 4:
		return fi_inject(ep, out, size, world.other);
	default:
		return fi_injectdata(ep, out, size, 0x55, world.other);
	}
}

static ssize_t send_tagged(int form, size_t size)
{
	struct iovec halves[] = {{out, size / 3}, {out + size / 3, size - size / 3}};
	uint64_t tag = 0x100 + (uint64_t)form;
	struct fi_msg_tagged message = {halves, NULL, 2, world.other, tag, 0, contexts, 0};
	struct fid_ep *ep = world.main.ep;

	switch (form) {
	case 0:
		return fi_tsend(ep, out, size, NULL, world.other, tag, contexts);
	case 1:
		return fi_tsendv(ep, halves, NULL, 2, world.other, tag, contexts);
	case 2:
		return fi_tsendmsg(ep, &message, FI_COMPLETION);
	case 3:
		return fi_tsenddata(ep, out, size, NULL, 0x33, world.other, tag, contexts);
	case 4:
		return fi_tinject(ep, out, size, world.other, tag);
	default:
		return fi_tinjectdata(ep, out, size, 0x55, world.other, tag);
	}
}

static ssize_t receive(bool tagged, int form, size_t size)
{
	struct iovec halves[] = {{in, size / 2}, {in + size / 2, size - size / 2}};
	struct fi_msg plain = {halves, NULL, 2, FI_ADDR_UNSPEC, &contexts[1], 0};
	struct fi_msg_tagged with_tag = {halves, NULL,	       2, FI_ADDR_UNSPEC, 0x100,
					 0xff,	 &contexts[1], 0};
	struct fid_ep *ep = world.main.ep;

	if (form % 3 == 0)
		return tagged ? fi_trecv(ep, in, size, NULL, FI_ADDR_UNSPEC, 0x100, 0xff,
					 &contexts[1])
			      : fi_recv(ep, in, size, NULL, FI_ADDR_UNSPEC, &contexts[1]);
	if (form % 3 == 1)
		return tagged ? fi_trecvv(ep, halves, NULL, 2, FI_ADDR_UNSPEC, 0x100, 0xff,
					  &contexts[1])
			      : fi_recvv(ep, halves, NULL, 2, FI_ADDR_UNSPEC, &contexts[1]);
	return tagged ? fi_trecvmsg(ep, &with_tag, FI_COMPLETION)
		      : fi_recvmsg(ep, &plain, FI_COMPLETION);
}

static bool pass_one(bool tagged, int form, size_t size)
{
	static unsigned seed;
	struct queue *queue = world.rank ? world.main.rx : world.main.tx;
	int completed = queue->completed;

	fill(out, size, ++seed);
	if (world.rank)
		POST(receive(tagged, form, size));
	meet_polling();
	if (!world.rank)
		POST(tagged ? send_tagged(form, size) : send_plain(form, size));
	queue_await(queue, completed + (world.rank || form < 4));
	return world.rank && count_wrong(in, size, seed);
}

/* Twenty messages: twelve small ones, and a large one in each form that is no inject. */
static bool all_forms(const char *provider, struct setup setup)
{
	bool failed = false;

	setup.caps = FI_TAGGED;
	world_start(provider, setup);
	for (int tagged = 0; tagged < 2; tagged++) {
		for (int form = 0; form < FORMS; form++)
			failed |= pass_one(tagged, form, SMALL);
		for (int form = 0; form < 4; form++)
			failed |= pass_one(tagged, form, LARGE);
	}
	return failed;
}

#define FORMS_WITH(name, ...) \
	static bool name(const char *provider) \
	{ \
		return all_forms(provider, (struct setup){__VA_ARGS__}); \
	}

FORMS_WITH(context_format, .format = FI_CQ_FORMAT_CONTEXT)
FORMS_WITH(msg_format, .format = FI_CQ_FORMAT_MSG)
FORMS_WITH(data_format, .format = FI_CQ_FORMAT_DATA)
FORMS_WITH(tagged_format, .format = FI_CQ_FORMAT_TAGGED)
FORMS_WITH(blocking, .wait = FI_WAIT_UNSPEC)
FORMS_WITH(thread_completion, .threading = FI_THREAD_COMPLETION)

static bool datagrams(const char *provider)
{
	world_start(provider, (struct setup){.type = FI_EP_DGRAM, .format = FI_CQ_FORMAT_MSG});
	return pass_one(false, 0, SMALL) || pass_one(false, 1, 1000) || pass_one(false, 4, SMALL);
}

static void post_multi_receive(size_t half)
{
	struct iovec iov = {in + half * 8192, 8192};
	struct fi_msg message = {&iov, NULL, 1, FI_ADDR_UNSPEC, &contexts[half], 0};

	POST(fi_recvmsg(world.main.ep, &message, FI_MULTI_RECV | FI_COMPLETION));
}

static void set_least_room(struct fid_ep *ep)
{
	size_t least = 512;

	MUST(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
}

static bool multi_receive(const char *provider)
{
	unsigned received = 0;
	bool failed = false;

	world_start(provider, (struct setup){.caps = FI_MULTI_RECV, .prepare = set_least_room});
	for (unsigned i = 0; !world.rank && i < MULTI_MESSAGES; i++) {
		fill(out, 100 + i, i);
		POST(fi_send(world.main.ep, out, 100 + i, NULL, world.other, contexts));
		queue_await(world.main.tx, (int)i + 1);
	}
	for (size_t half = 0; world.rank && half < 2; half++)
		post_multi_receive(half);
	for (int next = 0; world.rank && received < MULTI_MESSAGES; next++) {
		const struct fi_cq_tagged_entry *entry = &world.main.rx->log[next];

		queue_await(world.main.rx, next + 1);
		if (entry->flags & FI_RECV && entry->len)
			failed |= count_wrong(entry->buf, entry->len, received++) != 0;
		if (entry->flags & FI_MULTI_RECV)
			post_multi_receive(
				(size_t)((struct fi_context2 *)entry->op_context - contexts));
	}
	return failed;
}

static bool peek_at(uint64_t tag, uint64_t flags)
{
	struct fi_msg_tagged message = {NULL, NULL, 0, FI_ADDR_UNSPEC, tag, 0, &contexts[3], 0};
	struct queue *rx = world.main.rx;
	int completed = rx->completed, ended = completed + rx->failed;

	POST(fi_trecvmsg(world.main.ep, &message, FI_PEEK | FI_COMPLETION | flags));
	queue_await(rx, ended + 1);
	return rx->completed > completed;
}

/* Of three messages, one is claimed, one is discarded and one is received; a receive is cancelled.
 */
static bool probing(const char *provider)
{
	struct iovec iov = {in, SMALL};
	struct fi_msg_tagged claim = {&iov, NULL, 1, FI_ADDR_UNSPEC, 1, 0, &contexts[3], 0};

	world_start(provider, (struct setup){.caps = FI_TAGGED});

	struct queue *rx = world.main.rx;

	for (unsigned tag = 1; !world.rank && tag <= 3; tag++) {
		fill(out, SMALL, tag);
		POST(fi_tinject(world.main.ep, out, SMALL, world.other, tag));
	}
	if (!world.rank)
		return false;
	POLL_UNTIL(peek_at(1, FI_CLAIM), PATIENCE_SECONDS);

	int ended = rx->completed + rx->failed;

	POST(fi_trecvmsg(world.main.ep, &claim, FI_CLAIM | FI_COMPLETION));
	queue_await(rx, ended + 1);

	bool failed = count_wrong(in, SMALL, 1) || peek_at(9, 0);

	POLL_UNTIL(peek_at(2, FI_DISCARD), PATIENCE_SECONDS);
	ended = rx->completed + rx->failed;
	POST(fi_trecv(world.main.ep, in + SMALL, SMALL, NULL, FI_ADDR_UNSPEC, 9, 0, &contexts[4]));
	MUST(fi_cancel(&world.main.ep->fid, &contexts[4]));
	POST(fi_trecv(world.main.ep, in, SMALL, NULL, FI_ADDR_UNSPEC, 3, 0, &contexts[5]));
	queue_await(rx, ended + 2);
	return failed || count_wrong(in, SMALL, 3);
}

/* As benchmarks do: all receives share a buffer, and the source changes while sends are in flight.
 */
static bool shared_buffers(const char *provider)
{
	enum { COUNT = 16 };

	world_start(provider, (struct setup){0});
	for (unsigned i = 0; i < COUNT; i++) {
		fill(out, LARGE, i);
		if (world.rank)
			POST(fi_recv(world.main.ep, in, LARGE, NULL, FI_ADDR_UNSPEC, &contexts[i]));
		else
			POST(fi_send(world.main.ep, out, LARGE, NULL, world.other, &contexts[i]));
	}
	queue_await(world.rank ? world.main.rx : world.main.tx, COUNT);
	return false;
}

static _Atomic bool ended[THREADS];

/* Any thread may reap any other's completion. */
static void *run_thread(void *argument)
{
	size_t index = (size_t)((struct fi_context2 *)argument - contexts);
	struct fid_cq *cq = (world.rank ? world.main.rx : world.main.tx)->cq;
	unsigned char *buffer = (world.rank ? in : out) + index * 2000;
	struct fi_cq_tagged_entry entry;

	for (unsigned i = 0; i < PER_THREAD; i++) {
		fill(buffer, 2000, world.rank ? 0 : i * THREADS + (unsigned)index);
		ended[index] = false;
		for (bool posted = false; !ended[index]; usleep(10)) {
			posted = posted ||
				 !(world.rank ? fi_trecv(world.main.ep, buffer, 2000, NULL,
							 FI_ADDR_UNSPEC, index, 0, argument)
					      : fi_tsend(world.main.ep, buffer, 2000, NULL,
							 world.other, index, argument));
			if (fi_cq_read(cq, &entry, 1) == 1)
				ended[(struct fi_context2 *)entry.op_context - contexts] = true;
		}
	}
	return NULL;
}

static bool threads(const char *provider)
{
	pthread_t started[THREADS];

	world_start(provider, (struct setup){.caps = FI_TAGGED, .threading = FI_THREAD_SAFE});
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&started[i], NULL, run_thread, &contexts[i]);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(started[i], NULL);
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"context_format", context_format},
					 {"msg_format", msg_format},
					 {"data_format", data_format},
					 {"tagged_format", tagged_format},
					 {"blocking", blocking},
					 {"thread_completion", thread_completion},
					 {"datagrams", datagrams},
					 {"multi_receive", multi_receive},
					 {"probing", probing},
					 {"shared_buffers", shared_buffers},
					 {"threads", threads},
					 {0}},
		     count, arguments);
}
