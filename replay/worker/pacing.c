#include "replay/worker/pacing.h"

#include <sys/param.h>

/* Steps closer than this have no clear order. News from another machine takes longer to come. */
#define LOCAL_SLACK (2 * MICROSECOND)
#define REMOTE_SLACK (1 * MILLISECOND)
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

struct neighbours {
	int64_t horizon;   /* the time that they allow us to go to */
	uint64_t movement; /* changes when any of them gets on */
	bool provisional;  /* some have let go for the moment */
	bool late, stuck;
	uint64_t beats;
	bool has_pulse;
};

static void look_at(struct neighbours *found, const struct player *self, size_t process,
		    bool strictly)
{
	const struct share *share = plan_array(worker.plan, shares, struct share) + process;
	int64_t slack = worker.board.is_remote[process] ? REMOTE_SLACK : LOCAL_SLACK;

	if (strictly || process == worker.plan->process)
		slack = 0;
	for (uint32_t i = share->first_thread; i < share[1].first_thread; i++) {
		const struct thread_cell *cell = &worker.board.threads[i];
		int64_t reached = cell->reached;
		uint64_t distress = cell->distress;

		if (self && cell == self->cell)
			continue;
		found->movement += (uint64_t)reached;
		found->late |= distress >= DISTRESS_LATE;
		found->stuck |= distress >= DISTRESS_STUCK;
		if (!worker.board.is_remote[process] && reached != INT64_MAX) {
			found->beats += worker.board.pulses[i].beats;
			found->has_pulse = true;
		}
		if (reached < INT64_MAX - slack && (strictly || distress != DISTRESS_RELEASED))
			found->horizon = MIN(found->horizon, reached + slack);
		else if (distress == DISTRESS_RELEASED)
			found->provisional = true;
	}
}

static struct neighbours look_around(const struct player *self, bool strictly)
{
	const uint64_t *partners = plan_array(worker.plan, partners, uint64_t);
	struct neighbours found = {.horizon = INT64_MAX};

	look_at(&found, self, worker.plan->process, strictly);
	for (size_t i = 0; i < worker.plan->partners.count; i++)
		look_at(&found, self, partners[i], strictly);
	return found;
}

static void nap(int64_t duration)
{
	worker_obey_halt();
	if (duration <= 0 && !worker.crowded)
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

static void beat(const struct player *player)
{
	advance(&worker.board.pulses[player->cell - worker.board.threads].beats);
}

/*
 * The program's loop would have gone round again, and a poll is stamped when it returns, so the
 * next one may have begun long before.
 */
static void lend_a_hand(struct player *player)
{
	for (const struct habit *habit = player->former;
	     habit < player->former + player->former_count; habit++)
		if (habit->queue && habit->until >= player->cell->reached - RECENTLY)
			queues_poll(habit->queue, habit->call, habit->count);
	if (player->upcoming &&
	    player->cell->reached - MIN(player->horizon, player->cell->reached) < SLOWEST_POLL)
		queues_nudge(player->upcoming);
}

static void practise_habits(struct player *player)
{
	beat(player);
	for (struct habit *habit = player->habits; habit < player->habits + player->habit_count;
	     habit++) {
		script_mark(habit->site, 0);
		if (habit->queue)
			queues_poll(habit->queue, habit->call, habit->count);
		else if (player->hopeless && posts_try(player->hopeless))
			player->hopeless = NULL;
	}
}

static int64_t habit_interval(const struct player *player)
{
	int64_t interval = LONG_NAP;

	for (unsigned i = 0; i < player->habit_count; i++)
		interval = MIN(interval, player->habits[i].interval);
	return interval;
}

static bool keeps_pace(int64_t time)
{
	return !worker.board.head->fast || time >= worker.plan->waits_matter_from;
}

/* The real time before which a recorded time may not come. */
static int64_t due(struct player *player, int64_t time, int64_t now)
{
	int64_t gap = time - player->position;
	int64_t least = gap > LONGEST_GAP ? now + MIN(gap, KEPT_OF_PAUSE) : 0;

	if (!keeps_pace(player->position))
		player->lag = now - player->position;
	player->lag = MAX(player->lag, now - player->position - MOST_CATCHING_UP);
	return keeps_pace(time) ? MAX(least, time + player->lag) : least;
}

/* Whether that time has come, by what is known without a look at the clock or at the partners. */
static bool has_come(const struct player *player, int64_t time)
{
	return time <= player->horizon && time - player->position <= LONGEST_GAP &&
	       (!keeps_pace(time) ||
		(keeps_pace(player->position) && time + player->lag <= player->last_look));
}

static void watch_for(struct player *player, int64_t time)
{
	int64_t start = player->last_look = time_now(), deadline = due(player, time, start);

	for (int64_t now = start; now < deadline || player->horizon < time; now = time_now()) {
		struct neighbours neighbours = look_around(player, false);

		player->horizon = MAX(worker.plan->start - 1,
				      neighbours.provisional ? MIN(neighbours.horizon, time)
							     : neighbours.horizon);
		if (now >= deadline && player->horizon >= time)
			break;
		practise_habits(player);
		if (neighbours.late && player->horizon < time)
			lend_a_hand(player);
		if (neighbours.stuck)
			queues_poll_all();
		/* Napping at the recorded pace is progress, as far as the watchdog goes. */
		if (now < deadline)
			advance(&player->cell->moves);

		int64_t left = deadline - now;

		if (left > SPINNING)
			nap(MIN(left - SPINNING / 2,
				neighbours.stuck ? SHORT_NAP : habit_interval(player)));
		else
			nap(left <= 0 && now - MAX(start, deadline) > SPINNING ? SHORT_NAP : 0);
	}
}

static void wait_until(struct player *player, int64_t time)
{
	/* Whoever sees this time sees all that was done before it. */
	atomic_store_explicit(&player->cell->reached, time, memory_order_release);
	if (!has_come(player, time))
		watch_for(player, time);
	player->position = MAX(player->position, time);
}

void pacing_start(struct player *player)
{
	player->position = worker.plan->start;
	player->lag = time_now() - player->position;
	player->horizon = player->position - 1;
	player->patience = FIRST_PATIENCE;
}

static void end_habit(struct player *player, unsigned index)
{
	unsigned at = 0;

	while (at < player->former_count && player->former[at].queue != player->habits[index].queue)
		at++;
	if (at < MAX_HABITS) {
		player->former[at] = player->habits[index];
		player->former_count += at == player->former_count;
	}
	player->habits[index] = player->habits[--player->habit_count];
}

void pacing_take_turn(struct player *player, int64_t time)
{
	time = MIN(time, worker.plan->cutoff);
	for (unsigned ended = 0; player->habit_count; ended = 0) {
		for (unsigned i = 1; i < player->habit_count; i++)
			if (player->habits[i].until < player->habits[ended].until)
				ended = i;
		if (player->habits[ended].until >= time - LONGEST_GAP)
			break;
		if (player->habits[ended].until > player->position)
			wait_until(player, player->habits[ended].until);
		end_habit(player, ended);
	}
	wait_until(player, time);
	advance(&player->cell->moves);
	worker_obey_halt();
}

void pacing_add_habit(struct player *player, struct habit habit)
{
	unsigned at = 0;

	while (at < player->habit_count && player->habits[at].queue != habit.queue)
		at++;
	if (at < player->habit_count)
		habit.until = MAX(habit.until, player->habits[at].until);
	if (habit.interval < SHORT_NAP)
		habit.interval = 0;
	if (at < MAX_HABITS) {
		player->habits[at] = habit;
		player->habit_count += at == player->habit_count;
	}
}

void pacing_idle(int64_t duration)
{
	bool stuck = look_around(NULL, false).stuck;

	if (stuck)
		queues_poll_all();
	nap(stuck ? SHORT_NAP : duration);
}

void pacing_await_partners(struct player *player, int64_t time)
{
	struct vigil vigil = vigil_start(player, REQUIRED);

	/* They may have to go past our own time, so they cannot wait for us. */
	player->cell->reached = MAX(time, player->position);
	while (look_around(player, true).horizon < time) {
		struct neighbours neighbours = look_around(player, false);
		int64_t now = time_now();

		if (neighbours.movement != vigil.movement || !neighbours.stuck)
			vigil.last_movement = now;
		vigil.movement = neighbours.movement;
		/* A partner that stays stuck needs something that we did only later. */
		if (now - vigil.last_movement > REQUIRED / 4)
			break;
		beat(player);
		if (neighbours.late)
			lend_a_hand(player);
		pacing_idle(now - vigil.start > SPINNING ? SHORT_NAP : 0);
	}
}

struct vigil vigil_start(struct player *player, int64_t longest)
{
	int64_t now = time_now();

	return (struct vigil){.player = player,
			      .longest = longest,
			      .start = now,
			      .last_movement = now,
			      .last_beat = now};
}

static void escalate(struct vigil *vigil, int64_t overrun)
{
	struct player *player = vigil->player;
	int64_t patience = MIN(player->patience, vigil->longest / 8);

	vigil->widened = overrun > patience;
	if (overrun > 4 * patience)
		vigil->distress = DISTRESS_RELEASED;
	else if (overrun > 2 * patience)
		vigil->distress = DISTRESS_STUCK;
	else if (overrun > MIN(LATENESS, patience))
		vigil->distress = DISTRESS_LATE;
	if (player->cell->distress != vigil->distress)
		player->cell->distress = vigil->distress;
}

bool vigil_continue(struct vigil *vigil)
{
	struct neighbours neighbours = look_around(vigil->player, false);
	int64_t now = time_now(), waited = now - vigil->start;

	/* Others moving on do not bring what may never come. */
	if (neighbours.movement != vigil->movement && vigil->longest == REQUIRED)
		vigil->last_movement = now;
	vigil->movement = neighbours.movement;
	/* Time in which a partner had no CPU, or was inside a slow call, hardly counts. */
	if (neighbours.beats != vigil->beats || !neighbours.has_pulse) {
		vigil->overrun += MIN(now - vigil->last_beat, 2 * LONG_NAP);
		vigil->last_beat = now;
	}
	vigil->beats = neighbours.beats;
	escalate(vigil, MAX(vigil->overrun, waited / 16));
	practise_habits(vigil->player);
	if (vigil->distress)
		lend_a_hand(vigil->player);
	if (vigil->widened || neighbours.stuck)
		queues_poll_all();
	nap(waited > SPINNING ? SHORT_NAP : 0);
	return now - vigil->last_movement < vigil->longest;
}

/* A provider that needs more polling than the recorded one will need it again. */
void vigil_end(struct vigil *vigil)
{
	struct player *player = vigil->player;

	if (vigil->widened)
		player->patience = MAX(player->patience * 3 / 4, LEAST_PATIENCE);
	if (vigil->distress == DISTRESS_RELEASED && vigil->longest == REQUIRED) {
		worker.board.processes[worker.plan->process].let_go++;
	}
	if (vigil->distress)
		player->cell->distress = DISTRESS_NONE;
}
