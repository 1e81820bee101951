/* A call of the set-up failed, nothing later made it good, and the process ended badly. */
#include "check/model/pairs.h"
#include "check/rules/rules.h"
#include "format/names.h"
#include "format/ofi.h"

#include <inttypes.h>
#include <sys/resource.h>

enum { TOLD_ANSWERS = 3 };

struct holdings {
	uint64_t registered, endpoints, scalable, contexts, shared;
};

static bool builds(const struct record *record)
{
	enum action action = call_table[record->call].action;

	return action == ACTION_GETINFO || action == ACTION_OPEN || action == ACTION_REGISTER ||
	       action == ACTION_BIND || action == ACTION_MODIFY || action == ACTION_INSERT ||
	       record->call == CALL_ENABLE || record->call == CALL_MR_ENABLE ||
	       record->call == CALL_LISTEN || record->call == CALL_CONNECT ||
	       record->call == CALL_ACCEPT || record->call == CALL_IBV_GET_DEVICE_LIST;
}

static bool has_failed(const struct record *record)
{
	return (record->result < 0 && !record_unfinished(record)) ||
	       (record->call == CALL_IBV_GET_DEVICE_LIST && !as_control(record)->value);
}

static void forget(struct failed_call *failure)
{
	free(failure->record);
	free(failure->info);
	*failure = (struct failed_call){0};
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct failed_call *failure = &model->process->failed_call;
	const struct info_record *info = model->strand->details.info;
	enum action action = call_table[record->call].action;

	(void)self;
	if (builds(record) && has_failed(record)) {
		uint64_t tries = failure->record && failure->record->call == record->call
					 ? failure->tries
					 : 0;

		forget(failure);
		*failure = (struct failed_call){duplicate(record, record->size),
						info ? duplicate(info, info->head.size) : NULL,
						model_origin(model, record),
						model->cursor->thread->id,
						model->cursor->position,
						tries + 1,
						false};
	} else if (failure->record && record->result >= 0 &&
		   ((builds(record) &&
		     !(action == ACTION_MODIFY && as_path(record)->state % VERBS_QPS_ERR == 0)) ||
		    (call_posts(record->call) && action != ACTION_RECEIVE) ||
		    (action == ACTION_COMPLETION && !as_completion(record)->err))) {
		forget(failure);
	}
}

static void add_holdings(struct holdings *holdings, const struct process *process, int64_t time)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;
		enum call call = object->opened.call;

		if (object->opened.time > time || !object_alive(object, time))
			continue;
		holdings->registered +=
			object->kind == KIND_REGION && object->region->len != UINT64_MAX
				? object->region->len
				: 0;
		holdings->endpoints +=
			call == CALL_ENDPOINT || call == CALL_ENDPOINT2 || pair_of(object);
		holdings->scalable += call == CALL_SCALABLE_EP;
		holdings->contexts += call == CALL_TX_CONTEXT || call == CALL_RX_CONTEXT;
		holdings->shared += call == CALL_STX_CONTEXT || call == CALL_SRX_CONTEXT;
	}
}

static struct phrase say_endpoints(const struct holdings *holdings)
{
	struct phrase text = phrase_count(holdings->endpoints, "endpoint", "endpoints");

	if (holdings->scalable || holdings->shared)
		phrase_add(&text,
			   ", %" PRIu64 " scalable ones with %" PRIu64 " contexts, and %" PRIu64
			   " shared contexts",
			   holdings->scalable, holdings->contexts, holdings->shared);
	return text;
}

static struct phrase say_context_count(uint64_t count)
{
	return count == UINT64_MAX ? phrase("shared") : phrase("%" PRIu64, count);
}

static void tell_endpoints(struct finding *finding, const struct model *model,
			   const struct failed_call *failure, const struct holdings *own)
{
	const struct process *process = failure->origin.process;
	const struct info_record *info = failure->info;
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
	if (info)
		finding_add(finding,
			    "it asked for %s transmit and %s receive contexts, of sizes %" PRIu64
			    " and %" PRIu64 "; the domain allows %" PRIu64 " endpoints",
			    say_context_count(info->tx_ctx_cnt).text,
			    say_context_count(info->rx_ctx_cnt).text, info->tx_size, info->rx_size,
			    info->ep_cnt);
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

static void tell_answers(struct finding *finding, const struct failed_call *failure)
{
	const struct tape *tape = failure->origin.process->tape;
	const struct answer_record *present = tape_answer(tape, ANSWER_PRESENT);
	unsigned told = 0;

	vector_each(record, &tape->answers) {
		const struct answer_record *answer = as_answer(*record);

		if (answer->kind == ANSWER_RELAXED && told++ < TOLD_ANSWERS)
			finding_add(finding, "asked again %s, it is met by: %s",
				    name_text(answer, answer->change).text,
				    name_text(answer, answer->providers).text);
	}
	if (tape_answer(tape, ANSWER_UNCHANGED))
		finding_add(finding, "asked again with the same hints, it is met; so the cause "
				     "passed, or lies in the program's own surroundings");
	else if (!told && tape_answer(tape, ANSWER_END))
		finding_add(finding, "no single change to the hints is enough");
	if (present)
		finding_add(finding, "without hints, libfabric %s there offers: %s",
			    name_value(ROLE_VERSION, present->library).text,
			    present->providers ? name_text(present, present->providers).text
					       : "nothing");
	finding->advice = phrase(told	   ? "Change that hint, or run where a provider meets it."
				 : present ? "Compare with a run that works: fabtape diff A B."
					   : "On the failing machine, fabtape replay asks again "
					     "with one hint relaxed at a time.");
}

/* The cause, if the evidence gives one. */
static struct phrase find_cause(const struct failed_call *failure, const struct holdings *own,
				enum blame *blame)
{
	const struct record *record = failure->record;
	const struct tape *tape = failure->origin.process->tape;
	const struct answer_record *answer =
		record->call == CALL_GETINFO ? tape_answer(tape, ANSWER_RELAXED) : NULL;
	uint64_t limit = tape->process->memlock_limit;

	*blame = BLAME_SYSTEM;
	if (call_table[record->call].action == ACTION_REGISTER && limit != RLIM_INFINITY &&
	    own->registered + as_region(record)->len > limit &&
	    (record->result == -ENOMEM || record->result == -EPERM || record->result == -EAGAIN))
		return phrase("the registered memory would exceed the locked-memory limit of %s",
			      phrase_size(limit).text);
	if (record->result == -EMFILE)
		return phrase("it has reached its limit of %" PRIu64 " open files",
			      tape->process->file_limit);
	if (record->call == CALL_IBV_GET_DEVICE_LIST)
		return phrase("the node has no RDMA device");
	*blame = BLAME_UNKNOWN;
	return answer ? phrase("it would succeed %s", name_text(answer, answer->change).text)
		      : (struct phrase){{0}};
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
	if (finding->blame == BLAME_SYSTEM && record->call != CALL_IBV_GET_DEVICE_LIST)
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
		   const struct failed_call *failure)
{
	const struct record *record = failure->record;
	const struct process *process = failure->origin.process;
	struct holdings own = {0};
	enum blame blame;

	add_holdings(&own, process, failure->origin.time);

	struct phrase cause = find_cause(failure, &own, &blame);
	struct finding *finding =
		report_add(inquiry->report, FINDING_SETUP_FAILURE,
			   hash_pair(hash_pair(record->call, (uint64_t)record->result),
				     hash_bytes(cause.text, strlen(cause.text))),
			   SEVERITY_ERROR, blame, failure->origin.time);

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s %s%s%s", call_table[record->call].name,
		       say_process(inquiry, process).text,
		       record->result ? phrase("failed with %s", name_result(record).text).text
				      : "found nothing",
		       cause.text[0] ? ": " : "", cause.text);
	finding_add(finding, "%s",
		    say_event(inquiry, &failure->origin,
			      failure->tries > 1
				      ? phrase("the last of %" PRIu64 " tries", failure->tries).text
				      : call_table[record->call].name)
			    .text);
	if (record->call == CALL_GETINFO) {
		finding_add(finding, "it asked for: %s",
			    say_request(as_getinfo(record), failure->info, process->tape).text);
		tell_answers(finding, failure);
	} else {
		if (call_has(record->call, TRAIT_VERBS) &&
		    call_table[record->call].action != ACTION_REGISTER &&
		    say_fields(record).text[0])
			finding_add(finding, "it asked for: %s", say_fields(record).text);
		tell_resources(finding, model, failure, &own);
	}
	tell_allocation(finding, process->tape);
	finding_add(finding, "'%.100s' then %s", process->tape->command, say_ending(process).text);
}

static void on_finished(void *self, struct model *model)
{
	for (struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		struct failed_call *failure = &process->failed_call;

		failure->fatal =
			failure->record && tape_ended_badly(process->tape) && is_whole(process) &&
			process->busy_until - (failure->origin.time + failure->record->span) <
				10 * WAITING;
		if (failure->fatal)
			report(self, model, failure);
	}
}

const struct observer setup_failure_rule = {.rare_record = on_record, .finished = on_finished};
