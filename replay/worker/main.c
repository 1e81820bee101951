/* fabtape-replay-API SCRATCH PROCESS, as `fabtape replay` starts it. */
#include "base/message.h"
#include "format/names.h"
#include "replay/worker/pacing.h"

#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_ARENA (UINT64_C(16) << 30)
#define LAST_WRITES_LAND (5 * MILLISECOND)

enum { ITEMS_PER_RELEASE = 1 << 16 };

struct worker worker;

static _Thread_local bool unlocked;

static struct process_cell *own_cell(void)
{
	return &worker.board.processes[worker.plan->process];
}

/* Like the program, a worker that hangs is killed, and that tells the checker that it waited. */
static _Noreturn void leave(bool hung, int status)
{
	own_cell()->stage = STAGE_DONE;
	backend_leave();
	if (hung)
		raise(SIGKILL);
	_exit(status);
}

void worker_stop(enum outcome outcome, struct phrase message)
{
	board_halt(&worker.board, worker.plan->process, outcome, message);
	leave(outcome == OUTCOME_GAVE_UP, 0);
}

void worker_diverge(const char *pattern, ...)
{
	struct phrase message;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(message.text, sizeof(message.text), pattern, arguments);
	va_end(arguments);
	worker_stop(OUTCOME_DIVERGED, message);
}

void worker_require(const struct record *record, int64_t result)
{
	/* Only a fatal call is made again after it failed, and the worker ends as the program did.
	 */
	if (result < 0 && record->result < 0 && !record_unfinished(record)) {
		board_halt(&worker.board, worker.plan->process, OUTCOME_RAN, (struct phrase){{0}});
		leave(false, EXIT_FAILURE);
	}
	if (result < 0 && record->result >= 0)
		worker_diverge(
			"%s failed with %s; it had succeeded at %.6f s of the recording",
			call_table[record->call].name,
			name_result(&(struct record){.call = record->call, .result = result}).text,
			(double)record->time / SECOND);
}

struct iovec worker_reserve(struct player *player, const struct region_record *record)
{
	uint64_t before = script_note_with(player, NOTE_FATAL)->value;
	size_t len = MAX(MIN(before, MAX_ARENA) + MIN(record->len, MAX_ARENA), 1);
	void *memory = len > MAX_ARENA ? MAP_FAILED
				       : mmap(NULL, len, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		worker_diverge("no room to register %s; a replay allows %s",
			       phrase_size(before + record->len).text, phrase_size(MAX_ARENA).text);
	return (struct iovec){memory, len};
}

void worker_obey_halt(void)
{
	if (worker.board.head->halted)
		leave(false, worker.error_completions > worker.plan->error_completions);
}

void worker_passed(uint64_t item)
{
	if (item % ITEMS_PER_RELEASE == ITEMS_PER_RELEASE - 1)
		madvise((void *)worker.plan, worker.plan->size, MADV_DONTNEED);
}

void worker_published(void)
{
	own_cell()->published++;
}

void provider_enter(void)
{
	if (worker.threaded && worker.concurrent) {
		worker.in_provider++;
		pthread_mutex_unlock(&worker.lock);
		unlocked = true;
	}
}

void provider_leave(void)
{
	if (unlocked) {
		unlocked = false;
		worker.in_provider--;
		pthread_mutex_lock(&worker.lock);
	}
}

static void load(const char *scratch, size_t process)
{
	struct phrase error = phrase("no plan in %s; fabtape replay starts this program", scratch);
	struct mapping file = {0};
	struct tape *tape = NULL;

	if (file_map(plan_path(scratch, process).text, &file) && file.size >= sizeof(struct plan))
		tape = tape_open(script_path(scratch, process).text, &error);

	const struct plan *plan = (const struct plan *)file.data;

	if (!plan || !tape || !board_open(&worker.board, scratch, plan->board, false))
		die("%s", error.text);
	worker.plan = plan;
	worker.tape = tape;
	tape->timebase = plan->timebase;
	if (worker.plan->has_unknown_calls)
		worker_diverge("its tape holds calls that this version of fabtape does not know");
	if (worker.plan->uses_both)
		worker_diverge("it sends through both libfabric and verbs, and a replay takes one");
	if (worker.plan->arena_size > MAX_ARENA)
		worker_diverge("peers touch %s of its memory; a replay allows %s",
			       phrase_size(worker.plan->arena_size).text,
			       phrase_size(MAX_ARENA).text);
	worker.arena = mmap(NULL, worker.plan->arena_size + 1, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (worker.arena == MAP_FAILED)
		worker_diverge("no room for %s of memory",
			       phrase_size(worker.plan->arena_size).text);
}

static bool is_crowded(void)
{
	const struct share *shares = plan_array(worker.plan, shares, struct share);
	size_t threads = 0;
	cpu_set_t cpus;

	/* One thread of each tape stands for the records that belong to none. */
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		if (!worker.board.is_remote[i])
			threads += shares[i + 1].first_thread - shares[i].first_thread - 1;
	return worker.threaded || sched_getaffinity(0, sizeof(cpus), &cpus) ||
	       threads > (size_t)CPU_COUNT(&cpus);
}

static void meet(enum stage stage)
{
	own_cell()->stage = stage;
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		while (worker.board.processes[i].stage < stage)
			pacing_idle(200 * MICROSECOND);
}

static void *play(void *argument)
{
	struct player *player = argument;

	pthread_mutex_lock(&worker.lock);
	pacing_start(player);
	script_play(player);
	player->cell->reached = INT64_MAX;
	pthread_mutex_unlock(&worker.lock);
	return NULL;
}

static struct player *cast_players(void)
{
	const struct share *share =
		plan_array(worker.plan, shares, struct share) + worker.plan->process;
	const struct note *notes = plan_array(worker.plan, notes, struct note);
	struct player *players = allocate(worker.tape->threads.count, sizeof(*players));
	size_t cast = 0;

	for (size_t i = 0; i < worker.tape->threads.count; i++) {
		const struct tape_thread *thread = &worker.tape->threads.items[i];
		struct player *player = &players[i];

		cursor_start(&player->cursor, worker.tape, thread);
		player->cell = &worker.board.threads[share->first_thread + i];
		player->note = notes;
		player->notes_end = notes + worker.plan->notes.count;
		for (const struct note *beyond = player->notes_end; player->note < beyond;) {
			const struct note *middle = player->note + (beyond - player->note) / 2;

			if (middle->thread < thread->id)
				player->note = middle + 1;
			else
				beyond = middle;
		}
		if (thread->id == THREAD_NONE)
			player->cell->reached = INT64_MAX;
		else
			player->audits = !cast++;
	}
	worker.threaded = cast > 1;
	return players;
}

static void play_all(struct player *players)
{
	size_t count = worker.tape->threads.count;

	for (size_t i = 0; i < count; i++)
		if (players[i].cell->reached != INT64_MAX &&
		    pthread_create(&players[i].thread, NULL, play, &players[i]))
			worker_diverge("cannot start %zu threads", count);
	/* Not joined: a thread may stay in a call that never returned to the program either. */
	for (size_t i = 0; i < count; i++) {
		while (players[i].cell->reached != INT64_MAX) {
			pthread_mutex_unlock(&worker.lock);
			time_sleep(MILLISECOND);
			pthread_mutex_lock(&worker.lock);
		}
	}
}

static void audit_the_rest(void)
{
	for (int64_t end = time_now() + LAST_WRITES_LAND;
	     audit_due() == INT64_MAX && time_now() < end && worker.plan->audits.count &&
	     !worker.plan->hung;)
		queues_poll_all();
	while (audits_left())
		audit_next();
	backend_finish();
}

/* Then the program would have gone on, and what its other processes wait for would have come. */
static bool anybody_surprised(void)
{
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		if (worker.board.processes[i].surprised)
			return true;
	return false;
}

int main(int count, char **arguments)
{
	if (count != 3)
		die("fabtape replay starts this program; it is not for use by hand");
	/* Naps are short, and the default slack would double them. */
	prctl(PR_SET_TIMERSLACK, 1000UL);
	worker.concurrent = true;
	pthread_mutex_init(&worker.lock, NULL);
	pthread_mutex_lock(&worker.lock);
	load(arguments[1], strtoul(arguments[2], NULL, 10));
	backend_load();

	struct player *players = cast_players();

	worker.crowded = is_crowded();
	meet(STAGE_READY);
	play_all(players);
	while (time_now() < worker.blocked_until && !worker.surprised)
		pacing_idle(MILLISECOND);
	own_cell()->surprised = worker.surprised || backend_holds_surprises();
	meet(STAGE_FINISHED);
	audit_the_rest();
	leave(worker.plan->hung && !anybody_surprised(),
	      worker.plan->failed || worker.error_completions > worker.plan->error_completions);
}
