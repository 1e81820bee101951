/* Plain traffic for faults to act on, and programs that wait, rightly or in vain. */
#include "world.h"

#include <signal.h>
#include <sys/mman.h>

enum { COUNT = 20, SIZE = 6000, RANKS = 4 };

static unsigned char out[COUNT][SIZE], in[RANKS][COUNT][SIZE];

static bool stream(const char *provider)
{
	bool failed = false;

	world_start(provider, (struct setup){.caps = FI_TAGGED});

	struct queue *queue = world.rank ? world.main.rx : world.main.tx;

	warm_up();
	for (unsigned i = 0; i < COUNT; i++) {
		fill(out[i], SIZE, i);
		if (world.rank)
			POST(fi_trecv(world.main.ep, in[0][i], SIZE, NULL, FI_ADDR_UNSPEC, i, 0,
				      &contexts[i]));
		else
			POST(fi_tsend(world.main.ep, out[i], SIZE, NULL, world.other, i,
				      &contexts[i]));
	}
	POLL_UNTIL(queue->completed >= COUNT, 3);
	for (unsigned i = 0; world.rank && i < COUNT; i++)
		failed |= count_wrong(in[0][i], SIZE, i) != 0;
	return failed;
}

static bool all_to_all(const char *provider)
{
	bool failed = false;

	world_start(provider, (struct setup){.ranks = RANKS, .caps = FI_TAGGED});
	for (int i = 0; i < COUNT; i++) {
		fill(out[i], SIZE, (unsigned)(i * MAX_RANKS + world.rank));
		for (int step = 1; step < world.ranks; step++) {
			int from = (world.rank + world.ranks - step) % world.ranks;

			POST(fi_trecv(world.main.ep, in[from][i], SIZE, NULL, FI_ADDR_UNSPEC,
				      (uint64_t)from, 0, &contexts[step]));
			POST(fi_tsend(world.main.ep, out[i], SIZE, NULL,
				      world.main.peers[(world.rank + step) % world.ranks],
				      (uint64_t)world.rank, &contexts[MAX_RANKS + step]));
		}
		queue_await(world.main.tx, (i + 1) * (world.ranks - 1));
		queue_await(world.main.rx, (i + 1) * (world.ranks - 1));
		for (int from = 0; from < world.ranks; from++)
			failed |= from != world.rank &&
				  count_wrong(in[from][i], SIZE, (unsigned)(i * MAX_RANKS + from));
	}
	return failed;
}

static void send_and_expect(const char *provider, uint64_t sent_tag, uint64_t awaited_tag,
			    size_t room)
{
	world_start(provider, (struct setup){.caps = FI_TAGGED});
	warm_up();
	if (world.rank)
		POST(fi_trecv(world.main.ep, in, room, NULL, FI_ADDR_UNSPEC, awaited_tag, 0,
			      contexts));
	else
		POST(fi_tinject(world.main.ep, out, 40, world.other, sent_tag));
}

static bool wrong_tag(const char *provider)
{
	send_and_expect(provider, 0x11, 0x13, 40);
	POLL_UNTIL(world.main.rx->completed, 1.5);
	return world.rank;
}

static bool truncation_survived(const char *provider)
{
	send_and_expect(provider, 1, 1, 10);
	if (world.rank)
		queue_await(world.main.rx, 1);
	return false;
}

static bool truncation_fatal(const char *provider)
{
	return !truncation_survived(provider) && world.main.rx->failed;
}

/* Each rank waits for the other to send first, until it is killed. */
static bool deadlock(const char *provider)
{
	world_start(provider, (struct setup){.wait = FI_WAIT_UNSPEC});
	POST(fi_recv(world.main.ep, in, SIZE, NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	if (!world.rank)
		puts("waiting");
	return fi_cq_sread(world.main.rx->cq, world.main.rx->log, 1, NULL, -1) != 1;
}

/* If the question is lost, both ranks wait until they are killed. */
static bool question_and_answer(const char *provider)
{
	world_start(provider, (struct setup){0});
	POST(fi_recv(world.main.ep, in, SIZE, NULL, FI_ADDR_UNSPEC, contexts));
	meet_idle();
	if (!world.rank)
		POST(fi_inject(world.main.ep, out, 8, world.other));
	POLL_UNTIL(world.main.rx->completed, 2);
	if (!world.main.rx->completed)
		raise(SIGKILL);
	if (world.rank)
		POST(fi_inject(world.main.ep, out, 8, world.other));
	return false;
}

static bool changed_source(const char *provider)
{
	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank) {
		POST(fi_recv(world.main.ep, in, SIZE, NULL, FI_ADDR_UNSPEC, contexts));
	} else {
		MUST(fi_send(world.main.ep, out, SIZE, NULL, world.other, contexts));
		fill(out, SIZE, 1);
	}
	queue_await(world.rank ? world.main.rx : world.main.tx, 1);
	return false;
}

/* The provider cannot have taken so much before there is a receive. */
static bool source_changed_early(const char *provider)
{
	enum { LONG = 256 * 1024 };
	static unsigned char bytes[LONG];

	world_start(provider, (struct setup){0});
	warm_up();
	if (!world.rank) {
		fill(bytes, LONG, 1);
		POST(fi_send(world.main.ep, bytes, LONG, NULL, world.other, contexts));
		memset(bytes, 0, LONG);
	}
	meet_idle();
	if (world.rank)
		POST(fi_recv(world.main.ep, bytes, LONG, NULL, FI_ADDR_UNSPEC, contexts));
	queue_await(world.rank ? world.main.rx : world.main.tx, 1);
	return false;
}

/* More, and faster, than the allowance for second sums. */
static bool flood(const char *provider)
{
	enum { LONG = 1024 * 1024, ROUNDS = 60 };
	static unsigned char bytes[LONG];

	world_start(provider, (struct setup){0});
	warm_up();
	for (int round = 1; round <= ROUNDS; round++) {
		POST(world.rank
			     ? fi_recv(world.main.ep, bytes, LONG, NULL, FI_ADDR_UNSPEC, contexts)
			     : fi_send(world.main.ep, bytes, LONG, NULL, world.other, contexts));
		queue_await(world.rank ? world.main.rx : world.main.tx, round);
	}
	return false;
}

/* The sender knows from the receiver that the message is there, and reads its completion last. */
static bool source_unmapped_early(const char *provider)
{
	unsigned char *bytes =
		mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	world_start(provider, (struct setup){0});
	warm_up();
	if (world.rank) {
		POST(fi_recv(world.main.ep, bytes, SIZE, NULL, FI_ADDR_UNSPEC, contexts));
		queue_await(world.main.rx, 1);
	} else {
		fill(bytes, SIZE, 1);
		POST(fi_send(world.main.ep, bytes, SIZE, NULL, world.other, contexts));
	}
	meet_idle();
	munmap(bytes, SIZE);
	if (!world.rank)
		queue_await(world.main.tx, 1);
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"stream", stream},
					 {"all_to_all", all_to_all},
					 {"wrong_tag", wrong_tag},
					 {"truncation_survived", truncation_survived},
					 {"truncation_fatal", truncation_fatal},
					 {"deadlock", deadlock},
					 {"question_and_answer", question_and_answer},
					 {"changed_source", changed_source},
					 {"source_changed_early", source_changed_early},
					 {"flood", flood},
					 {"source_unmapped_early", source_unmapped_early},
					 {0}},
		     count, arguments);
}
