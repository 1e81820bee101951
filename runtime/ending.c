#include "runtime/ending.h"

#include "base/memory.h"
#include "runtime/aside.h"
#include "runtime/exposure.h"
#include "runtime/rotation.h"
#include "runtime/signals.h"
#include "runtime/site.h"
#include "runtime/space.h"
#include "runtime/stack.h"
#include "runtime/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <unistd.h>

struct ending_room {
	struct encoder encoder;
	unsigned char records[CHUNK_INPUT_SIZE];
};

struct departure {
	enum ending how;
	int status;
	enum abort_call abort;
	int blocked; /* a signal whose handler seems to run */
	struct caught_signal cause;
	struct stack stack;
};

/* For a handler that got past the dispatcher. It shows only if it runs with its signal blocked. */
static int signal_being_handled(void)
{
	struct sigaction action;
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int signal = 1; signal <= SIGTERM; signal++)
		if ((signal_crashes(signal) || signal_stops(signal)) &&
		    sigismember(&blocked, signal) && !sigaction(signal, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
			return signal;
	return 0;
}

/*
 * Without a tape there is no dispatcher, and a library's destructor may have removed the handler
 * that is running. Then its signal is still the only one that is blocked.
 */
static int lone_blocked_signal(void)
{
	sigset_t blocked;
	int found = 0;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int signal = 1; signal < SIGRTMIN; signal++) {
		if (sigismember(&blocked, signal) != 1)
			continue;
		if (found || !(signal_crashes(signal) || signal_stops(signal)))
			return signal_being_handled();
		found = signal;
	}
	return found;
}

/* Libraries catch fatal signals, and then exit, abort or raise them again from the handler. */
static void find_cause(struct departure *departure)
{
	bool failed = departure->how == ENDING_EXIT && departure->status;
	bool may_be_in_handler = failed || departure->how == ENDING_SIGNAL ||
				 (departure->how == ENDING_EXIT && signals_latest());
	bool interrupted =
		may_be_in_handler && stack_of_signal(&departure->stack, &departure->cause);

	if (departure->how == ENDING_SIGNAL && !departure->cause.number && signals_latest())
		departure->cause = *signals_latest();
	if (departure->cause.number && (failed || departure->how == ENDING_SIGNAL ||
					signal_crashes(departure->cause.number))) {
		departure->how = ENDING_SIGNAL;
		departure->status = departure->cause.number;
	} else if (failed &&
		   (departure->blocked || interrupted || (this_thread && this_thread->inside))) {
		departure->how = ENDING_SIGNAL;
		departure->status = departure->blocked;
	}
}

/* A timer's SIGALRM comes all the time, so it counts only while its handler runs. */
static int signal_that_told_it_to_stop(const struct departure *departure, int64_t now)
{
	const struct caught_signal *latest = signals_latest();

	if (signal_stops(departure->cause.number))
		return departure->cause.number;
	return latest && signal_stops(latest->number) && latest->number != SIGALRM &&
			       now - latest->time < WIND_DOWN_MILLISECONDS * tape_clock.millisecond
		       ? latest->number
		       : 0;
}

static struct bytes describe(const struct departure *departure, unsigned char *room)
{
	bool crashed = departure->how == ENDING_SIGNAL && signal_crashes(departure->cause.number);
	uint64_t site = 0;
	size_t size = crashed && departure->stack.count
			      ? site_describe(&departure->stack, room, &site)
			      : 0;
	struct end_record *end =
		record_start(room + size, CALL_END, clock_ticks() - exposures_delay());

	end->head.site = site;
	end->busy = threads_busy();
	end->stores_alone = __libc_single_threaded && exposures_were_private();
	end->how = departure->how;
	end->status = (uint8_t)departure->status;
	if (departure->how == ENDING_EXIT) {
		end->stopped_by = (uint64_t)signal_that_told_it_to_stop(departure, end->head.time);
		end->abort = departure->abort;
	}
	if (crashed) {
		end->sender = departure->cause.sender;
		end->addr = departure->cause.address;
		end->thread = this_thread ? this_thread->mapped_ring->thread : THREAD_NONE;
	}
	return (struct bytes){room, size + end->head.size};
}

static void end_tape(void *argument)
{
	struct departure *departure = argument;

	find_cause(departure);
	/* Another thread may end the process before we are through. */
	if (departure->how == ENDING_SIGNAL)
		threads_note_ending(departure->how, departure->status);
	rotation_stop();

	struct ending_room *room = system_allocate(sizeof(*room));

	if (!room)
		return;
	if (threads_drain(&room->encoder, room->records, departure->how != ENDING_NONE) &&
	    recorder_append(recorder_encode(&room->encoder, THREAD_NONE, 0,
					    describe(departure, room->records)))) {
		threads_remove_rings();
	} else {
		threads_note_ending(departure->how, departure->status);
		if (errno == ENOENT || is_lack_of_space(errno))
			recorder_give_up("cannot end the tape");
	}
	system_free(room, sizeof(*room));
	if (departure->how == ENDING_SIGNAL || departure->how == ENDING_EXIT)
		exposures_finish(departure->how == ENDING_SIGNAL || departure->status);
}

struct request {
	enum ending how;
	int status, blocked;
	enum abort_call abort;
};

/* Untraced, a crash would have left the other threads no time to end the process otherwise. */
static void yield_to_crash(enum ending how)
{
	static _Atomic pid_t crashed_process;
	static _Thread_local bool has_crashed __attribute__((tls_model("initial-exec")));

	if (how == ENDING_SIGNAL && atomic_exchange(&crashed_process, recorder.pid) != recorder.pid)
		has_crashed = true;
	if (crashed_process == recorder.pid && !has_crashed)
		time_sleep(SECOND);
}

static void depart(void *argument)
{
	const struct request *request = argument;
	struct departure departure = {request->how, request->status, request->abort,
				      request->blocked, .cause.number = 0};

	yield_to_crash(request->how);
	signals_run_guarded(end_tape, &departure);
}

/* The watcher may keep a tape for us, and is not told the status as a parent is. */
static void tell_watcher(void *argument)
{
	const struct request *request = argument;
	uint32_t ending = request->blocked ? ring_ending(ENDING_SIGNAL, request->blocked)
					   : ring_ending(ENDING_EXIT, request->status);
	char path[PATH_MAX];

	options_outside_path(&recorder.options, getpid(), true, path);

	int file = open(path, O_WRONLY | O_CLOEXEC);

	if (file < 0)
		return;
	if (lseek(file, offsetof(struct ring, ending), SEEK_SET) > 0)
		system_write(file, &ending, sizeof(ending));
	close(file);
}

void ending_record(enum ending how, int status)
{
	PRESERVE_CALLER_STATE;
	bool failed = how == ENDING_EXIT && status;

	if (recorder.pid == getpid())
		aside_run(depart,
			  &(struct request){how, status,
					    .blocked = failed ? signal_being_handled() : 0});
	else if (recorder.options.watcher && how == ENDING_EXIT)
		aside_run(tell_watcher,
			  &(struct request){how, status,
					    .blocked = failed ? lone_blocked_signal() : 0});
}

void ending_abort(enum abort_call call, int code)
{
	PRESERVE_CALLER_STATE;
	int status = (uint8_t)code ? code : code != 0;

	if (recorder.pid == getpid())
		aside_run(depart, &(struct request){ENDING_EXIT, status,
						    status ? signal_being_handled() : 0, call});
}

static void append_signal(void *signal)
{
	PRESERVE_CALLER_STATE;
	struct encoder *encoder = system_allocate(sizeof(*encoder));
	struct signal_record record;

	record_start(&record, CALL_SIGNAL, clock_ticks());
	record.number = (uint64_t)(uintptr_t)signal;
	if (encoder)
		recorder_append(
			recorder_encode(encoder, THREAD_NONE, 0,
					(struct bytes){(unsigned char *)&record, sizeof(record)}));
	system_free(encoder, sizeof(*encoder));
}

/* The first of several counts, and a program that lives on may be told again. */
void ending_announce(int signal)
{
	static _Atomic int64_t quiet_until;
	int64_t now = clock_ticks();

	if (recorder.pid != getpid() || recorder.stopped || now < quiet_until)
		return;
	quiet_until = now + WIND_DOWN_MILLISECONDS * tape_clock.millisecond;
	aside_run(append_signal, (void *)(uintptr_t)signal);
}

void ending_withdraw(void)
{
	ending_record(ENDING_NONE, 0);
	if (recorder.pid == getpid() && !recorder.stopped)
		rotation_resume();
}
