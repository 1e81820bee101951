/* Programs that make no progress for a while. Most go on when they get SIGUSR1, and each adds its
 * number to ./idlers. */
#include "world.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

enum { WAIT_MILLISECONDS = 1200, LONG_TRANSFER = 4 << 20, SIGNALS = 4000, LONGEST_SECONDS = 60 };

static volatile sig_atomic_t released;
static const struct timespec wait_time = {WAIT_MILLISECONDS / 1000,
					  WAIT_MILLISECONDS % 1000 * 1000000L};

static void release(int signal)
{
	released = signal;
}

static void start_thread(void *(*run)(void *))
{
	pthread_t thread;

	MUST(-pthread_create(&thread, NULL, run, NULL));
}

static void spin_on_memory(void)
{
	while (!released)
		;
}

static void *spin_on_clock(void *unused)
{
	for (struct timespec now; !released;)
		clock_gettime(CLOCK_MONOTONIC, &now);
	return unused;
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static bool spin(const char *status)
{
	start_thread(spin_on_clock);
	start_thread(sleep_for_ever);
	spin_on_memory();
	_exit((int)strtol(status, NULL, 10));
}

static void talk(int messages)
{
	static char word[8];

	for (int i = 0; i < messages; i++) {
		int before = world.main.rx->completed;

		POST(fi_recv(world.main.ep, word, sizeof(word), NULL, FI_ADDR_UNSPEC, contexts));
		POST(fi_inject(world.main.ep, "hello", 5, world.other));
		queue_await(world.main.rx, before + 1);
		usleep(10000);
	}
}

static bool talk_late(const char *provider)
{
	spin_on_memory();
	world_start(provider, (struct setup){.ranks = 1, .knows_itself = true});
	talk(1);
	return false;
}

/* Its naps and queries fill one ring after another. */
static void poll_in_vain(void)
{
	for (released = 0; !released; usleep(1100)) {
		for (int i = 0; i < 200; i++) {
			size_t value, size = sizeof(value);

			poll_main();
			fi_getopt(&world.main.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
				  &value, &size);
		}
	}
}

static bool talk_and_poll(const char *provider)
{
	world_start(provider, (struct setup){.ranks = 1, .knows_itself = true});
	for (int phase = 0; phase < 2; phase++) {
		talk(60);
		puts("polling");
		poll_in_vain();
	}
	return false;
}

static bool in_epoll_wait(void)
{
	return !epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MILLISECONDS);
}

static bool in_sigtimedwait(void)
{
	sigset_t none;

	sigemptyset(&none);
	return sigtimedwait(&none, NULL, &wait_time) < 0 && errno == EAGAIN;
}

static bool in_semtimedop(void)
{
	int set = semget(IPC_PRIVATE, 1, 0600);
	bool timed_out = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &wait_time) < 0 &&
			 errno == EAGAIN;

	semctl(set, 0, IPC_RMID);
	return timed_out;
}

static bool in_timed_recv(void)
{
	struct timeval limit = {wait_time.tv_sec, wait_time.tv_nsec / 1000};
	int ends[2];
	char byte;

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	return recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

static bool in_nanosleep(void)
{
	return !nanosleep(&wait_time, NULL);
}

static bool in_poll(void)
{
	return !poll(NULL, 0, WAIT_MILLISECONDS);
}

static int full[2], half[2];
static char sent[LONG_TRANSFER], received[LONG_TRANSFER];

static bool in_long_write(void)
{
	return write(full[0], sent, sizeof(sent)) == sizeof(sent);
}

static bool in_long_recv(void)
{
	char two[2];

	return recv(half[0], two, sizeof(two), MSG_WAITALL) == sizeof(two);
}

static void *call_and_judge(void *call)
{
	double start = seconds();
	bool right = ((bool (*)(void))call)();
	bool is_timed = call != in_long_write && call != in_long_recv;

	/* Some timeouts count in the kernel's ticks. */
	return right && (!is_timed || seconds() - start > WAIT_MILLISECONDS / 1000.0 - 0.02) ? NULL
											     : call;
}

/* Each thread is in a call that must end as it would unobserved. */
static bool calls_end_wrongly(void)
{
	bool (*const all[])(void) = {in_epoll_wait, in_sigtimedwait, in_semtimedop, in_timed_recv,
				     in_nanosleep,  in_poll,	     in_long_write, in_long_recv};
	enum { COUNT = sizeof(all) / sizeof(*all) };
	pthread_t threads[COUNT];
	bool failed = false;

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, full));
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, half));
	MUST(write(half[1], "a", 1));
	for (size_t i = 0; i < COUNT; i++)
		MUST(-pthread_create(&threads[i], NULL, call_and_judge, all[i]));
	nanosleep(&wait_time, NULL);
	MUST(write(half[1], "b", 1));
	MUST(recv(full[1], received, sizeof(received), MSG_WAITALL));
	for (size_t i = 0; i < COUNT; i++) {
		void *wrong;

		pthread_join(threads[i], &wrong);
		if (wrong)
			fprintf(stderr, "call %zu ended wrongly\n", i);
		failed |= wrong != NULL;
	}
	return failed;
}

static bool calls(const char *unused)
{
	sigset_t set;

	(void)unused;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	do {
		if (calls_end_wrongly())
			_exit(1);
	} while (sigtimedwait(&set, NULL, &(struct timespec){0}) < 0);
	_exit(0);
}

static volatile sig_atomic_t counted, out_of_order;

static void count_signal(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	out_of_order |= info->si_value.sival_int != counted++;
}

static bool signals(const char *unused)
{
	(void)unused;
	sigaction(SIGRTMIN,
		  &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO}, NULL);
	if (!fork()) {
		for (int i = 0; i < SIGNALS; usleep(200))
			i += !sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i});
		_exit(0);
	}
	while (waitpid(-1, NULL, WNOHANG) <= 0)
		;
	_exit(counted != SIGNALS || out_of_order);
}

static _Noreturn void run_without_ptrace(unsigned action, char **command)
{
	struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
				       BPF_STMT(BPF_RET | BPF_K, action),
				       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){sizeof(filter) / sizeof(*filter), filter}));
	execvp(command[0], command);
	_exit(127);
}

int main(int count, char **arguments)
{
	if (count > 2 && !strcmp(arguments[1], "ptrace_fails"))
		run_without_ptrace(SECCOMP_RET_ERRNO | EPERM, arguments + 2);
	if (count > 2 && !strcmp(arguments[1], "ptrace_kills"))
		run_without_ptrace(SECCOMP_RET_KILL_PROCESS, arguments + 2);
	signal(SIGUSR1, release);
	alarm(LONGEST_SECONDS);
	dprintf((int)MUST(open("idlers", O_WRONLY | O_CREAT | O_APPEND, 0600)), "%d\n", getpid());
	run_scenario((struct scenario[]){{"spin", spin},
					 {"talk_late", talk_late},
					 {"talk_and_poll", talk_and_poll},
					 {"calls", calls},
					 {"signals", signals},
					 {0}},
		     count, arguments);
}
