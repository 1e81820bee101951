#include "base/team.h"

#include "base/time.h"

#include <sched.h>
#include <signal.h>
#include <sys/param.h>

/* Loops follow each other more quickly than a sleeping thread wakes. */
#define SPIN (300 * MICROSECOND)

/* A stack counts against the limit on memory. */
enum { STRIDES_PER_MEMBER = 16, STACK_SIZE = 1 << 20 };

void team_start(struct team *team, unsigned size)
{
	cpu_set_t cpus;

	if (!size)
		size = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (unsigned)CPU_COUNT(&cpus);
	*team = (struct team){.size = MIN(size, TEAM_MAX),
			      .started = 1,
			      .mutex = PTHREAD_MUTEX_INITIALIZER,
			      .wake = PTHREAD_COND_INITIALIZER,
			      .done = PTHREAD_COND_INITIALIZER};
}

static void take_from(struct team *team, struct team_member *share, unsigned member)
{
	for (size_t first;
	     (first = atomic_fetch_add(&share->next_turn, team->stride)) < share->end;)
		for (size_t turn = first; turn < MIN(first + team->stride, share->end); turn++)
			team->task(team->argument, turn, member);
}

/* Its own share first, so that the same data stays in the same cache from loop to loop. */
static void take_turns(struct team *team, unsigned member)
{
	for (unsigned i = 0; i < team->size; i++)
		take_from(team, &team->members[(member + i) % team->size], member);
}

/* Yielding, in case the thread that is awaited needs this CPU. */
static void spin_while(const _Atomic unsigned *word, unsigned value, bool equal)
{
	for (int64_t end = time_now() + SPIN; (*word == value) == equal && time_now() < end;)
		sched_yield();
}

static void *serve(void *argument)
{
	struct team_member *member = argument;
	struct team *team = member->team;

	for (unsigned served = 0;;) {
		spin_while(&team->loop, served, true);
		pthread_mutex_lock(&team->mutex);
		while (team->loop == served && !team->leaving)
			pthread_cond_wait(&team->wake, &team->mutex);

		bool leaves = team->leaving, joins = team->task;

		served = team->loop;
		team->inside += joins;
		pthread_mutex_unlock(&team->mutex);
		if (leaves)
			return NULL;
		if (!joins)
			continue;
		take_turns(team, (unsigned)(member - team->members));
		pthread_mutex_lock(&team->mutex);
		team->inside--;
		pthread_cond_signal(&team->done);
		pthread_mutex_unlock(&team->mutex);
	}
}

/* Signals stay with the caller. Without more threads, it does all the work. */
static void recruit(struct team *team)
{
	sigset_t all, before;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	for (; team->started < team->size; team->started++) {
		struct team_member *member = &team->members[team->started];

		member->team = team;
		if (pthread_create(&member->thread, &attributes, serve, member))
			break;
	}
	team->size = team->started;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
}

void team_run(struct team *team, size_t turns, team_task *task, void *argument)
{
	if (team->started < team->size)
		recruit(team);
	pthread_mutex_lock(&team->mutex);
	team->task = task;
	team->argument = argument;
	team->stride = turns / team->size / STRIDES_PER_MEMBER + 1;
	for (unsigned i = 0; i < team->size; i++) {
		team->members[i].next_turn = turns * i / team->size;
		team->members[i].end = turns * (i + 1) / team->size;
	}
	team->loop++;
	pthread_cond_broadcast(&team->wake);
	pthread_mutex_unlock(&team->mutex);

	take_turns(team, 0);
	spin_while(&team->inside, 0, false);
	pthread_mutex_lock(&team->mutex);
	while (team->inside)
		pthread_cond_wait(&team->done, &team->mutex);
	team->task = NULL;
	pthread_mutex_unlock(&team->mutex);
}

void team_end(struct team *team)
{
	pthread_mutex_lock(&team->mutex);
	team->leaving = true;
	team->loop++;
	pthread_cond_broadcast(&team->wake);
	pthread_mutex_unlock(&team->mutex);
	for (unsigned i = 1; i < team->started; i++)
		pthread_join(team->members[i].thread, NULL);
}
