/* A call of the set-up failed, nothing later made it good, and the process ended badly. */
#include "check/rules/failed_connection.h"
#include "format/names.h"

#include <inttypes.h>
#include <sys/resource.h>

struct holdings {
	uint64_t registered, counts[HOLDING_COUNT];
};

/* The latest call of a process's set-up that failed, until something makes it good. */
struct attempt {
	struct failed_call failure;
	uint32_t thread;
	uint64_t position, tries;
};

static struct attempt *attempt_of(const struct inquiry *inquiry, const struct process *process)
{
	return (struct attempt *)inquiry->processes + process->index;
}

static void forget(struct attempt *attempt)
{
	if (!attempt->tries)
		return;
	free(attempt->failure.record);
	free(attempt->failure.detail);
	*attempt = (struct attempt){0};
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct attempt *attempt = attempt_of(self, model->process);
	enum setup_step step = wording_of(record->call)->setup_step(record);
	uint64_t tries =
		attempt->failure.origin.call == record->call &&
				model->process->last_success <= attempt->failure.origin.time
			? attempt->tries
			: 0;

	if (step != SETUP_UNRELATED)
		forget(attempt);
	if (step != SETUP_FAILED)
		return;

	const struct record *detail = (const struct record *)model->thread->details.info;

	*attempt = (struct attempt){{model_origin(model, record), duplicate(record, record->size),
				     detail ? duplicate(detail, detail->size) : NULL, model->set},
				    model->cursor->thread->id,
				    model->cursor->position,
				    tries + 1};
}

static void add_holdings(struct holdings *holdings, const struct process *process, int64_t time)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->opened.time > time || !object_alive(object, time))
			continue;
		holdings->registered +=
			object->kind == KIND_REGION && object->region->len != UINT64_MAX
				? object->region->len
				: 0;
		holdings->counts[wording_for(object)->holding(object)]++;
	}
}

static struct phrase say_endpoints(const struct holdings *holdings)
{
	const uint64_t *counts = holdings->counts;
	struct phrase text = phrase_count(counts[HOLDING_ENDPOINT], "endpoint", "endpoints");

	if (counts[HOLDING_SCALABLE] || counts[HOLDING_SHARED])
		phrase_add(&text,
			   ", %" PRIu64 " scalable ones with %" PRIu64 " contexts, and %" PRIu64
			   " shared contexts",
			   counts[HOLDING_SCALABLE], counts[HOLDING_CONTEXT],
			   counts[HOLDING_SHARED]);
	return text;
}

static void tell_endpoints(struct finding *finding, const struct model *model,
			   const struct failed_call *failure, const struct holdings *own)
{
	const struct process *process = failure->origin.process;
	const struct api_wording *wording = wording_of(failure->origin.call);
	struct holdings node = {0};
	uint64_t neighbours = 0;

	for (const struct process *other = model->processes;
	     other < model->processes + model_size(model); other++) {
		if (other->host == process->host && other->end >= failure->origin.time &&
		    tape_time(other->tape, other->tape->process->head.time) <=
			    failure->origin.time) {
			add_holdings(&node, other, failure->origin.time);
			neighbours++;
		}
	}
	if (wording->tell_limits)
		wording->tell_limits(finding, failure);
	finding_add(finding, "it had %s open; the %s on %s had %s", say_endpoints(own).text,
		    phrase_count(neighbours, "recorded process", "recorded processes").text,
		    process->tape->host, say_endpoints(&node).text);
}

static uint64_t cpus_per_task(const struct tape *tape)
{
	const char *given = tape_setting(tape, "SLURM_CPUS_PER_TASK");

	return given ? strtoull(given, NULL, 10) : tape_setting(tape, "SLURM_STEP_ID") ? 1 : 0;
}

static void tell_cpus(struct finding *finding, const struct tape *tape)
{
	const struct process_record *process = tape->process;
	struct phrase line = phrase("it may run on %" PRIu64 " of the node's %" PRIu64 " CPUs",
				    process->cpus_allowed, process->cpus_online);

	if (cpus_per_task(tape))
		phrase_add(&line, "; Slurm gave each task %s",
			   phrase_count(cpus_per_task(tape), "CPU", "CPUs").text);
	finding_add(finding, "%s", line.text);
}

/* A job step can get devices and limits that a login does not. */
static void tell_job(struct finding *finding, const struct tape *tape)
{
	finding_add(finding, "it is %s",
		    tape_setting(tape, "SLURM_STEP_ID")	 ? "in a Slurm job step"
		    : tape_setting(tape, "SLURM_JOB_ID") ? "in a Slurm job, and in no job step"
							 : "in no Slurm job");
}

static bool registers(const struct record *record)
{
	return call_table[record->call].action == ACTION_REGISTER;
}

static bool may_lack_memory(const struct record *record)
{
	return record->result == -ENOMEM ||
	       (registers(record) && (record->result == -EPERM || record->result == -EAGAIN));
}

/* Adapters that run out of contexts give all kinds of errors, so only the plain others are out. */
static bool may_lack_contexts(const struct record *record)
{
	static const int others[] = {ENOSYS,	   EOPNOTSUPP,	 EADDRINUSE,  EADDRNOTAVAIL,
				     ECONNREFUSED, EHOSTUNREACH, ENETUNREACH, ETIMEDOUT};
	enum action action = call_table[record->call].action;

	for (size_t i = 0; i < countof(others); i++)
		if (record->result == -others[i])
			return false;
	return action == ACTION_OPEN || action == ACTION_CONTROL;
}

static struct diagnosis diagnose(const struct failed_call *failure, const struct holdings *own)
{
	static const char differs[] = "A job step and an ssh session often get different limits.";
	const struct record *record = failure->record;
	const struct process_record *process = failure->origin.process->tape->process;
	uint64_t needed = registers(record) ? own->registered + as_region(record)->len : 0;
	struct diagnosis diagnosis = {.cause = CAUSE_CALL_FAILED};

	if (may_lack_memory(record) && process->memlock_limit != RLIM_INFINITY &&
	    needed > process->memlock_limit)
		return (struct diagnosis){
			CAUSE_LOCKED_MEMORY_LIMIT, BLAME_SYSTEM,
			phrase("the registered memory would exceed the locked-memory limit of %s",
			       phrase_size(process->memlock_limit).text),
			.advice = phrase("Raise ulimit -l from %" PRIu64 " to at least %" PRIu64
					 ", or to unlimited. %s",
					 process->memlock_limit / 1024, (needed - 1) / 1024 + 1,
					 differs)};
	if (record->result == -EMFILE)
		return (struct diagnosis){CAUSE_FILE_LIMIT, BLAME_SYSTEM,
					  phrase("it has reached its limit of %" PRIu64
						 " open files",
						 process->file_limit),
					  .advice = phrase("Raise ulimit -n above %" PRIu64 ". %s",
							   process->file_limit, differs)};
	wording_of(record->call)->diagnose(failure, &diagnosis);
	return diagnosis;
}

/* A limit that is met in mid-run, by ever more objects from one place, may hide a leak. */
static void allow_for_leak(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	enum { MANY = 8 };
	const struct process *process = failure->origin.process;
	uint64_t kept = 0;

	if ((diagnosis->cause != CAUSE_FILE_LIMIT &&
	     diagnosis->cause != CAUSE_LOCKED_MEMORY_LIMIT) ||
	    !process->last_serial || !failure->origin.site)
		return;
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		kept += object->opened.site == failure->origin.site &&
			object_alive(object, failure->origin.time);
	}
	if (kept < MANY)
		return;
	diagnosis->blame = BLAME_UNKNOWN;
	phrase_add(&diagnosis->reason, ", with %" PRIu64 " more from that line not closed", kept);
	diagnosis->advice = phrase("Close those that it is done with. If it needs them all: %s",
				   diagnosis->advice.text);
}

static void tell_memory(struct finding *finding, const struct failed_call *failure,
			const struct holdings *own)
{
	uint64_t limit = failure->origin.process->tape->process->memlock_limit;
	struct phrase line = phrase("it had %s registered", phrase_size(own->registered).text);

	if (registers(failure->record))
		phrase_add(&line, ", and asked for %s more",
			   phrase_size(as_region(failure->record)->len).text);
	finding_add(finding, "%s; its locked-memory limit is %s", line.text,
		    limit == RLIM_INFINITY ? "unlimited" : phrase_size(limit).text);
}

/* What the process held and was given, as far as that can bear on the failure. */
static void tell_resources(struct finding *finding, const struct model *model,
			   const struct failed_call *failure, const struct holdings *own)
{
	const struct tape *tape = failure->origin.process->tape;
	bool unknown = finding->cause == CAUSE_CALL_FAILED;
	bool memory = finding->cause == CAUSE_LOCKED_MEMORY_LIMIT ||
		      (unknown && may_lack_memory(failure->record));
	bool contexts = finding->cause == CAUSE_FILE_LIMIT ||
			(unknown && may_lack_contexts(failure->record));

	if (memory)
		tell_memory(finding, failure, own);
	if (contexts) {
		tell_endpoints(finding, model, failure, own);
		tell_cpus(finding, tape);
	}
	if (contexts ? !cpus_per_task(tape)
		     : memory || finding->cause == CAUSE_NO_DEVICE ||
			       finding->cause == CAUSE_NO_OFFER)
		tell_job(finding, tape);
	if (!finding->advice.text[0] && contexts && cpus_per_task(tape) &&
	    cpus_per_task(tape) < tape->process->cpus_online)
		finding->advice = phrase("Some adapters give a task a share of their contexts by "
					 "its CPUs: try a --cpus-per-task above %" PRIu64 ".",
					 cpus_per_task(tape));
}

static void tell_diagnosis(struct inquiry *inquiry, struct finding *finding,
			   const struct failed_call *failure, const struct diagnosis *diagnosis)
{
	if (diagnosis->earlier.process)
		finding_add(
			finding, "%s",
			say_event(inquiry, &diagnosis->earlier, diagnosis->earlier_did.text).text);
	for (size_t i = 0; i < countof(diagnosis->evidence); i++)
		if (diagnosis->evidence[i].text[0])
			finding_add(finding, "%s", diagnosis->evidence[i].text);
	finding->advice = diagnosis->advice;
	if (!diagnosis->evidence[0].text[0])
		wording_of(failure->origin.call)->tell_request(finding, failure);
}

static void report(struct inquiry *inquiry, const struct model *model,
		   const struct attempt *attempt)
{
	const struct failed_call *failure = &attempt->failure;
	const struct record *record = failure->record;
	const struct process *process = failure->origin.process;
	struct holdings own = {0};

	add_holdings(&own, process, failure->origin.time);
	vector_push(&inquiry->report->fatal_calls,
		    (struct fatal_call){process->index, record->call, failure->origin.time,
					attempt->thread, attempt->position});

	struct diagnosis diagnosis = diagnose(failure, &own);

	allow_for_leak(failure, &diagnosis);
	const char *reason = diagnosis.reason.text;
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){diagnosis.cause, .blame = diagnosis.blame,
				.time = failure->origin.time,
				.key = hash_pair(hash_pair(record->call, (uint64_t)record->result),
						 hash_bytes(reason, strlen(reason))),
				.calls = {&failure->origin},
				.earlier = diagnosis.earlier.process ? &diagnosis.earlier : NULL,
				.subjects = {subject_of_process(process)}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s %s%s%s", call_table[record->call].name,
		       say_process(inquiry, process).text,
		       record->result ? phrase("failed with %s", name_result(record).text).text
				      : "found nothing",
		       *reason ? ": " : "", reason);
	finding_add(finding, "%s",
		    say_event(inquiry, &failure->origin,
			      attempt->tries > 1
				      ? phrase("the last of %" PRIu64 " tries", attempt->tries).text
				      : call_table[record->call].name)
			    .text);
	tell_diagnosis(inquiry, finding, failure, &diagnosis);
	tell_resources(finding, model, failure, &own);
	finding_add(finding, "'%.100s' then %s", process->tape->command, say_ending(process).text);
	if (!finding->advice.text[0])
		finding->advice = phrase("Compare with a run that works: fabtape diff A B.");
}

static bool was_fatal(const struct failed_call *failure)
{
	const struct process *process = failure->origin.process;

	return tape_ended_badly(process->tape) && is_whole(process) &&
	       process->last_success <= failure->origin.time &&
	       process->end - (failure->origin.time + failure->record->span) < OUTLIVED;
}

static void on_finished(void *self, const struct model *model)
{
	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		struct attempt *attempt = attempt_of(self, process);
		bool is_fatal = attempt->tries && was_fatal(&attempt->failure);

		if (!report_failed_connection(self, model, process,
					      is_fatal ? &attempt->failure.origin : NULL) &&
		    is_fatal)
			report(self, model, attempt);
		forget(attempt);
	}
}

const struct rule setup_failure_rule = {.on = {.rare_record = on_record, .finished = on_finished},
					.per_process = sizeof(struct attempt)};
