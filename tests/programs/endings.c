/* Ways for a process to end, and things that it may do to the recorder on the way. */
#include "world.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

/* More than one ring holds. */
enum { CALLS = 5000 };

static void make_calls(const char *provider)
{
	struct fi_cntr_attr attr = {0};
	struct fid_cntr *counter;

	if (!world.ranks)
		world_start(provider, (struct setup){.ranks = 1, .no_endpoint = true});
	MUST(fi_cntr_open(world.domain, &attr, &counter, NULL));
	for (int i = 0; i < CALLS; i++) {
		errno = EDOM;
		MUST(fi_cntr_add(counter, 1));
		require(errno == EDOM ? 0 : -errno, "keeping errno");
	}
	require(fi_cntr_read(counter) == CALLS ? 0 : -FI_EOTHER, "counting");
}

static bool killed(const char *provider)
{
	make_calls(provider);
	return raise(SIGKILL);
}

static bool quick_exit_7(const char *provider)
{
	make_calls(provider);
	_exit(7);
}

static bool plain_exit(const char *provider)
{
	make_calls(provider);
	exit(0);
}

static bool execs(const char *provider)
{
	make_calls(provider);
	execl("/nonexistent", "nonexistent", NULL);
	make_calls(provider);
	return execlp("sh", "sh", "-c", "exit 5", NULL);
}

static bool forks(const char *provider)
{
	int status;

	make_calls(provider);

	pid_t child = fork();

	make_calls(provider);
	if (!child)
		_exit(0);
	return waitpid(child, &status, 0) != child || status;
}

static bool closes_everything(const char *provider)
{
	make_calls(provider);
	closefrom(3);
	MUST(chdir("/"));
	make_calls(provider);
	_exit(0);
}

static bool no_provider(const char *provider)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	hints->caps = FI_TAGGED | FI_ATOMIC;
	hints->fabric_attr->prov_name = strdup(provider);
	_exit(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info) == -FI_ENODATA);
}

int main(int count, char **arguments)
{
	run_scenario((struct scenario[]){{"killed", killed},
					 {"_exit", quick_exit_7},
					 {"exit", plain_exit},
					 {"execs", execs},
					 {"forks", forks},
					 {"closes_everything", closes_everything},
					 {"no_provider", no_provider},
					 {0}},
		     count, arguments);
}
