#include "runtime/recorder.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/speed.h"
#include "base/text.h"
#include "runtime/aside.h"
#include "runtime/biased_lock.h"
#include "runtime/ending.h"
#include "runtime/facts.h"
#include "runtime/loaded.h"
#include "runtime/lock.h"
#include "runtime/module.h"
#include "runtime/rotation.h"
#include "runtime/signals.h"
#include "runtime/site.h"
#include "runtime/space.h"
#include "runtime/system.h"
#include "runtime/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MAX_TAPES_PER_PID = 1000 };

struct recorder recorder;
unsigned fork_generation = 1;

static struct lock start_lock;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;

struct trouble_room {
	struct encoder encoder;
	union record_buffer record;
};

void recorder_path(char path[PATH_MAX], const char *suffix)
{
	snprintf(path, PATH_MAX, "%s%s", recorder.stem, suffix);
}

static bool write_whole(int file, struct bytes bytes)
{
	struct stat status;

	if (fstat(file, &status) || !system_allows_file_size((size_t)status.st_size + bytes.size))
		return false;

	ssize_t written = system_write(file, bytes.data, bytes.size);

	if (written == (ssize_t)bytes.size)
		return true;
	if (written < 0)
		return false;

	/* The disk is full. A torn chunk would hide whatever is appended later. */
	off_t end = lseek(file, 0, SEEK_CUR);

	if (end < written || !ftruncate(file, end - written))
		errno = ENOSPC;
	return false;
}

/* By path, because the program may close or reuse any descriptor that we kept. */
bool recorder_append_to(const char *suffix, struct bytes chunk)
{
	char path[PATH_MAX];

	recorder_path(path, suffix);

	int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (file < 0)
		return false;

	off_t end = write_whole(file, chunk) ? lseek(file, 0, SEEK_CUR) : -1;

	/* A network file system may tell of a failure only now. */
	if (close(file) || end < 0) {
		space_note_failure();
		return false;
	}
	if (!strcmp(suffix, TAPE_SUFFIX))
		space_note_end((uint64_t)end);
	return true;
}

bool recorder_append(struct bytes chunk)
{
	return recorder_append_to(TAPE_SUFFIX, chunk);
}

struct chunk_header recorder_origin(uint32_t thread, uint32_t sequence)
{
	struct clock_reading now = clock_read_both();

	return (struct chunk_header){.thread = thread,
				     .sequence = sequence,
				     .sample_ticks = now.ticks,
				     .sample_nanoseconds = now.nanoseconds};
}

struct bytes recorder_encode(struct encoder *encoder, uint32_t thread, uint32_t sequence,
			     struct bytes records)
{
	struct chunk_header origin = recorder_origin(thread, sequence);

	return chunk_encode(encoder, &recorder.layout, &origin, records);
}

static bool append_record(struct encoder *encoder, const struct record *record)
{
	return recorder_append(
		recorder_encode(encoder, THREAD_NONE, 0,
				(struct bytes){(const unsigned char *)record, record->size}));
}

static void give_up(void *what)
{
	PRESERVE_CALLER_STATE;
	bool lacks_space = is_lack_of_space(caller_state.error);
	char message[512];

	if (atomic_exchange(&recorder.stopped, true))
		return;
	snprintf(message, sizeof(message), "%s%s%s%s", (char *)what, caller_state.error ? ": " : "",
		 caller_state.error ? strerror(caller_state.error) : "",
		 lacks_space ? ", counting a reserve for the job" : "");
	threads_abandon();
	if (recorder.pid) {
		rotation_stop();
		space_give_back();
	}

	struct trouble_room *room = system_allocate(sizeof(*room));

	if (room && recorder.pid) {
		struct notice_record *notice =
			record_start(&room->record, CALL_TROUBLE, clock_ticks());

		notice->text = record_attach_text(&notice->head, message);
		recorder.trouble_is_on_tape = append_record(&room->encoder, &notice->head);
	}
	system_free(room, sizeof(*room));
	strncat(message,
		recorder.options.replays ? "; the replay stops"
					 : "; the program goes on unrecorded",
		sizeof(message) - strlen(message) - 1);
	if (!lacks_space || space_is_ours_to_tell())
		system_say(message);
	/* A replay is judged by its tapes, so going on would make any run look clean. */
	if (recorder.options.replays)
		syscall(SYS_exit_group, EXIT_FAILURE);
}

SIDE_PATH void recorder_give_up(const char *what)
{
	aside_run(give_up, (void *)what);
}

/* A process keeps its pid across exec, and pids come round again. */
static bool create_draft(void)
{
	struct utsname system;
	char path[PATH_MAX];

	uname(&system);
	if (!folder_make(recorder.options.output) || !space_start())
		return false;
	for (int attempt = 0; attempt < MAX_TAPES_PER_PID; attempt++) {
		snprintf(recorder.stem, sizeof(recorder.stem), "%s/%s-%d%s%.0d",
			 recorder.options.output, system.nodename, getpid(), attempt ? "-" : "",
			 attempt);
		recorder_path(path, TAPE_SUFFIX);
		if (!access(path, F_OK))
			continue;
		recorder_path(path, SUCCESSOR_SUFFIX);

		int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (file >= 0)
			return !close(file);
		if (errno != EEXIST)
			break;
	}
	return false;
}

static bool write_opening(struct encoder *encoder, void *room)
{
	struct tape_header header = {.version = TAPE_VERSION, .owner = recorder.options.owner};

	memcpy(header.magic, TAPE_MAGIC, sizeof(header.magic));
	struct bytes table = chunk_encode_table(encoder);

	if (!recorder_append_to(SUCCESSOR_SUFFIX,
				(struct bytes){(const unsigned char *)&header, sizeof(header)}) ||
	    !recorder_append_to(SUCCESSOR_SUFFIX, table))
		return false;

	struct newcomer self = {getpid(),	 getppid(),	recorder.identity,
				recorder.forked, clock_ticks(), time_on(CLOCK_REALTIME),
				loaded_runtime()};
	struct bytes facts = recorder_encode(encoder, THREAD_NONE, 0, facts_gather(room, &self));

	rotation_start(sizeof(header) + table.size + facts.size);
	space_note_end(sizeof(header) + table.size + facts.size);
	return recorder_append_to(SUCCESSOR_SUFFIX, facts);
}

/* It gets its name last, so that a kill never leaves a tape that cannot be read. */
static bool create_tape(struct encoder *encoder, void *room)
{
	char draft[PATH_MAX], tape[PATH_MAX];

	if (!create_draft())
		return false;
	recorder_path(draft, SUCCESSOR_SUFFIX);
	recorder_path(tape, TAPE_SUFFIX);
	if (write_opening(encoder, room) && !rename(draft, tape))
		return true;

	PRESERVE_CALLER_STATE;

	unlink(draft);
	return false;
}

static void end_at_exit(int status, void *unused)
{
	(void)unused;
	ending_record(ENDING_EXIT, status);
}

static void end_by_signal(int signal)
{
	if (signal_crashes(signal))
		ending_record(ENDING_SIGNAL, signal);
	else
		ending_announce(signal);
}

/* Yama may allow tracing to ancestors only, and a child does not inherit an exception. */
static void admit_watcher(void)
{
	PRESERVE_CALLER_STATE;

	if (recorder.options.watcher)
		prctl(PR_SET_PTRACER, (long)recorder.options.watcher);
}

static void start_child(void)
{
	admit_watcher();
	fork_generation++;
	recorder.forked |= recorder.pid != 0;
	if (recorder.pid) {
		recorder.pid = 0;
		threads_forget();
		sites_forget();
	}
}

static void prepare(void)
{
	options_read(&recorder.options);
	system_note_stderr();
	biased_locks_prepare();
	admit_watcher();
	/* Registered before the program's handlers and the destructors, it runs after them. */
	on_exit(end_at_exit, NULL);
	pthread_atfork(NULL, NULL, start_child);
}

static void __attribute__((constructor)) prepare_once(void)
{
	PRESERVE_CALLER_STATE;

	pthread_once(&prepared, prepare);
}

/*
 * Valgrind would report the padding of payloads, and the words of a frame that tell sites apart.
 * It has no doubts about what the kernel copies, or about a whole unwinding.
 */
static void start_reading(void)
{
	recorder.under_valgrind = module_is_loaded(VALGRIND_MODULE);
	if (!recorder.under_valgrind)
		signals_start(end_by_signal);
	if ((recorder.under_valgrind || !HAS_CALLER_REGISTERS) &&
	    recorder.options.stacks == STACKS_SITE)
		recorder.options.stacks = STACKS_ALL;
}

static void start(struct encoder *encoder, void *room)
{
	if (!recorder.forked) {
		options_verify(system_say);
		layout_own(&recorder.layout);
		clock_start();
		start_reading();
	}
	recorder.identity = facts_identity();
	if (create_tape(encoder, room)) {
		recorder.pid = getpid();
		return;
	}
	recorder_give_up(phrase("cannot write a tape in %.300s", recorder.options.output).text);
}

bool recorder_start(struct encoder *encoder, void *room)
{
	/* Another library's constructor can call us before ours has run. */
	prepare_once();
	lock_take(&start_lock);
	if (!recorder.pid && !recorder.stopped)
		start(encoder, room);
	lock_release(&start_lock);
	return !recorder.stopped;
}
