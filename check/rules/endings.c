#include "check/rules/endings.h"
#include "format/names.h"

#include <signal.h>
#include <sys/param.h>

enum { BUSY_PERCENT = 20, NAMED_PROCESSES = 4 };

bool gave_up(const struct process *process)
{
	const struct tape *tape = process->tape;

	return tape_ended_badly(tape) && process->told_to_stop == NEVER &&
	       (!tape_crashed(tape) || tape->status == SIGABRT);
}

bool was_ended(const struct process *process)
{
	return process->killed && !process->tape->running && !tape_crashed(process->tape);
}

int64_t cut_off_at(const struct process *process)
{
	return MIN(process->end, process->told_to_stop);
}

bool is_blocked(const struct thread_state *thread)
{
	return thread->blocked.process &&
	       thread->blocked.time < thread->blocked.process->told_to_stop;
}

const struct origin *blocked_call(const struct model *model, const struct process *process)
{
	for (size_t i = process->first_thread;
	     i < process->first_thread + process->tape->threads.count; i++)
		if (is_blocked(&model->threads[i]))
			return &model->threads[i].blocked;
	return NULL;
}

enum state state_of(const struct model *model, const struct process *process)
{
	if (!is_whole(process))
		return STATE_UNKNOWN;
	if (!process->killed || tape_crashed(process->tape))
		return STATE_GONE;
	if (process->busy_until >= cut_off_at(process) - WAITING &&
	    call_table[process->last_call.call].action >= ACTION_CONNECTION)
		return STATE_POLLING;
	if (blocked_call(model, process))
		return STATE_BLOCKED;
	return !process->tape->busy		    ? STATE_AWAY
	       : process->tape->busy > BUSY_PERCENT ? STATE_COMPUTING
						    : STATE_ASLEEP;
}

const char *state_name(enum state state)
{
	return (const char *[]){"polling", "blocked", "computing", "asleep",
				"away",	   "gone",    "unknown"}[state];
}

static void keep_first(const struct process **first, const struct process *process, bool applies)
{
	if (applies && (!*first || process->end < (*first)->end))
		*first = process;
}

struct run_ending *run_endings(const struct model *model)
{
	struct run_ending *runs = allocate(model_size(model), sizeof(*runs));

	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		struct run_ending *run = &runs[process->run];

		keep_first(&run->first_crashed, process, tape_crashed(process->tape));
		keep_first(&run->first_ended, process, was_ended(process));
		keep_first(&run->first_failed, process, process->failed && !process->tape->running);
		run->goes_on |= process->tape->running;
		run->end = MAX(run->end, process->end);
	}
	return runs;
}

struct phrase say_state(const struct inquiry *inquiry, const struct process *process,
			enum state state)
{
	struct phrase text = say_process(inquiry, process);

	if (state == STATE_GONE)
		phrase_add(&text, " %s at %s", say_ending(process).text,
			   say_moment(process->end).text);
	else if (state == STATE_UNKNOWN)
		phrase_add(&text, " %s", say_ending(process).text);
	else
		phrase_add(&text, " %s %s%s, and %s", process->tape->running ? "is" : "was",
			   state_name(state),
			   state >= STATE_COMPUTING ? " outside the library" : "",
			   say_ending(process).text);
	return text;
}

void tell_last_act(struct inquiry *inquiry, struct finding *finding, const struct process *process,
		   enum state state)
{
	const struct origin *call = &process->last_call;
	/* Its last call was then only a probe for devices, and says nothing of what it did. */
	bool unseen = !process->last_serial && may_talk_unseen(inquiry, process, NULL);
	struct phrase line =
		say_state(inquiry, process, unseen && state != STATE_GONE ? STATE_UNKNOWN : state);

	if (call->process && !unseen) {
		const char *site = say_site(inquiry, call);

		vector_push(&finding->mentions,
			    (struct mention){finding->evidence.count, process->index, call->call,
					     call->time, place_of_origin(inquiry, call), true});
		phrase_add(&line, "; its last call was %s at %s%s%s", call_table[call->call].name,
			   say_moment(process->busy_until).text, *site ? ", in " : "", site);
		if (process->last_result < 0 && !peeks_in_vain(process))
			phrase_add(&line, "; that failed with %s",
				   name_result(&(struct record){.call = call->call,
								.result = process->last_result})
					   .text);
	}
	finding_add(finding, "%s", line.text);
}

void roll_add(struct roll *roll, const struct inquiry *inquiry, const struct process *process)
{
	if (roll->count++ < NAMED_PROCESSES)
		phrase_add(&roll->names, "%s%s", roll->count > 1 ? ", " : "",
			   say_process(inquiry, process).text);
}

struct phrase say_roll(const struct roll *roll)
{
	return roll->count > NAMED_PROCESSES ? phrase("%s and %" PRIu64 " more", roll->names.text,
						      roll->count - NAMED_PROCESSES)
					     : roll->names;
}
