/*
 * The watcher of `record --hang-after`. It follows all descendants of `record`, and puts the stacks
 * of those that make no progress on their tapes.
 *
 * It is a program of its own, so that `record` needs no libunwind, and never mistakes a stop for
 * tracing for one of job control. It starts with all signals blocked, and ends when its input does.
 */
#include "base/file.h"
#include "base/message.h"
#include "runtime/supervisor/process.h"
#include "runtime/watcher/family.h"
#include "runtime/watcher/journal.h"
#include "runtime/watcher/outside_tape.h"
#include "runtime/watcher/own_tape.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_NAP (200 * MILLISECOND)
/* Gaps between rounds double from the first to the last; or are the user's time, if beyond those.
 */
#define FIRST_GAP SECOND
#define LAST_GAP (60 * SECOND)
/* A process gets so many bytes at once, and then a KiB a minute. */
#define TIME_PER_BYTE (60 * SECOND / 1024)
enum { FREE_BYTES = 256 * 1024 };
/* A process runs for at least this many times as long as its threads were stopped. */
enum { REST_FACTOR = 50 };
enum { MAX_WATCHED = 4096, MAX_DEPTH = 16 };

struct watched {
	pid_t pid, inner_pid; /* the second in its own namespace */
	uint64_t birth;	      /* tells it from a later process with its number */
	struct clock_reading start;

	int64_t progress;	/* the tick of its last */
	int64_t due, gap;	/* of the next round, and after that */
	int64_t next_check;	/* for progress */
	int64_t rested, paid;	/* when its last round's time, and all its bytes, are made up for */
	struct capture capture; /* the last */
	struct journal journal;
	char *tape; /* its own */
	struct outside_tape outside;
};

static struct {
	struct options options;
	int64_t hang_after, started;
	struct map processes;
	bool refused;
} watcher;

static bool dismissed(int64_t wait)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
		    (int)(wait / MILLISECOND)) > 0;
}

/* Each rank may have a watcher, and the one that makes this file speaks for all. */
static bool is_first_to_tell(void)
{
	char *path = format("%s/.%s.no-ptrace", watcher.options.output, watcher.options.job);
	struct stat status;

	/* A launcher may give a later job the same name. */
	if (!stat(path, &status) && status.st_mtime * SECOND < watcher.started - 60 * SECOND)
		unlink(path);
	folder_make(watcher.options.output);

	int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool first = file >= 0 || errno != EEXIST;

	if (file >= 0)
		close(file);
	free(path);
	return first;
}

static struct phrase why_refused(pid_t pid, int error)
{
	long scope = strtol(read_start("/proc/sys/kernel/yama/ptrace_scope").text, NULL, 10);

	if (process_status(pid, "TracerPid"))
		return phrase("a debugger or another tracer is attached to it");
	if (scope > 1)
		return phrase("ptrace is not allowed, since kernel.yama.ptrace_scope is %ld",
			      scope);
	return phrase("ptrace is not allowed (%s); %s may forbid it", strerror(error),
		      process_status(getpid(), "Seccomp:") ? "a seccomp filter"
		      : scope				   ? "kernel.yama.ptrace_scope"
							   : "its privileges or a security module");
}

static void tell_refusal(pid_t pid, int error)
{
	if (!watcher.refused && is_first_to_tell())
		complain("--hang-after cannot take the stacks of process %d: %s", pid,
			 why_refused(pid, error).text);
	watcher.refused = true;
}

static void start_afresh(struct watched *process, int64_t progressed)
{
	process->due = process->next_check = progressed + watcher.hang_after;
	process->gap = MIN(FIRST_GAP, watcher.hang_after);
}

static uint64_t birth_of(pid_t pid)
{
	uint64_t birth = 0;

	process_stat(pid, STAT_START, &birth, 1);
	return birth;
}

static void find_descendants(pid_t parent, unsigned depth)
{
	struct pids children = depth < MAX_DEPTH ? process_children(parent) : (struct pids){0};

	vector_each(child, &children.list) {
		if (is_part_of_fabtape(*child))
			continue;
		if (!map_get(&watcher.processes, (uint64_t)*child) &&
		    watcher.processes.count < MAX_WATCHED && process_living_thread(*child)) {
			struct watched *process =
				map_obtain(&watcher.processes, (uint64_t)*child, sizeof(*process));
			pid_t inner = (pid_t)process_status(*child, "NSpid");

			*process = (struct watched){*child, inner ? inner : *child,
						    birth_of(*child), .start = clock_read_both()};
			start_afresh(process, process->start.nanoseconds);
		}
		find_descendants(*child, depth + 1);
	}
	vector_free(&children.list);
}

/* Once it has a tape of its own, that takes over from ours. */
static void find_own_tape(struct watched *process)
{
	free(process->tape);
	process->tape = own_tape_find(&watcher.options, process->inner_pid);
	if (process->tape && process->outside.path) {
		journal_write(&process->journal, process->tape, false);
		outside_tape_remove(&process->outside);
	}
}

static bool helps_a_rank(pid_t pid)
{
	pid_t ancestor = pid;

	for (unsigned depth = 0; depth < MAX_DEPTH; depth++) {
		ancestor = (pid_t)process_status(ancestor, "PPid");

		struct watched *other = map_get(&watcher.processes, (uint64_t)ancestor);

		if (!other)
			break;
		find_own_tape(other);
		if (other->tape || other->outside.path)
			return is_helper_of(pid, ancestor);
	}
	return false;
}

static void write_round(struct watched *process, const struct images *images, int64_t tick)
{
	if (!process->tape && !process->outside.path &&
	    !outside_tape_create(&process->outside, &watcher.options, process->pid,
				 images_runtime(images), process->start))
		return;
	journal_add(&process->journal, process->pid, &process->capture, images, tick);

	size_t bytes = journal_write(&process->journal,
				     process->tape ? process->tape : process->outside.path,
				     !process->tape);
	int64_t now = time_now();

	process->paid = MAX(process->paid, now) + (int64_t)bytes * TIME_PER_BYTE;
	process->rested = now + MIN(process->capture.held * REST_FACTOR, LAST_GAP);
}

static void take_round(struct watched *process)
{
	bool has_tape = process->tape || process->outside.path;
	pid_t pid = process->pid;
	struct images images;

	if (!has_tape && (is_part_of_fabtape(pid) || is_plumbing(pid) || helps_a_rank(pid)))
		return;

	int refusal = images_open(&images, pid) ? 0 : errno;

	if (!refusal && process_status(pid, "TracerPid"))
		refusal = EPERM;
	if (!has_tape && is_wrapper(pid, &images)) {
		refusal = 0;
	} else if (!refusal && images.list.count) {
		int64_t tick = clock_ticks();

		capture_take(&process->capture, pid, &images);
		refusal = process->capture.refusal;
		if (process->capture.stacks.count)
			write_round(process, &images, tick);
	}
	if (refusal && refusal != ENOENT && refusal != ESRCH && process_living_thread(pid))
		tell_refusal(pid, refusal);
	images_close(&images);
}

static void check_progress(struct watched *process)
{
	find_own_tape(process);

	int64_t progress = process->tape ? own_tape_progress(&watcher.options, process->tape) : 0;
	struct clock_reading now = clock_read_both();
	double period = (double)(now.nanoseconds - process->start.nanoseconds) /
			(double)(now.ticks - process->start.ticks);

	if (progress > process->progress) {
		process->progress = progress;
		start_afresh(process,
			     now.nanoseconds -
				     (int64_t)((double)MAX(now.ticks - progress, 0) * period));
		journal_forget_rounds(&process->journal);
	}
	/* Job control is no hang. */
	if (process_is_stopped(process->pid))
		start_afresh(process, now.nanoseconds);
	process->due =
		MAX(process->due, MAX(process->rested, process->paid - FREE_BYTES * TIME_PER_BYTE));
	if (now.nanoseconds >= process->due) {
		take_round(process);
		process->due = time_now() + process->gap;
		process->gap = MIN(2 * process->gap, MAX(LAST_GAP, watcher.hang_after));
	}
	process->next_check = MIN(process->due, time_now() + watcher.hang_after);
}

static bool lives(const struct watched *process)
{
	return birth_of(process->pid) == process->birth &&
	       (thread_is_in(process->pid, process->pid, "RSD") ||
		process_living_thread(process->pid));
}

static void attend(struct watched *process)
{
	if (process->outside.path) {
		heartbeat_note(&process->outside.heartbeat, process->pid, time_now());
		find_own_tape(process);
	}
	if (time_now() >= process->next_check && !dismissed(0))
		check_progress(process);
	if (watcher.options.last && process->tape && process->journal.rounds.count)
		journal_write(&process->journal, process->tape, false);
}

static void part_from(void *value)
{
	struct watched *process = value;

	if (process->outside.path)
		find_own_tape(process);
	if (process->tape && process->journal.rounds.count)
		journal_write(&process->journal, process->tape, false);
	outside_tape_leave(&process->outside, process->pid, lives(process));
	journal_free(&process->journal);
	vector_free(&process->capture.stacks);
	free(process->tape);
	free(process);
}

static void attend_all(void)
{
	struct pids ended = {0};

	map_each(slot, &watcher.processes) {
		if (lives(slot->value))
			attend(slot->value);
		else
			vector_push(&ended.list, (pid_t)slot->key);
	}
	vector_each(pid, &ended.list)
		part_from(map_remove(&watcher.processes, (uint64_t)*pid));
	vector_free(&ended.list);
}

int main(void)
{
	struct rlimit files;

	close_files_from(STDERR_FILENO + 1);
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	options_read(&watcher.options);
	watcher.hang_after = parse_duration(option_value(OPTION_HANG_AFTER));
	watcher.started = time_on(CLOCK_REALTIME);
	if (watcher.hang_after < LEAST_HANG_AFTER)
		die("this program is for fabtape record --hang-after");
	clock_start();

	int64_t nap = MIN(watcher.hang_after / 4, LONGEST_NAP), next_search = 0;

	while (!dismissed(nap)) {
		if (time_now() >= next_search) {
			find_descendants(getppid(), 0);
			next_search = time_now() + watcher.hang_after / 20;
		}
		attend_all();
	}
	map_free(&watcher.processes, part_from);
	return EXIT_SUCCESS;
}
