/* A process died of a fault, or aborted. The first of a run is the finding, and the rest follows.
 */
#include "check/rules/whereabouts.h"

#include <signal.h>

/* Below this, an address is a null pointer with an offset. */
enum { NULL_PAGE = 4096 };

/* Where the tape does not name the thread, one that merely waits is the least likely. */
static const struct thread_state *dying_thread(const struct model *model,
					       const struct process *process)
{
	const struct tape *tape = process->tape;
	const struct thread_state *found = NULL;

	for (size_t i = 0; i < tape->threads.count; i++) {
		const struct thread_state *thread = &model->threads[process->first_thread + i];

		if (thread->blocked.process &&
		    (tape->crash.sender ? tape->threads.items[i].id == tape->crash.thread
					: !found || call_has(found->blocked.call, TRAIT_BLOCKS)))
			found = thread;
	}
	return tape->crash.sender == SENDER_OTHER ? NULL : found;
}

static const struct origin *fatal_call(const struct model *model, const struct process *process)
{
	const struct thread_state *thread = dying_thread(model, process);

	return thread ? &thread->blocked : NULL;
}

static bool is_setup(enum call call)
{
	return call_table[call].action >= ACTION_GETINFO && call_table[call].action < ACTION_SEND;
}

static const struct user_place *place_of(const struct inquiry *inquiry,
					 const struct process *process)
{
	return place_of_origin(inquiry, &(struct origin){process->started.process, CALL_END,
							 process->tape->crash.site, process->end});
}

/* Its end is stamped when it is reaped, and its peers notice sooner. */
static int64_t moment_of_death(const struct process *process)
{
	return was_ended(process) && process->busy_until > cut_off_at(process) - WAITING
		       ? process->busy_until
		       : process->end;
}

/* A program that loses a peer often aborts, and that is no fault of its own. */
static bool follows_ending(const struct run_ending *run)
{
	return run->first_crashed->tape->status == SIGABRT && run->first_ended &&
	       run->first_ended->end < run->first_crashed->end + WAITING &&
	       moment_of_death(run->first_ended) < run->first_crashed->end &&
	       (run->first_ended->end < run->first_crashed->end ||
		run->first_crashed->last_error > moment_of_death(run->first_ended));
}

/* The open operation in whose buffer the library faulted, or NULL. */
static const struct operation *owner_of_address(const struct model *model,
						const struct process *process)
{
	const struct crash *crash = &process->tape->crash;

	if (crash->sender != SENDER_KERNEL || process->tape->status != SIGSEGV ||
	    !fatal_call(model, process))
		return NULL;
	list_each(operation, &process->open, const struct operation, open)
		if (!operation->in_pieces && crash->addr >= operation->lowest &&
		    crash->addr < operation->highest &&
		    (operation->signalled || operation->action == ACTION_RECEIVE) &&
		    !operation->counter)
			return operation;
	return NULL;
}

static bool follows_own_error(const struct process *process)
{
	return process->last_error && process->last_error >= process->last_progress &&
	       process->last_error > process->end - WAITING;
}

/* A runtime has no better answer to an error than to die, and the error is what its user must see.
 */
static bool is_runtimes_answer(const struct inquiry *inquiry, const struct process *process)
{
	if (!follows_own_error(process) || !*place_of(inquiry, process)->entry)
		return false;
	vector_each(finding, &inquiry->report->findings)
		if ((*finding)->kind == FINDING_ERROR_COMPLETION &&
		    (*finding)->severity == SEVERITY_ERROR && (*finding)->mentions.count &&
		    (*finding)->mentions.items->process == process->index)
			return true;
	return false;
}

static struct claim claim_of(const struct model *model, const struct run_ending *run)
{
	const struct process *process = run->first_crashed;
	const struct origin *call = fatal_call(model, process);

	return (struct claim){call ? CAUSE_IN_CALL : CAUSE_OUTSIDE_CALL,
			      follows_ending(run) ? SEVERITY_WARNING : SEVERITY_ERROR,
			      owner_of_address(model, process) ? BLAME_APPLICATION : BLAME_UNKNOWN,
			      .time = process->end,
			      .key = hash_pair((uint64_t)process->tape->status,
					       call ? call->call : process->last_call.call),
			      .calls = {call},
			      .subjects = {subject_of_process(process)}};
}

struct finding *crash_finding(const struct inquiry *inquiry, const struct model *model,
			      const struct run_ending *run)
{
	if (!run->first_crashed || follows_ending(run))
		return NULL;

	struct claim claim = claim_of(model, run);

	return report_find(inquiry->report, &claim);
}

static void tell_signal(struct inquiry *inquiry, struct finding *finding,
			const struct process *process)
{
	const struct tape *tape = process->tape;
	const char *place = place_of(inquiry, process)->site;
	struct phrase line = phrase("at %s", say_moment(process->end).text);

	if (!tape->crash.sender)
		return;
	if (tape->crash.sender == SENDER_OTHER)
		phrase_add(&line, " another process sent it that signal");
	else if (tape->crash.sender == SENDER_SELF)
		phrase_add(&line,
			   tape->status == SIGABRT ? " it aborted" : " it raised that signal");
	else if (tape->status == SIGSEGV || tape->status == SIGBUS)
		phrase_add(&line, " it touched 0x%" PRIx64 "%s", tape->crash.addr,
			   tape->crash.addr < NULL_PAGE ? " (a null or a wild pointer)" : "");
	else
		phrase_add(&line, " an instruction failed");
	finding_add(finding, "%s%s%s", line.text, *place ? ", in " : "", place);
}

static void tell_open_transmits(struct inquiry *inquiry, struct finding *finding,
				const struct process *process)
{
	const struct operation *oldest = NULL;
	uint64_t count = 0;

	list_each(operation, &process->open, const struct operation, open)
		if (operation->action != ACTION_RECEIVE && operation->signalled &&
		    !operation->uncertain && !count++)
			oldest = operation;
	if (oldest)
		finding_add(finding, "%s; it had not completed%s", say_post(inquiry, oldest).text,
			    count > 1 ? phrase(", nor had %" PRIu64 " more", count - 1).text : "");
}

static struct phrase advice_for(const struct process *process, const struct origin *call)
{
	if (process->tape->crash.sender == SENDER_OTHER)
		return phrase("Find out who sent it: a launcher, a watchdog or a user.");
	if (process->tape->status == SIGABRT)
		return phrase(
			"Read what it printed just before; an abort usually gives its reason.");
	if (call && !is_setup(call->call))
		return phrase("Check the buffers, the descriptors and the context that were given "
			      "to the library, and that they were still there. If they are right, "
			      "report it to the provider.");
	if (call)
		return phrase("fabtape replay makes the same %s with buffers of its own. If that "
			      "crashes too, report it to the provider; if not, check the pointers "
			      "that the program gave it.",
			      call_table[call->call].name);
	if (!process->tape->crash.sender && process->tape->status == SIGSEGV)
		return phrase("It could not say where, which is usual when a stack overflows. Look "
			      "for deep recursion or a large local array, or take a core dump.");
	return phrase("Start from that place, with a core dump or AddressSanitizer. Look for a "
		      "buffer or a context that was freed while an operation had it.");
}

/* A runtime may fail on its first call to a rank that has left. */
static void tell_early_exit(struct inquiry *inquiry, const struct model *model,
			    struct finding *finding, const struct process *process)
{
	if (!*place_of(inquiry, process)->entry)
		return;

	struct whereabouts *all = whereabouts_of_all(inquiry, model);
	struct gatherings gatherings = gatherings_of(model, all, process->run);
	struct phrase advice = advice_on_early_exit(inquiry, &gatherings);

	if (advice.text[0]) {
		finding_add(finding, "before that, %s exited with status 0, after %s",
			    say_members(inquiry, gatherings.list.items).text,
			    gatherings.list.items->where->place->text);
		finding->advice = advice;
	}
	gatherings_free(&gatherings);
	free(all);
}

static void tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		 const struct run_ending *run)
{
	const struct process *process = run->first_crashed;
	const struct origin *call = fatal_call(model, process);
	const char *place = place_of(inquiry, process)->text;
	struct roll later = {0};

	finding->is_symptom = follows_own_error(process) || process->tape->status == SIGABRT ||
			      process->tape->crash.sender == SENDER_OTHER;
	finding->summary =
		phrase("%s %s", say_process(inquiry, process).text, say_ending(process).text);
	if (call) {
		/* A poll gets its site when it returns. */
		const char *earlier = !call->site && process->last_call.call == call->call
					      ? say_site(inquiry, &process->last_call)
					      : "";

		if (*place_of(inquiry, process)->entry)
			phrase_add(&finding->summary, " in %s,", place);
		phrase_add(&finding->summary, " inside %s", call_table[call->call].name);
		finding_add(finding, "%s%s%s",
			    say_event(inquiry, call,
				      phrase("%s never returned", call_table[call->call].name).text)
				    .text,
			    *earlier ? "; the one before was in " : "", earlier);
	} else {
		if (*place)
			phrase_add(&finding->summary, " in %s", place);
		tell_last_act(inquiry, finding, process, STATE_GONE);
	}
	tell_signal(inquiry, finding, process);
	tell_open_transmits(inquiry, finding, process);
	if (run->first_failed != process && run->first_failed->end < process->end)
		finding_add(finding, "before that, %s",
			    say_state(inquiry, run->first_failed, STATE_GONE).text);
	for (const struct process *other = model->processes;
	     other < model->processes + model_size(model); other++)
		if (other != process && other->run == process->run && tape_crashed(other->tape))
			roll_add(&later, inquiry, other);
	if (later.count)
		finding_add(finding, "%s crashed after it", say_roll(&later).text);
	finding->advice = advice_for(process, call);
	tell_early_exit(inquiry, model, finding, process);
	if (owner_of_address(model, process)) {
		finding_add(finding, "%s; that address is in its buffer",
			    say_post(inquiry, owner_of_address(model, process)).text);
		finding->advice = phrase("Keep that buffer mapped, and writable for a receive, "
					 "until its completion has been read.");
	}
}

/* Connections break and set-ups fail when a peer dies, and those that are ended next see it too. */
static bool follows_death(const struct model *model, const struct run_ending *runs,
			  const struct finding *finding)
{
	if (!finding->mentions.count ||
	    (finding->kind != FINDING_ERROR_COMPLETION && finding->kind != FINDING_SETUP_FAILURE))
		return false;

	const struct process *process = &model->processes[finding->mentions.items[0].process];
	const struct run_ending *run = &runs[process->run];
	const struct process *dead = run->first_crashed && !follows_ending(run) ? run->first_crashed
				     : was_ended(process) || run->first_crashed ? run->first_ended
										: NULL;

	return dead && dead != process && !finding->blame &&
	       !model_surely_before(model, process, finding->time, dead, moment_of_death(dead));
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;
	struct run_ending *runs = run_endings(model);

	vector_each(finding, &inquiry->report->findings)
		if (follows_death(model, runs, *finding))
			(*finding)->severity = SEVERITY_NOTE;
	for (const struct run_ending *run = runs; run < runs + model_size(model); run++) {
		if (!run->first_crashed)
			continue;

		struct claim claim = claim_of(model, run);
		struct finding *finding = report_add(inquiry->report, &claim);

		if (finding)
			tell(inquiry, model, finding, run);
		if (finding && is_runtimes_answer(inquiry, run->first_crashed))
			finding->severity = SEVERITY_WARNING;
	}
	free(runs);
}

const struct rule crash_rule = {.on = {.finished = on_finished}};
