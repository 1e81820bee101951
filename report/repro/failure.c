/* A script has all that went wrong in a run. The program checks what belongs to one finding. */
#include <sys/param.h>

#include "base/message.h"
#include "report/repro/program.h"

bool is_about(const struct program *program, enum finding_kind kind)
{
	return program->finding && program->finding->kind == kind;
}

const char *evidence_of(const struct program *program, size_t process, int64_t time)
{
	const struct finding *finding = program->finding;

	if (finding)
		vector_each(mention, &finding->mentions)
			if (mention->process == process && mention->time == time &&
			    mention->line < finding->evidence.count)
				return finding->evidence.items[mention->line];
	return NULL;
}

bool is_named(const struct program *program, const struct kept_step *kept)
{
	return evidence_of(program, kept->rank->index, kept->step.time);
}

bool is_named_flag(const struct program *program, const struct kept_step *kept)
{
	return step_posts(&kept->step, ACTION_ATOMIC) && is_named(program, kept) &&
	       program->finding->calls[AS_ANNOUNCEMENT].present;
}

const struct mention *failure_wait(const struct program *program)
{
	vector_each(mention, &program->finding->mentions)
		if (call_table[mention->call].action == ACTION_POLL && !mention->is_last_act)
			return mention;
	return NULL;
}

bool failure_is_of_data(const struct program *program)
{
	return !program->finding || is_about(program, FINDING_DATA_MISMATCH) ||
	       is_about(program, FINDING_ORDERING_HAZARD);
}

bool failure_shows_in_read(const struct program *program)
{
	if (is_about(program, FINDING_DATA_MISMATCH) || is_about(program, FINDING_ORDERING_HAZARD))
		vector_each(mention, &program->finding->mentions)
			if (call_table[mention->call].action == ACTION_READ)
				return true;
	return false;
}

/* The checker excuses writes that race, and a C file cannot. */
bool failure_needs_check(const struct program *program, const struct write_check *check)
{
	if (check->of_atomic)
		return false;
	if (check->trigger == TRIGGER_FLAG)
		return program->finding && program->finding->calls[AS_ANNOUNCEMENT].present &&
		       evidence_of(program, check->writer, check->time) &&
		       evidence_of(program, check->writer, check->posted);
	if (check->trigger == TRIGGER_TIME)
		return is_about(program, FINDING_DATA_MISMATCH) &&
		       !failure_shows_in_read(program) &&
		       !program->finding->calls[AS_ANNOUNCEMENT].present &&
		       evidence_of(program, check->writer, check->posted) &&
		       (program->finding->cause != CAUSE_OLDER_WRITE ||
			check->posted == program->finding->calls[AS_TRANSMIT].time);
	return failure_is_of_data(program) && !failure_shows_in_read(program) &&
	       (check->promised || (program->finding && !program->finding->is_guess));
}

static bool is_failed_wait(const struct step *step)
{
	return step->kind == STEP_WAIT && step->wait.failed;
}

/* Posts are refused and entries fail once a rank has given up, and no provider owes us that. */
static void drop_aftermath(struct program *program)
{
	const struct finding *finding = program->finding;
	int64_t since = finding->time;
	bool is_over = false;

	if (finding->mentions.count && is_about(program, FINDING_CRASH))
		since = finding->mentions.items->time;
	vector_each(kept, &program->steps) {
		const struct step *step = &kept->step;

		is_over |= step->time > since &&
			   (is_failed_wait(step) || step->kind == STEP_FAILED_POST);
		if (is_over && kept->section == SECTION_TRAFFIC && step->kind != STEP_POLL &&
		    step->time != END_OF_RUN && !is_named(program, kept))
			kept->section = SECTION_LEFT_OUT;
	}
}

/* An error that the program survived, or that is no part of the failure, is none here either. */
static void excuse_errors(struct program *program)
{
	const struct finding *finding = program->finding;

	vector_each(kept, &program->steps) {
		struct kept_step *failed =
			is_failed_wait(&kept->step)
				? map_get(&kept->rank->posts, kept->step.wait.operation)
				: NULL;

		if (failed)
			failed->may_fail = !finding || !kept->rank->script->failed ||
					   finding->severity != SEVERITY_ERROR ||
					   !strstr(failure_symptoms(program), "ERROR_ENTRY");
	}
}

void failure_prepare(struct program *program)
{
	bool is_of_waits = program->finding && strstr(failure_symptoms(program), "NO_PROGRESS");

	if (program->finding && !is_of_waits && !is_about(program, FINDING_ERROR_COMPLETION))
		drop_aftermath(program);
	promise_prepare(program);
	steps_number_posts(program);
	excuse_errors(program);
	if (is_of_waits || is_about(program, FINDING_ERROR_COMPLETION))
		missing_gather(program);
}

const char *failure_symptoms(const struct program *program)
{
	static const char *const symptoms[FINDING_KIND_COUNT] = {
		[FINDING_SETUP_FAILURE] = "FAILED_CALL",
		[FINDING_CRASH] = "CRASH",
		[FINDING_DATA_MISMATCH] = "WRONG_DATA",
		[FINDING_ORDERING_HAZARD] = "WRONG_DATA",
		[FINDING_DUPLICATE_COMPLETION] = "WRONG_ENTRY",
		[FINDING_COMPLETION_MISMATCH] = "WRONG_ENTRY | WRONG_DATA",
		[FINDING_ERROR_COMPLETION] = "ERROR_ENTRY",
		[FINDING_LOST_MESSAGE] = "NO_PROGRESS",
		[FINDING_STALL] = "NO_PROGRESS",
	};

	if (!program->finding)
		return "NO_PROGRESS | WRONG_DATA | WRONG_ENTRY | ERROR_ENTRY | CRASH";
	return symptoms[program->finding->kind] ? symptoms[program->finding->kind]
						: "NO_PROGRESS | ERROR_ENTRY";
}

const char *failure_call(const struct program *program)
{
	if (!is_about(program, FINDING_CRASH) && !is_about(program, FINDING_SETUP_FAILURE))
		return NULL;
	for (enum call_role role = 0; role < CALL_ROLE_COUNT; role++) {
		const struct role_call *call = &program->finding->calls[role];

		if (call->present && is_about(program, FINDING_CRASH) &&
		    call_table[call->call].action == ACTION_POLL)
			return "a poll";
		if (call->present && program->dialect->name_in_file)
			return program->dialect->name_in_file(call->call);
	}
	return NULL;
}
