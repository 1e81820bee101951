#include "replay/worker/neighbours.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the next in line. To sleep and to be woken takes about as long. */
#define SPINNING (10 * MICROSECOND)

/* The worker's own comes last. */
static size_t process_at(size_t index)
{
	return index < worker.script->partners.count
		       ? script_array(worker.script, partners, uint64_t)[index]
		       : worker.script->process;
}

static const struct share *share_of(size_t process)
{
	return script_array(worker.script, shares, struct share) + process;
}

static void note_one(struct neighbours *found, const struct thread_cell *cell, int64_t reached,
		     int64_t slack)
{
	if (reached + slack < found->horizon) {
		found->rival = (struct rival){cell, slack, found->horizon};
		found->horizon = reached + slack;
	} else if (reached + slack < found->rival.horizon_of_rest) {
		found->rival.horizon_of_rest = reached + slack;
	}
}

static void look_at(struct neighbours *found, const struct worker_thread *self, size_t process,
		    bool strictly)
{
	const struct thread_cell *cells = worker.board.threads, *own = self ? self->cell : NULL,
				 *end = cells + share_of(process)[1].first_thread;
	bool is_remote = worker.board.is_remote[process];
	int64_t slack = strictly || process == worker.script->process ? 0
			: is_remote				      ? REMOTE_SLACK
								      : LOCAL_SLACK;
	int64_t needed = self && !is_remote ? self->wanted - slack : INT64_MIN;
	uint64_t movement = 0;

	for (const struct thread_cell *cell = cells + share_of(process)->first_thread; cell < end;
	     cell++) {
		int64_t reached = cell->reached;
		uint64_t delay = cell->delay;

		if (cell == own)
			continue;
		movement += (uint64_t)reached;
		/* Most of a crowd, at once. */
		if (!delay && reached >= MAX(needed, found->rival.horizon_of_rest - slack))
			continue;
		found->late |= delay >= DELAY_LATE;
		found->stuck |= delay >= DELAY_STUCK;
		found->provisional |= delay == DELAY_RELEASED;
		if (reached >= INT64_MAX - slack || (!strictly && delay == DELAY_RELEASED))
			continue;
		note_one(found, cell, reached, slack);
		if (reached < needed && (!found->ahead++ || reached > found->last.reached))
			found->last =
				(struct predecessor){(uint32_t)(cell - cells), reached, needed};
	}
	found->movement += movement;
}

struct neighbours neighbours_look(const struct worker_thread *self, bool strictly)
{
	struct neighbours found = {.horizon = INT64_MAX, .rival.horizon_of_rest = INT64_MAX};

	for (size_t i = 0; i <= worker.script->partners.count; i++)
		look_at(&found, self, process_at(i), strictly);
	return found;
}

bool neighbours_pulse(const struct worker_thread *self, uint64_t *beats)
{
	bool runs = false;

	*beats = 0;
	for (size_t i = 0; i <= worker.script->partners.count; i++) {
		const struct share *share = share_of(process_at(i));

		if (worker.board.is_remote[process_at(i)])
			continue;
		for (uint32_t at = share->first_thread; at < share[1].first_thread; at++) {
			const struct thread_cell *cell = &worker.board.threads[at];

			if (cell != self->cell && cell->reached != INT64_MAX) {
				*beats += worker.board.pulses[at].beats;
				runs = true;
			}
		}
	}
	return runs;
}

static void spin_until_reached(const struct thread_cell *cell, int64_t time)
{
	for (int64_t end = time_now() + SPINNING; cell->reached < time && time_now() < end;)
		;
}

int64_t neighbours_await_rival(const struct worker_thread *self)
{
	struct rival rival = self->rival;

	if (!rival.cell || rival.horizon_of_rest < self->wanted)
		return self->horizon;
	if (rival.cell->reached < self->wanted - rival.slack) {
		pthread_mutex_unlock(&worker.lock);
		spin_until_reached(rival.cell, self->wanted - rival.slack);
		pthread_mutex_lock(&worker.lock);
	}

	int64_t reached = rival.cell->reached;

	return MAX(self->horizon, MIN(reached, rival.horizon_of_rest - rival.slack) + rival.slack);
}

static bool holds_back(struct predecessor last)
{
	const struct thread_cell *cell = &worker.board.threads[last.thread];

	return cell->reached < last.needed && cell->delay != DELAY_RELEASED;
}

void neighbours_sleep(const struct neighbours *neighbours, int64_t longest)
{
	struct predecessor last = neighbours->last;
	struct pulse_cell *pulse = &worker.board.pulses[last.thread];

	pthread_mutex_unlock(&worker.lock);

	uint32_t wakings = pulse->wakings;

	for (int64_t awaited = pulse->awaited;
	     !atomic_compare_exchange_weak(&pulse->awaited, &awaited, MIN(awaited, last.needed));)
		;
	/* It either sees what we await, or we see here how far it is. */
	if (holds_back(last))
		syscall(SYS_futex, &pulse->wakings, FUTEX_WAIT, wakings,
			&(struct timespec){longest / SECOND, longest % SECOND}, NULL, 0);
	pthread_mutex_lock(&worker.lock);
}

static void wake(struct pulse_cell *pulse)
{
	if (pulse->awaited == INT64_MAX)
		return;
	pulse->awaited = INT64_MAX;
	pulse->wakings++;
	syscall(SYS_futex, &pulse->wakings, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

void neighbours_tell_reached(struct worker_thread *thread, int64_t time)
{
	thread->told = time;
	/* Whoever sees this time sees all that was done before it. */
	atomic_store_explicit(&thread->cell->reached, time, memory_order_release);
	if (!worker.crowd)
		return;
	atomic_thread_fence(memory_order_seq_cst);
	if (time >= thread->pulse->awaited)
		wake(thread->pulse);
}

void neighbours_tell_delay(struct worker_thread *thread, enum delay delay)
{
	if (thread->cell->delay == delay)
		return;
	thread->cell->delay = delay;
	if (delay)
		wake(thread->pulse);
	/* A late thread may need a partner to poll, whoever that one sleeps on. */
	for (size_t i = 0; delay && worker.script->partners.count && i < worker.board.shape.threads;
	     i++)
		wake(&worker.board.pulses[i]);
}
