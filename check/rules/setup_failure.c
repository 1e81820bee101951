/* A call of the set-up failed, nothing later made it good, and the process ended badly. */
#include "check/rules/rules.h"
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
				     detail ? duplicate(detail, detail->size) : NULL},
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

static void tell_allocation(struct finding *finding, const struct tape *tape)
{
	const struct process_record *process = tape->process;
	struct phrase line = phrase("it may run on %" PRIu64 " of the node's %" PRIu64 " CPUs; ",
				    process->cpus_allowed, process->cpus_online);

	if (cpus_per_task(tape))
		phrase_add(&line, "Slurm gave each task %s",
			   phrase_count(cpus_per_task(tape), "CPU", "CPUs").text);
	else
		phrase_add(&line, "it is %s",
			   tape_setting(tape, "SLURM_JOB_ID") ? "in a Slurm job, and in no job step"
							      : "in no Slurm job");
	finding_add(finding, "%s", line.text);
}

/* The reason stays empty unless the evidence gives one. */
static enum cause find_cause(const struct failed_call *failure, const struct holdings *own,
			     struct phrase *reason)
{
	const struct record *record = failure->record;
	const struct tape *tape = failure->origin.process->tape;
	uint64_t limit = tape->process->memlock_limit;

	if (call_table[record->call].action == ACTION_REGISTER && limit != RLIM_INFINITY &&
	    own->registered + as_region(record)->len > limit &&
	    (record->result == -ENOMEM || record->result == -EPERM || record->result == -EAGAIN)) {
		*reason = phrase("the registered memory would exceed the locked-memory limit of %s",
				 phrase_size(limit).text);
		return CAUSE_LOCKED_MEMORY_LIMIT;
	}
	if (record->result == -EMFILE) {
		*reason = phrase("it has reached its limit of %" PRIu64 " open files",
				 tape->process->file_limit);
		return CAUSE_FILE_LIMIT;
	}
	return wording_of(record->call)->setup_cause(failure, reason);
}

static bool is_ulimit(enum cause cause)
{
	return cause == CAUSE_LOCKED_MEMORY_LIMIT || cause == CAUSE_FILE_LIMIT;
}

static void tell_resources(struct finding *finding, const struct model *model,
			   const struct failed_call *failure, const struct holdings *own)
{
	const struct record *record = failure->record;
	const struct tape *tape = failure->origin.process->tape;
	uint64_t limit = tape->process->memlock_limit;
	bool registers = call_table[record->call].action == ACTION_REGISTER;

	if (registers || record->result == -ENOMEM)
		finding_add(finding, "it had %s registered%s; its locked-memory limit is %s",
			    phrase_size(own->registered).text,
			    registers ? phrase(", and asked for %s more",
					       phrase_size(as_region(record)->len).text)
						.text
				      : "",
			    limit == RLIM_INFINITY ? "unlimited" : phrase_size(limit).text);
	if (!registers)
		tell_endpoints(finding, model, failure, own);
	if (is_ulimit(finding->cause))
		finding->advice = phrase("Raise ulimit -%c. A job step and an ssh session often "
					 "get different limits.",
					 record->result == -EMFILE ? 'n' : 'l');
	else if (!registers && cpus_per_task(tape) &&
		 cpus_per_task(tape) < tape->process->cpus_online)
		finding->advice = phrase("Some adapters give a task a share of their contexts by "
					 "its CPUs: try a larger --cpus-per-task.");
	else
		finding->advice = phrase("Compare with a run that works: fabtape diff A B.");
}

static void report(struct inquiry *inquiry, const struct model *model,
		   const struct attempt *attempt)
{
	const struct failed_call *failure = &attempt->failure;
	const struct record *record = failure->record;
	const struct process *process = failure->origin.process;
	struct holdings own = {0};
	struct phrase reason = {{0}};

	add_holdings(&own, process, failure->origin.time);
	vector_push(&inquiry->report->fatal_calls,
		    (struct fatal_call){process->index, record->call, failure->origin.time,
					attempt->thread, attempt->position});

	enum cause cause = find_cause(failure, &own, &reason);
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){
			cause,
			.blame = is_ulimit(cause) || cause == CAUSE_NO_DEVICE ? BLAME_SYSTEM
									      : BLAME_UNKNOWN,
			.time = failure->origin.time,
			.key = hash_pair(hash_pair(record->call, (uint64_t)record->result),
					 hash_bytes(reason.text, strlen(reason.text))),
			.calls = {&failure->origin}, .subjects = {subject_of_process(process)}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s %s%s%s", call_table[record->call].name,
		       say_process(inquiry, process).text,
		       record->result ? phrase("failed with %s", name_result(record).text).text
				      : "found nothing",
		       reason.text[0] ? ": " : "", reason.text);
	finding_add(finding, "%s",
		    say_event(inquiry, &failure->origin,
			      attempt->tries > 1
				      ? phrase("the last of %" PRIu64 " tries", attempt->tries).text
				      : call_table[record->call].name)
			    .text);
	if (!wording_of(record->call)->tell_request(finding, failure))
		tell_resources(finding, model, failure, &own);
	tell_allocation(finding, process->tape);
	finding_add(finding, "'%.100s' then %s", process->tape->command, say_ending(process).text);
}

static void on_finished(void *self, const struct model *model)
{
	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		struct attempt *attempt = attempt_of(self, process);
		const struct failed_call *failure = &attempt->failure;

		if (failure->record && tape_ended_badly(process->tape) && is_whole(process) &&
		    process->last_success <= failure->origin.time &&
		    process->busy_until - (failure->origin.time + failure->record->span) <
			    10 * WAITING)
			report(self, model, attempt);
		forget(attempt);
	}
}

const struct rule setup_failure_rule = {.on = {.rare_record = on_record, .finished = on_finished},
					.per_process = sizeof(struct attempt)};
