/* Makes one call from many stacks, and prints each as libc's unwinder sees it. */
#include "world.h"

#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#define FRAME static __attribute__((noinline))

enum { KEPT_FRAMES = 64, STACK_SIZE = 256 * 1024, ROUNDS = 3, FORKING_DEPTH = 15 };

static struct fid_cntr *counter;
static void *volatile sink;

static void start(const char *provider)
{
	world_start(provider, (struct setup){.ranks = 1, .no_endpoint = true});
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
}

/* In the way of print_stacks. */
static void print_stack_from(const void *first)
{
	void *frames[2 * KEPT_FRAMES];
	int count = backtrace(frames, 2 * KEPT_FRAMES), skipped = 0;
	Dl_info info;

	while (skipped < count && frames[skipped] != first)
		skipped++;
	for (int i = skipped; i < count && i < skipped + KEPT_FRAMES - 1; i++)
		if (dladdr(frames[i], &info))
			printf("%.*s+%tx ", (int)strcspn(basename(info.dli_fname), "."),
			       basename(info.dli_fname),
			       (char *)frames[i] - (char *)info.dli_fbase);
	putchar('\n');
}

FRAME void call(void)
{
	MUST(counter->ops->add(counter, 1));
	print_stack_from(__builtin_return_address(0));
}

FRAME void with_alloca(size_t size, void (*inner)(void))
{
	sink = alloca(size);
	inner();
}

FRAME void realigned(size_t size, void (*inner)(void))
{
	_Alignas(128) char aligned[128];
	char variable[size];

	sink = aligned;
	sink = variable;
	inner();
	sink = NULL;
}

FRAME void in_variable_frames(void)
{
	static size_t size = 1;

	size = (size + 1111) % 9000 + 1;
	with_alloca(size, call);
	realigned(size, call);
}

/* NOLINTBEGIN(misc-no-recursion) */
FRAME void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	call();
}

FRAME void fork_ways(int depth)
{
	if (!depth) {
		call();
		return;
	}
	fork_ways(depth - 1);
	fork_ways(depth - 1);
}
/* NOLINTEND(misc-no-recursion) */

static int compare(const void *a, const void *b)
{
	call();
	return *(const int *)a - *(const int *)b;
}

FRAME void in_all_ways(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		call();
		call();
		in_variable_frames();
		with_alloca(100 + 5000 * (size_t)round, in_variable_frames);
		realigned(100 + 5000 * (size_t)round, in_variable_frames);
		descend(KEPT_FRAMES + 5);
		qsort((int[]){3, 1, 4, 2}, 4, sizeof(int), compare);
	}
}

static void *map_stack(void)
{
	char *stack = mmap(NULL, STACK_SIZE + (size_t)getpagesize(), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE));
	return stack;
}

static void in_coroutine(void (*work)(void))
{
	ucontext_t task, scheduler;
	void *stack = map_stack();

	getcontext(&task);
	task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
	task.uc_link = &scheduler;
	makecontext(&task, work, 0);
	swapcontext(&scheduler, &task);
	munmap(stack, STACK_SIZE + (size_t)getpagesize());
}

static void *on_all_stacks(void *blocked)
{
	pthread_sigmask(SIG_BLOCK, blocked, NULL);
	in_all_ways();
	with_alloca(2 << 20, in_all_ways);
	in_coroutine(in_all_ways);
	in_coroutine(call);
	in_coroutine(in_all_ways);
	return NULL;
}

static bool varied(const char *provider)
{
	pthread_attr_t roomy;
	pthread_t thread;
	sigset_t all;

	start(provider);
	sigfillset(&all);
	pthread_attr_init(&roomy);
	pthread_attr_setstacksize(&roomy, 4 << 20);
	on_all_stacks(NULL);
	for (int i = 0; i < 2; i++) {
		MUST(-pthread_create(&thread, &roomy, on_all_stacks, i ? &all : NULL));
		pthread_join(thread, NULL);
	}
	for (int i = 0; i < 2; i++) {
		fflush(stdout);
		if (i && fork())
			return wait(NULL) < 0;
		in_all_ways();
	}
	fflush(stdout);
	_exit(0);
}

static bool reloads(const char *provider)
{
	start(provider);
	for (int round = 0; round < 2 * ROUNDS; round++) {
		void *library = dlopen(round % 2 ? "./second.so" : "./first.so", RTLD_NOW);

		if (!library)
			return true;
		((int (*)(void (*)(void)))dlsym(library, "relay"))(call);
		dlclose(library);
	}
	return fflush(stdout);
}

FRAME void poll_for(double time)
{
	double end = seconds() + time;

	/* Not every poll reads the clock. */
	for (int left = 100; left; left -= seconds() > end)
		counter->ops->read(counter);
	print_stack_from(__builtin_return_address(0));
}

static bool waits(const char *provider)
{
	start(provider);
	poll_for(0.02);
	poll_for(0.2);
	return fflush(stdout);
}

FRAME void wait_deep_down(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		wait_deep_down(depth - 1);
	else
		poll_for(0.6);
}

static bool countless(const char *provider)
{
	start(provider);
	fork_ways(FORKING_DEPTH);
	call();
	fflush(stdout);
	if (!freopen("waited.txt", "w", stdout))
		return true;
	wait_deep_down(KEPT_FRAMES / 2);
	return fflush(stdout);
}

FRAME void time_out(void)
{
	counter->ops->wait(counter, 1, 0);
	print_stack_from(__builtin_return_address(0));
}

static bool times_out(const char *provider)
{
	start(provider);
	time_out();
	time_out();
	return fflush(stdout);
}

#ifdef __x86_64__
void switch_and_call(void (*work)(void), void *top, void *frame);

/* Its table leads to that frame, as that of a hand-made switch leads to the stack that it left. */
__asm__(".pushsection .text\n"
	"switch_and_call:\n"
	".cfi_startproc\n"
	"	push %rbp\n"
	"	push %rbx\n"
	"	mov %rsp, %rbx\n"
	"	mov %rsi, %rsp\n"
	"	mov %rdx, %rbp\n"
	"	.cfi_def_cfa %rbp, 16\n"
	"	call *%rdi\n"
	"	mov %rbx, %rsp\n"
	"	pop %rbx\n"
	"	pop %rbp\n"
	"	ret\n"
	".cfi_endproc\n"
	".popsection");

static void call_quietly(void)
{
	MUST(fi_cntr_add(counter, 1));
}

static void *outlive_parent(void *blocked)
{
	char *stack = map_stack();
	uintptr_t *parent = (uintptr_t *)(stack + STACK_SIZE / 2);

	pthread_sigmask(SIG_BLOCK, blocked, NULL);
	parent[1] = (uintptr_t)&counter;
	switch_and_call(call_quietly, parent, parent);
	mprotect(parent, STACK_SIZE / 2, PROT_NONE);
	switch_and_call(call_quietly, parent, parent);
	switch_and_call(call_quietly, parent, (void *)0x7000000000000000);
	return NULL;
}

static bool orphan(const char *provider)
{
	sigset_t all;

	start(provider);
	sigfillset(&all);
	outlive_parent(NULL);
	outlive_parent(&all);
	return false;
}
#endif

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"varied", varied},
					 {"reloads", reloads},
					 {"waits", waits},
					 {"countless", countless},
					 {"times_out", times_out},
#ifdef __x86_64__
					 {"orphan", orphan},
#endif
					 {0}},
		     count, arguments);
}
