/* fabtape-replay-API SCRATCH PROCESS, as `fabtape replay` starts it. */
#include "base/message.h"
#include "format/names.h"
#include "replay/worker/backend.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LAST_WRITES_LAND (5 * MILLISECOND)

struct worker worker;

static _Thread_local bool unlocked;

static struct process_cell *own_cell(void)
{
	return &worker.board.processes[worker.script->process];
}

/* Like the program, a worker that hangs is killed, and that tells the checker that it waited. */
static _Noreturn void leave(bool hung, int status)
{
	own_cell()->stage = STAGE_DONE;
	if (hung)
		raise(SIGKILL);
	_exit(status);
}

void worker_stop(enum outcome outcome, struct phrase message)
{
	board_halt(&worker.board, worker.script->process, outcome, message);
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

void worker_adapt(const char *pattern, ...)
{
	struct phrase change;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(change.text, sizeof(change.text), pattern, arguments);
	va_end(arguments);
	adaptations_add(&own_cell()->adapted, change);
}

void worker_note_file(const char *name)
{
	FILE *list = fopen(board_files_path(worker.scratch, worker.script->process).text, "ae");

	if (!list)
		return;
	fprintf(list, "%s\n", name);
	fclose(list);
}

void worker_refuse(const struct record *record)
{
	worker_diverge("%s cannot be replayed", call_table[record->call].name);
}

bool worker_fails_as_program(const struct record *record, int64_t result)
{
	return result < 0 && record->call == worker.script->fatal_call &&
	       result == worker.script->fatal_result;
}

void worker_note_paid(void)
{
	own_cell()->paid = ++worker.paid >= worker.script->owed;
}

void worker_require(const struct record *record, int64_t result)
{
	/* Only a fatal call is made again after it failed, and the worker ends as the program did.
	 */
	if (worker_fails_as_program(record, result) ||
	    (result < 0 && record->result < 0 && !record_unfinished(record))) {
		board_halt(&worker.board, worker.script->process, OUTCOME_RAN,
			   (struct phrase){{0}});
		leave(false, EXIT_FAILURE);
	}
	if (result < 0 && record->result >= 0)
		worker_diverge(
			"%s failed with %s; it had succeeded at %.6f s of the recording",
			call_table[record->call].name,
			name_result(&(struct record){.call = record->call, .result = result}).text,
			(double)record->time / SECOND);
}

void worker_obey_halt(void)
{
	if (worker.board.head->halted)
		leave(false, worker.error_completions > worker.script->error_completions);
}

void recorder_label(uint64_t site, uint64_t label)
{
	static _Thread_local uint64_t next;

	next = label;
	if (worker.hooks)
		worker.hooks->label(site, &next, label != 0);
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
	struct phrase error =
		phrase("no script in %s; fabtape replay starts this program", scratch);

	worker.scratch = scratch;
	worker.script = script_open(scratch, process);
	worker.tape =
		worker.script ? tape_open(script_tape_path(scratch, process).text, &error) : NULL;
	if (!worker.tape || !board_open(&worker.board, scratch, worker.script->board, false))
		die("%s", error.text);
	own_cell()->paid = !worker.script->owed;
	if (worker.script->obstacle.text[0])
		worker_stop(OUTCOME_DIVERGED, worker.script->obstacle);
	if (worker.script->arena_size > MAX_MEMORY)
		worker_diverge("peers touch %s of its memory; a replay allows %s",
			       phrase_size(worker.script->arena_size).text,
			       phrase_size(MAX_MEMORY).text);
	worker.arena = mmap(NULL, worker.script->arena_size + 1, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (worker.arena == MAP_FAILED)
		worker_diverge("no room for %s of memory",
			       phrase_size(worker.script->arena_size).text);
}

void worker_end_in_call(void)
{
	own_cell()->message = phrase("its last call never returned");
	own_cell()->outcome = OUTCOME_GAVE_UP;
	own_cell()->stage = STAGE_FINISHED;
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		while (worker.board.processes[i].stage < STAGE_FINISHED &&
		       !worker.board.head->halted)
			time_sleep(MILLISECOND);
	leave(true, 0);
}

static void meet(enum stage stage)
{
	own_cell()->stage = stage;
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		while (worker.board.processes[i].stage < stage)
			pacing_idle(200 * MICROSECOND);
}

/* Then the program would have gone on, and what its other processes wait for would have come. */
static bool anybody_got_more(void)
{
	for (size_t i = 0; i < worker.board.shape.processes; i++)
		if (worker.board.processes[i].got_more)
			return true;
	return false;
}

static void check_last_writes(void)
{
	const struct script *script = worker.script;
	const struct write_check *checks = script_array(script, timed_checks, struct write_check);
	/* A poll now would end a wait that is to last to the end. */
	bool polls =
		script->timed_checks.count && (!script_ends_waiting(script) || anybody_got_more());

	for (int64_t end = time_now() + LAST_WRITES_LAND; polls && time_now() < end;)
		backend_poll_all();
	for (size_t i = script_timed_steps(script); i < script->timed_checks.count; i++)
		inspect_write(&checks[i]);
	backend_finish();
}

/* A failure tells the checker that errors and waits mattered, so the same must have happened. */
static bool has_reason_to_fail(void)
{
	const struct script *script = worker.script;

	return worker.error_completions > script->error_completions ||
	       (script->gave_up &&
		(script->error_completions ? worker.error_completions : !anybody_got_more()));
}

void worker_finish(void)
{
	while (time_now() < worker.blocked_until && !worker.got_more)
		pacing_idle(MILLISECOND);
	own_cell()->got_more = worker.got_more || backend_has_unawaited();
	if (worker.script->leaves_early)
		leave(false, 0);
	meet(STAGE_FINISHED);
	check_last_writes();
	leave(worker.script->hung && !anybody_got_more(), has_reason_to_fail());
}

int main(int count, char **arguments)
{
	if (count != 3)
		die("fabtape replay starts this program; it is not for use by hand");
	/* Naps are short, and the default slack would double them. */
	prctl(PR_SET_TIMERSLACK, 1000UL);
	worker.concurrent = true;
	worker.lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	pthread_mutex_lock(&worker.lock);
	load(arguments[1], strtoul(arguments[2], NULL, 10));
	backend_load();
	threads_prepare();
	meet(STAGE_READY);
	threads_run();
}
