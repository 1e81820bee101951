/* A few threads that share out the turns of a loop. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { TEAM_MAX = 8 };

/* The caller's own thread is member zero. */
typedef void team_task(void *argument, size_t turn, unsigned member);

struct team {
	unsigned size, started;
	struct team_member {
		struct team *team;
		pthread_t thread;
		_Atomic size_t next_turn;
		size_t end;
		char apart[64]; /* from the next in the cache */
	} members[TEAM_MAX];
	pthread_mutex_t mutex;
	pthread_cond_t wake, done;
	bool leaving;

	team_task *task;
	void *argument;
	size_t stride;
	_Atomic unsigned loop, inside;
};

/* A size of zero is one for each CPU. No thread starts before it is needed. */
void team_start(struct team *team, unsigned size);
/* Returns when all turns are over. */
void team_run(struct team *team, size_t turns, team_task *task, void *argument);
void team_end(struct team *team);
