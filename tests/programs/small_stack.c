/* Prints how much of a coroutine's stack each kind of call has used. */
#include "world.h"

#include <pthread.h>
#include <ucontext.h>

enum { STACK_SIZE = 64 * 1024, SIZE = 8192, PAINT = 0x5a, ROUNDS_TO_FILL_A_RING = 20000 };

static unsigned char source[SIZE], buffer[SIZE], segment[SIZE];

static void await_echo(void)
{
	int ended = world.main.rx->completed + 1;

	for (double end = seconds() + PATIENCE_SECONDS;
	     (world.main.tx->completed < ended || world.main.rx->completed < ended) &&
	     seconds() < end;) {
		queue_poll(world.main.tx);
		queue_poll(world.main.rx);
	}
}

static void echo(const void *from, size_t size)
{
	POST(fi_recv(world.main.ep, buffer, size, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	POST(fi_send(world.main.ep, from, size, NULL, world.other, &contexts[1]));
	await_echo();
}

static void short_messages(void)
{
	for (int round = 0; round < ROUNDS_TO_FILL_A_RING; round++)
		echo(source, 8);
}

static void long_message(void)
{
	echo(source, SIZE);
}

static void scattered_message(void)
{
	static struct iovec halves[] = {{source, 100}, {source + 200, 100}};

	POST(fi_recv(world.main.ep, buffer, 200, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	POST(fi_sendv(world.main.ep, halves, NULL, 2, world.other, &contexts[1]));
	await_echo();
}

static void announcement(void)
{
	static void *pointer = segment;

	echo(&pointer, sizeof(pointer));
}

static void registration(void)
{
	struct fid_mr *region;

	MUST(fi_mr_reg(world.domain, source, SIZE, FI_SEND, 0, 77, 0, &region, NULL));
	MUST(fi_close(&region->fid));
}

static size_t stack_used_by(void (*work)(void))
{
	static _Alignas(64) unsigned char stack[STACK_SIZE];
	ucontext_t task, scheduler;
	size_t unused = 0;

	memset(stack, PAINT, sizeof(stack));
	getcontext(&task);
	task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	task.uc_link = &scheduler;
	makecontext(&task, work, 0);
	swapcontext(&scheduler, &task);
	while (stack[unused] == PAINT)
		unused++;
	return sizeof(stack) - unused;
}

/* In a thread whose first call is among them. */
static void *measure(void *unused)
{
	/* The thread's first malloc is a deep call. */
	void *volatile block = malloc(1);

	free(block);
	printf("long %zu\n", stack_used_by(long_message));
	printf("short %zu\n", stack_used_by(short_messages));
	printf("scattered %zu\n", stack_used_by(scattered_message));
	printf("announcement %zu\n", stack_used_by(announcement));
	printf("registration %zu\n", stack_used_by(registration));
	fflush(stdout);
	return unused;
}

static bool calls(const char *provider)
{
	pthread_t thread;

	world_start(provider, (struct setup){.ranks = 1, .knows_itself = true, .caps = FI_RMA});
	expose(segment, SIZE);
	/* The provider sets itself up in its first transfers. */
	long_message();
	return pthread_create(&thread, NULL, measure, NULL) || pthread_join(thread, NULL);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"calls", calls}, {0}}, count, arguments);
}
