/* Correct programs whose memory is not as it was when a completion or a message points to it. */
#include "world.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { PAGE = 4096, SEGMENT = 256 << 20, EXIT_SKIP = 77 };

static struct fid_cntr *counter;

static unsigned char *map(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	require(memory == MAP_FAILED ? -FI_ENOMEM : 0, "mmap");
	return memory;
}

static void start_alone(const char *provider, struct setup setup)
{
	setup.ranks = 1;
	setup.knows_itself = true;
	world_start(provider, setup);
}

static void post_echo(void *to, size_t room, const void *from, size_t size, uint64_t data)
{
	static size_t posts;
	struct fi_context2 *context = &contexts[2 * (posts++ % (LOG_SIZE / 2))];

	POST(fi_recv(world.main.ep, to, room, NULL, FI_ADDR_UNSPEC, context));
	if (data)
		POST(fi_senddata(world.main.ep, from, size, NULL, data, world.other, context + 1));
	else
		POST(fi_send(world.main.ep, from, size, NULL, world.other, context + 1));
}

static void echo(void *to, size_t room, const void *from, size_t size, uint64_t data)
{
	int ended = world.main.rx->completed + 1;

	post_echo(to, room, from, size, data);
	queue_await(world.main.tx, ended);
	queue_await(world.main.rx, ended);
}

static size_t resident_pages(void *memory, size_t size)
{
	unsigned char *cached = malloc(size / PAGE);
	size_t count = 0;

	MUST(mincore(memory, size, cached));
	for (size_t i = 0; i < size / PAGE; i++)
		count += cached[i] & 1;
	free(cached);
	return count;
}

static void bind_counter(struct fid_ep *ep, uint64_t flags)
{
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC},
			  &counter, NULL));
	MUST(fi_ep_bind(ep, &counter->fid, flags));
}

static void count_receives(struct fid_ep *ep)
{
	bind_counter(ep, FI_RECV);
}

static void count_remote_writes(struct fid_ep *ep)
{
	bind_counter(ep, FI_REMOTE_WRITE);
}

static void await_count(uint64_t count)
{
	for (double end = seconds() + PATIENCE_SECONDS;
	     fi_cntr_read(counter) < count && seconds() < end;)
		queue_poll(world.main.tx);
}

/* Three messages are read from the CQ first. For three more, the counter is the first to tell. */
static bool counted(const char *provider)
{
	enum { EARLY = 3 };
	unsigned char *source = map(PAGE, MAP_PRIVATE), *buffer = map(PAGE, MAP_PRIVATE);
	size_t wrong = 0;

	start_alone(provider, (struct setup){.prepare = count_receives});
	for (unsigned round = 1; round <= EARLY; round++) {
		fill(source, PAGE, round);
		echo(buffer, PAGE, source, PAGE, 0);
		await_count(round);
	}
	for (unsigned round = EARLY + 1; round <= EARLY + 3; round++) {
		fill(source, PAGE, round);
		if (round == EARLY + 2)
			MUST(fi_cntr_set(counter, 0));
		post_echo(buffer, PAGE, source, PAGE, 0);
		if (round == EARLY + 1)
			MUST(fi_cntr_wait(counter, round, PATIENCE_SECONDS * 1000));
		else
			await_count(round - EARLY - 1);
		wrong += count_wrong(buffer, PAGE, round);
		buffer[0]++;
		if (round == EARLY + 3)
			MUST(munmap(buffer, PAGE));
		queue_await(world.main.tx, (int)round);
		queue_await(world.main.rx, (int)round);
	}
	return wrong;
}

/* The target works on a write that a counter has shown, and only then reads its announcement. */
static bool counted_write(const char *provider)
{
	static unsigned char source[PAGE], segment[PAGE];
	uint64_t header = (uintptr_t)segment, received;

	start_alone(provider, (struct setup){.caps = FI_RMA | FI_RMA_EVENT,
					     .tx_flags = FI_DELIVERY_COMPLETE,
					     .prepare = count_remote_writes});

	struct window target = expose(segment, PAGE);

	fill(source, PAGE, 1);
	POST(fi_write(world.main.ep, source, PAGE, NULL, world.other, target.addr, target.key,
		      &contexts[2]));
	queue_await(world.main.tx, 1);
	await_count(1);

	size_t wrong = count_wrong(segment, PAGE, 1);

	fill(segment, PAGE, 2);
	world.main.tx->completed = 0;
	echo(&received, sizeof(received), &header, sizeof(header), PAGE);
	return wrong;
}

/* Without a length, a completion says nothing of the pages that its message did not need. */
static bool short_message(const char *provider)
{
	enum { ROOM = 32 * PAGE };
	static unsigned char source[2 * PAGE];
	unsigned char *buffer = map(ROOM, MAP_SHARED);

	start_alone(provider, (struct setup){.format = FI_CQ_FORMAT_CONTEXT});
	fill(source, sizeof(source), 1);
	echo(buffer, ROOM, source, sizeof(source), 0);
	return resident_pages(buffer, ROOM) != sizeof(source) / PAGE;
}

static void point_into(unsigned char *segment, size_t size, unsigned messages, uint64_t data)
{
	for (size_t i = 0; i < messages; i++) {
		unsigned char *place = segment + i * 37 * PAGE % (size / 2), *received;

		echo(&received, sizeof(received), &place, sizeof(place), data);
	}
	/* The later looks. */
	POLL_UNTIL(false, 0.12);
}

/* Requests for data name places in a segment that nobody has touched. */
static bool untouched(const char *provider)
{
	unsigned char *segment = map(SEGMENT, MAP_SHARED);

	start_alone(provider, (struct setup){.caps = FI_RMA});
	expose(segment, SEGMENT);
	point_into(segment, SEGMENT, 100, 0);
	point_into(segment, SEGMENT, 10, 16 << 20);
	return resident_pages(segment, SEGMENT);
}

static bool file_on_disk(const char *provider)
{
	int file = (int)MUST(open("segment", O_RDWR | O_CREAT, 0600));

	MUST(ftruncate(file, SEGMENT));

	unsigned char *segment = mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	start_alone(provider, (struct setup){.caps = FI_RMA});
	expose(segment, SEGMENT);
	point_into(segment, SEGMENT, 10, 0);
	return resident_pages(segment, SEGMENT);
}

/* Nobody serves it, so whoever touches a missing page waits until the alarm. */
static void give_to_pager(void *memory, size_t size)
{
	int pager = (int)syscall(SYS_userfaultfd, 0);

	if (pager < 0)
		_exit(EXIT_SKIP);
	MUST(ioctl(pager, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
	MUST(ioctl(pager, UFFDIO_REGISTER,
		   &(struct uffdio_register){.range = {(uintptr_t)memory, size},
					     .mode = UFFDIO_REGISTER_MODE_MISSING}));
	alarm(PATIENCE_SECONDS);
}

/* Short receives without a length. One reaches into a missing page, one lies on it, and one on a
 * page that was handed back. */
static bool missing_tail(const char *provider)
{
	static const uint64_t source = 1;
	unsigned char *buffer = map(2 * PAGE, MAP_PRIVATE);

	start_alone(provider, (struct setup){.format = FI_CQ_FORMAT_CONTEXT});
	buffer[0] = 1;
	give_to_pager(buffer, 2 * PAGE);
	echo(buffer + PAGE - 8, 16, &source, sizeof(source), 0);
	echo(buffer + PAGE, 16, &source, 0, 0);
	echo(buffer, 16, &source, sizeof(source), 0);
	MUST(madvise(buffer, PAGE, MADV_DONTNEED));
	echo(buffer, 16, &source, 0, 0);
	return false;
}

/* The page that the message does not need was readable once, and a fault there would kill. */
static bool protected_tail(const char *provider)
{
	static const unsigned char source[16] = {1};
	unsigned char *buffer = map(2 * PAGE, MAP_PRIVATE);
	sigset_t all, before;

	sigfillset(&all);
	start_alone(provider, (struct setup){.format = FI_CQ_FORMAT_CONTEXT});
	for (int round = 0; round < 10; round++) {
		MUST(mprotect(buffer + PAGE, PAGE, PROT_READ | PROT_WRITE));
		echo(buffer + PAGE - 8, 16, source, 16, 0);
		MUST(mprotect(buffer + PAGE, PAGE, PROT_NONE));
		sigprocmask(SIG_BLOCK, &all, &before);
		echo(buffer + PAGE - 8, 16, source, 8, 0);
		sigprocmask(SIG_SETMASK, &before, NULL);
	}
	return false;
}

/* The thread that gets the request is the one that would supply the page. */
static bool paged_on_demand(const char *provider)
{
	unsigned char *segment = map(SEGMENT, MAP_PRIVATE);

	start_alone(provider, (struct setup){.caps = FI_RMA});
	expose(segment, SEGMENT);
	give_to_pager(segment, SEGMENT);
	point_into(segment, SEGMENT, 3, 0);
	return false;
}

static bool point_into_full_segment(const char *provider, bool announces_writes)
{
	enum { SIZE = 32 << 20, DATA = 16 << 20, MESSAGES = 200 };
	unsigned char *segment = map(SIZE, MAP_PRIVATE), *received[MESSAGES];
	ssize_t arrived = 0;

	memset(segment, 1, SIZE);
	start_alone(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window target = expose(segment, SIZE);

	if (announces_writes) {
		POST(fi_write(world.main.ep, segment + SIZE - DATA, DATA, NULL, world.other,
			      target.addr, target.key, &contexts[2]));
		queue_await(world.main.tx, 1);
		world.main.tx->completed = 0;
	}
	for (size_t i = 0; i < MESSAGES; i++)
		post_echo(&received[i], sizeof(*received), &segment, sizeof(segment), DATA);
	/* In as few calls as can be, so that little time passes between the looks. */
	for (double end = seconds() + PATIENCE_SECONDS;
	     world.main.tx->completed < MESSAGES && seconds() < end;)
		queue_poll(world.main.tx);
	usleep(100000);
	for (double end = seconds() + PATIENCE_SECONDS; arrived < MESSAGES && seconds() < end;) {
		ssize_t count = fi_cq_read(world.main.rx->cq, world.main.rx->log, MESSAGES);

		arrived += count > 0 ? count : 0;
	}
	return arrived != MESSAGES;
}

static bool serial_numbers(const char *provider)
{
	return point_into_full_segment(provider, false);
}

static bool long_lengths(const char *provider)
{
	return point_into_full_segment(provider, true);
}

/* One long message into fresh shared memory, as a segment that the processes of a node share. */
static bool first_write(const char *provider)
{
	enum { SIZE = 64 * PAGE };
	static unsigned char source[SIZE];
	unsigned char *segment = map(SIZE, MAP_SHARED), *received;

	start_alone(provider, (struct setup){.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});

	struct window target = expose(segment, SIZE);

	fill(source, SIZE, 1);
	POST(fi_write(world.main.ep, source, SIZE, NULL, world.other, target.addr, target.key,
		      &contexts[2]));
	queue_await(world.main.tx, 1);
	world.main.tx->completed = 0;
	echo(&received, sizeof(received), &segment, sizeof(segment), SIZE);
	return count_wrong(segment, SIZE, 1);
}

/* The payload has padding, and the calls have fields that do not apply. */
static bool unset(const char *provider)
{
	unsigned char *source = malloc(PAGE), *buffer = malloc(PAGE);
	struct fi_msg *message = malloc(sizeof(*message));

	start_alone(provider, (struct setup){0});
	source[0] = 1;
	message->msg_iov = &(struct iovec){buffer, PAGE};
	message->desc = NULL;
	message->iov_count = 1;
	message->context = contexts;
	POST(fi_recvmsg(world.main.ep, message, FI_COMPLETION));
	POST(fi_send(world.main.ep, source, 100, NULL, world.other, &contexts[1]));
	queue_await(world.main.tx, 1);
	queue_await(world.main.rx, 1);
	free(message);
	free(buffer);
	free(source);
	return false;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"counted", counted},
					 {"counted_write", counted_write},
					 {"short_message", short_message},
					 {"untouched", untouched},
					 {"file_on_disk", file_on_disk},
					 {"paged_on_demand", paged_on_demand},
					 {"missing_tail", missing_tail},
					 {"protected_tail", protected_tail},
					 {"serial_numbers", serial_numbers},
					 {"long_lengths", long_lengths},
					 {"first_write", first_write},
					 {"unset", unset},
					 {0}},
		     count, arguments);
}
