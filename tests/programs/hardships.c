/* What a program may do to the ground under the recorder. Each must end with status 0. */
#include "world.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <ucontext.h>

/* CALLS are more than one ring holds. */
enum { CALLS = 5000, THREADS = 3000, AT_ONCE = 6, STACK_SIZE = 256 * 1024 };

static struct fid_cntr *counter;

static void start(const char *provider)
{
	world_start(provider, (struct setup){.ranks = 1, .no_endpoint = true});
	MUST(fi_cntr_open(world.domain, &(struct fi_cntr_attr){0}, &counter, NULL));
}

static bool miscounts(void)
{
	uint64_t before = fi_cntr_read(counter);

	for (int i = 0; i < CALLS; i++)
		MUST(fi_cntr_add(counter, 1));
	return fi_cntr_read(counter) != before + CALLS;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_tapes(void)
{
	MUST(nftw("tapes", remove_entry, 1, FTW_DEPTH | FTW_PHYS));
}

static bool folder_vanishes(const char *provider)
{
	start(provider);
	remove_tapes();
	return miscounts();
}

static bool size_limit(const char *provider)
{
	start(provider);
	if (miscounts())
		return true;
	MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, 2000}));
	return miscounts();
}

static bool no_descriptors(const char *provider)
{
	start(provider);
	if (miscounts())
		return true;
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
	for (int left = 64; left-- && dup(STDERR_FILENO) >= 0;)
		;
	return miscounts();
}

static bool stderr_is_data(const char *provider)
{
	start(provider);
	MUST(dup2((int)MUST(open("data", O_WRONLY | O_CREAT, 0600)), STDERR_FILENO));
	remove_tapes();
	return miscounts() || lseek(STDERR_FILENO, 0, SEEK_END) != 0;
}

static void *count_one(void *result)
{
	MUST(fi_cntr_add(counter, 1));
	return result;
}

static bool short_threads(const char *provider)
{
	pthread_t threads[AT_ONCE];

	start(provider);
	for (int started = 0; started < THREADS; started += AT_ONCE) {
		for (int i = 0; i < AT_ONCE; i++)
			MUST(-pthread_create(&threads[i], NULL, count_one, NULL));
		for (int i = 0; i < AT_ONCE; i++)
			pthread_join(threads[i], NULL);
	}
	return fi_cntr_read(counter) != THREADS;
}

static ucontext_t scheduler;

/* As user-level threads do, it starts on a stack whose bottom holds no return address. */
static void coroutine(void)
{
	volatile uintptr_t *frame = __builtin_frame_address(0);

	frame[0] = frame[1] = 0x1230;
	count_one(NULL);
	setcontext(&scheduler);
}

static bool foreign_stack(const char *provider)
{
	ucontext_t task;

	start(provider);
	getcontext(&task);
	task.uc_stack = (stack_t){.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
						MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				  .ss_size = STACK_SIZE};
	makecontext(&task, coroutine, 0);
	swapcontext(&scheduler, &task);
	return fi_cntr_read(counter) != 1;
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"folder_vanishes", folder_vanishes},
					 {"size_limit", size_limit},
					 {"no_descriptors", no_descriptors},
					 {"stderr_is_data", stderr_is_data},
					 {"short_threads", short_threads},
					 {"foreign_stack", foreign_stack},
					 {0}},
		     count, arguments);
}
