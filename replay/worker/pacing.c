#include "base/speed.h"
#include "replay/worker/backend.h"

#include <sys/param.h>

/* A late thread catches up by this much at most; the rest of its schedule moves instead. */
#define MOST_CATCHING_UP (5 * MILLISECOND)
/* Whatever the pace, a pause or a spell of polling keeps up to this much of its length. */
#define KEPT_OF_PAUSE (2 * MILLISECOND)
#define SLOWEST_POLL (200 * MILLISECOND)
#define RECENTLY (5 * MILLISECOND)
#define LATENESS (500 * MICROSECOND)
#define FIRST_PATIENCE (25 * MILLISECOND)
#define LEAST_PATIENCE (200 * MICROSECOND)
#define SPINNING (100 * MICROSECOND)
#define SHORT_NAP (30 * MICROSECOND)
#define LONG_NAP (500 * MICROSECOND)
#define LONGEST_SLEEP (250 * MILLISECOND)
/* Most waits end by then, and a look at the neighbours would only slow both down. */
#define USUAL_WAIT (20 * MICROSECOND)

static void nap(int64_t duration)
{
	worker_obey_halt();
	if (duration <= 0 && !worker.crowd)
		return;
	pthread_mutex_unlock(&worker.lock);
	/* Never sched_yield: beside a busy process, that costs a whole time slice. */
	time_sleep(MAX(duration, SHORT_NAP));
	pthread_mutex_lock(&worker.lock);
}

/* A cell has one writer, so no locked instruction is needed. */
static void advance(_Atomic uint64_t *count)
{
	atomic_store_explicit(count, *count + 1, memory_order_relaxed);
}

static void beat(const struct worker_thread *thread)
{
	advance(&thread->pulse->beats);
	inspect_flagged(thread);
}

/*
 * The program's loop would have gone round again, and a poll is stamped when it returns, so the
 * next one may have begun long before.
 */
static void poll_for_partners(struct worker_thread *thread)
{
	for (const struct polling *polling = thread->ended;
	     polling < thread->ended + thread->ended_count; polling++)
		if (polling->queue && polling->until >= thread->told - RECENTLY)
			backend_poll(polling->queue, polling->call, polling->count);
	if (thread->upcoming && thread->told - MIN(thread->horizon, thread->told) < SLOWEST_POLL)
		backend_poll_once(thread->upcoming);
}

void pacing_try_refused(struct worker_thread *thread)
{
	if (thread->early)
		backend_try_early(thread);
	if (thread->refused && backend_try(thread->refused)) {
		thread->refused = NULL;
		worker.got_more = true;
	}
}

static void keep_polling(struct worker_thread *thread)
{
	/* Another thread could close an object at any time. An early post is made already. */
	lookahead_work(&thread->ahead, !worker.threaded && !thread->early);
	beat(thread);
	for (struct polling *polling = thread->pollings;
	     polling < thread->pollings + thread->polling_count; polling++) {
		recorder_label(polling->site, 0);
		if (polling->queue)
			backend_poll(polling->queue, polling->call, polling->count);
		else
			pacing_try_refused(thread);
	}
}

static int64_t polling_interval(const struct worker_thread *thread)
{
	int64_t interval = LONG_NAP;

	for (unsigned i = 0; i < thread->polling_count; i++)
		interval = MIN(interval, thread->pollings[i].interval);
	return interval;
}

static bool keeps_pace(int64_t time)
{
	return !worker.relieved &&
	       (!worker.board.head->fast || time >= worker.script->waits_matter_from);
}

static bool is_relieved(void)
{
	if (worker.relieved || !worker.script->anybody_is_owed)
		return worker.relieved;
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		if (!worker.board.processes[i].paid)
			return false;
	return worker.relieved = true;
}

/* The real time before which a recorded time may not come. */
static int64_t due(struct worker_thread *thread, int64_t time, int64_t now)
{
	int64_t gap = time - thread->time;
	int64_t least = gap > LONGEST_GAP ? now + MIN(gap, KEPT_OF_PAUSE) : 0;

	if (!keeps_pace(thread->time))
		thread->lag = now - thread->time;
	thread->lag = MAX(thread->lag, now - thread->time - MOST_CATCHING_UP);
	return keeps_pace(time) ? MAX(least, time + thread->lag) : least;
}

/* Whether that time has come, by what is known without a look at the clock or at the partners. */
static bool has_come(const struct worker_thread *thread, int64_t time)
{
	return time <= thread->horizon && time - thread->time <= LONGEST_GAP &&
	       (!keeps_pace(time) ||
		(keeps_pace(thread->time) && time + thread->lag <= thread->last_look));
}

/* So that a crowd leaves the CPUs to those that have work. */
static int64_t crowds_nap(int64_t duration)
{
	return duration * MAX(worker.crowd, 1);
}

/* Unless the program is still polling where the first in line stands. */
static bool has_time_off(const struct worker_thread *thread)
{
	for (unsigned i = 0; i < thread->polling_count; i++)
		if (thread->pollings[i].until >= thread->horizon)
			return false;
	return true;
}

/* A thread that is far back in the line is woken in time, and has little else to look out for. */
static int64_t longest_sleep(const struct worker_thread *thread,
			     const struct neighbours *neighbours)
{
	int64_t shortest = MIN(crowds_nap(SHORT_NAP), LONG_NAP);
	int64_t longest = MIN(shortest * neighbours->ahead * neighbours->ahead, LONGEST_SLEEP);

	if (neighbours->late)
		return MIN(longest, crowds_nap(SHORT_NAP));
	return has_time_off(thread) ? longest : MAX(polling_interval(thread), shortest);
}

static struct neighbours renew_horizon(struct worker_thread *thread)
{
	struct neighbours neighbours = neighbours_look(thread, false);

	thread->horizon = MAX(worker.script->start - 1,
			      neighbours.provisional ? MIN(neighbours.horizon, thread->wanted)
						     : neighbours.horizon);
	thread->rival = neighbours.provisional ? (struct rival){0} : neighbours.rival;
	return neighbours;
}

static SIDE_PATH void watch_for(struct worker_thread *thread, int64_t time)
{
	int64_t start = thread->last_look = time_now(), deadline = due(thread, time, start);

	if (worker.crowd && thread->horizon < time)
		thread->horizon = neighbours_await_rival(thread);
	for (int64_t now = start; now < deadline || thread->horizon < time; now = time_now()) {
		struct neighbours neighbours = renew_horizon(thread);

		if (is_relieved())
			deadline = now;
		if (now >= deadline && thread->horizon >= time)
			break;
		keep_polling(thread);
		if (neighbours.late && thread->horizon < time)
			poll_for_partners(thread);
		if (neighbours.stuck)
			backend_poll_all();
		/* Napping at the recorded pace is progress, as far as the watchdog goes. */
		if (now < deadline)
			advance(&thread->cell->moves);

		int64_t left = deadline - now;

		worker_obey_halt();
		if (worker.crowd && neighbours.ahead && thread->horizon < time)
			neighbours_sleep(&neighbours, longest_sleep(thread, &neighbours));
		else if (left > SPINNING)
			nap(MIN(left - SPINNING / 2,
				neighbours.stuck ? SHORT_NAP : polling_interval(thread)));
		else if (left > USUAL_WAIT || thread->horizon < time)
			nap(left <= 0 && now - MAX(start, deadline) > SPINNING ? SHORT_NAP : 0);
	}
}

/* A post that follows at once on something would first have to fetch our cell from a neighbour. */
static bool is_worth_telling(const struct worker_thread *thread, int64_t time)
{
	return worker.crowd || !thread->step || thread->step->kind != STEP_POST ||
	       time - thread->told >= LOCAL_SLACK / 4;
}

static void wait_until(struct worker_thread *thread, int64_t time, int64_t promised)
{
	bool has_to_wait = !has_come(thread, time);

	thread->wanted = time;
	if (has_to_wait || is_worth_telling(thread, time)) {
		neighbours_tell_reached(thread, MAX(time, promised));
		advance(&thread->cell->moves);
	}
	if (has_to_wait)
		watch_for(thread, time);
	inspect_flagged(thread);
	thread->time = MAX(thread->time, time);
}

void pacing_start(struct worker_thread *thread)
{
	thread->time = thread->wanted = worker.script->start;
	thread->told = thread->cell->reached;
	thread->lag = time_now() - thread->time;
	thread->horizon = thread->time - 1;
	thread->patience = FIRST_PATIENCE;
}

static void end_polling(struct worker_thread *thread, unsigned index)
{
	unsigned at = 0;

	while (at < thread->ended_count && thread->ended[at].queue != thread->pollings[index].queue)
		at++;
	if (at < MAX_POLLINGS) {
		thread->ended[at] = thread->pollings[index];
		thread->ended_count += at == thread->ended_count;
	}
	thread->pollings[index] = thread->pollings[--thread->polling_count];
}

void pacing_take_turn(struct worker_thread *thread, int64_t time, int64_t latest)
{
	time = MIN(time, worker.script->cutoff);
	for (unsigned ended = 0; thread->polling_count; ended = 0) {
		for (unsigned i = 1; i < thread->polling_count; i++)
			if (thread->pollings[i].until < thread->pollings[ended].until)
				ended = i;
		if (thread->pollings[ended].until >= time - LONGEST_GAP)
			break;
		if (thread->pollings[ended].until > thread->time)
			wait_until(thread, thread->pollings[ended].until, INT64_MIN);
		end_polling(thread, ended);
	}
	wait_until(thread, time, MIN(latest, worker.script->cutoff));
	worker_obey_halt();
}

void pacing_add_polling(struct worker_thread *thread, struct polling polling)
{
	unsigned at = 0;

	while (at < thread->polling_count && thread->pollings[at].queue != polling.queue)
		at++;
	if (at < thread->polling_count)
		polling.until = MAX(polling.until, thread->pollings[at].until);
	if (polling.interval < SHORT_NAP)
		polling.interval = 0;
	if (at < MAX_POLLINGS) {
		thread->pollings[at] = polling;
		thread->polling_count += at == thread->polling_count;
	}
}

void pacing_keep_polling(struct worker_thread *thread, int64_t duration)
{
	neighbours_tell_reached(thread, MAX(thread->time, worker.script->end));
	for (int64_t end = time_now() + duration; time_now() < end; nap(SHORT_NAP))
		keep_polling(thread);
}

void pacing_idle(int64_t duration)
{
	bool stuck = neighbours_look(NULL, false).stuck;

	if (stuck)
		backend_poll_all();
	nap(crowds_nap(stuck ? SHORT_NAP : duration));
}

void pacing_await_partners(struct worker_thread *thread, int64_t time)
{
	struct wait wait = wait_start(thread, REQUIRED);

	/* They may have to go past our own time, so they cannot wait for us. */
	neighbours_tell_reached(thread, MAX(time, thread->time));
	while (neighbours_look(thread, true).horizon < time) {
		struct neighbours neighbours = neighbours_look(thread, false);
		int64_t now = time_now();

		if (neighbours.movement != wait.movement || !neighbours.stuck)
			wait.last_movement = now;
		wait.movement = neighbours.movement;
		/* A partner that stays stuck needs something that we did only later. */
		if (now - wait.last_movement > REQUIRED / 4)
			break;
		beat(thread);
		if (neighbours.late)
			poll_for_partners(thread);
		pacing_idle(now - wait.start > SPINNING ? SHORT_NAP : 0);
	}
}

struct wait wait_start(struct worker_thread *thread, int64_t longest)
{
	int64_t now = thread->last_look = time_now();

	if (thread->told < thread->wanted)
		neighbours_tell_reached(thread, thread->wanted);
	/* The steps after the wait will then need no look. */
	if (!worker.crowd && thread->horizon - LOCAL_SLACK < thread->wanted)
		renew_horizon(thread);
	return (struct wait){.thread = thread,
			     .longest = longest,
			     .start = now,
			     .last_movement = now,
			     .last_beat = now};
}

static void escalate(struct wait *wait, int64_t overrun)
{
	struct worker_thread *thread = wait->thread;
	int64_t patience = MIN(thread->patience, wait->longest / 8);

	wait->widened = overrun > patience;
	if (overrun > 4 * patience)
		wait->delay = DELAY_RELEASED;
	else if (overrun > 2 * patience)
		wait->delay = DELAY_STUCK;
	else if (overrun > MIN(LATENESS, patience))
		wait->delay = DELAY_LATE;
	neighbours_tell_delay(thread, wait->delay);
}

bool wait_continue(struct wait *wait)
{
	int64_t now = time_now(), waited = now - wait->start;
	uint64_t beats;

	if (waited < MIN(USUAL_WAIT, wait->longest)) {
		keep_polling(wait->thread);
		return true;
	}

	struct neighbours neighbours = neighbours_look(wait->thread, false);

	/* Others moving on do not bring what may never come. */
	if (neighbours.movement != wait->movement && wait->longest == REQUIRED)
		wait->last_movement = now;
	wait->movement = neighbours.movement;
	/* Time in which a partner had no CPU, or was inside a slow call, hardly counts. */
	if (!neighbours_pulse(wait->thread, &beats) || beats != wait->beats) {
		wait->overrun += MIN(now - wait->last_beat, 2 * LONG_NAP);
		wait->last_beat = now;
	}
	wait->beats = beats;
	escalate(wait, MAX(wait->overrun, waited / 16));
	keep_polling(wait->thread);
	if (wait->delay)
		poll_for_partners(wait->thread);
	if (wait->widened || neighbours.stuck)
		backend_poll_all();
	nap(waited > SPINNING ? SHORT_NAP : 0);
	return now - wait->last_movement < wait->longest;
}

/* A provider that needs more polling than the recorded one will need it again. */
void wait_end(struct wait *wait)
{
	struct worker_thread *thread = wait->thread;

	if (wait->widened)
		thread->patience = MAX(thread->patience * 3 / 4, LEAST_PATIENCE);
	if (wait->delay == DELAY_RELEASED && wait->longest == REQUIRED) {
		worker.board.processes[worker.script->process].order_given_up++;
	}
	if (wait->delay)
		neighbours_tell_delay(thread, DELAY_NONE);
}
