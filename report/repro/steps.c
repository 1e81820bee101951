/* Reads the steps of all ranks, and gives each its section of the program. */
#include "base/message.h"
#include "report/repro/program.h"

static _Noreturn void refuse(const struct step *step)
{
	die("a C file cannot have %s; send a bundle", call_table[step->record->call].name);
}

static bool closes_too_early(const struct program *program, const struct rank *rank,
			     const struct step *step)
{
	return rank->named_region && program->finding->cause == CAUSE_REGION_CLOSED &&
	       call_table[step->record->call].action == ACTION_CLOSE &&
	       as_control(step->record)->object == rank->named_region;
}

static enum section section_of_call(const struct program *program, const struct rank *rank,
				    const struct step *step)
{
	const struct wording *wording = &program->dialect->wordings[step->record->call];
	enum section section =
		wording->section_of ? wording->section_of(step->record) : wording->section;

	if (section == SECTION_REFUSED)
		refuse(step);
	if (section == SECTION_IF_IN_FAILURE)
		return evidence_of(program, rank->index, step->time) ||
				       closes_too_early(program, rank, step)
			       ? SECTION_TRAFFIC
			       : SECTION_LEFT_OUT;
	return section;
}

/* The runtime counts the entries of each queue, and so a wait is for one more of those. */
static bool is_counted(struct rank *rank, const struct step *step)
{
	const struct wait_step *wait = &step->wait;

	switch (wait->what) {
	case AWAIT_OPERATION:
	case AWAIT_STRAY:
		return wait->operation && !wait->cancelled;
	case AWAIT_MESSAGE:
		return !wait->cancelled;
	case AWAIT_COUNT:
		return !wait->failed && wait->count &&
		       map_get(&rank->awaited, step->queue) != (void *)wait->count;
	case AWAIT_RELEASE:
	case AWAIT_EVENT:
		break;
	}
	return false;
}

static enum section section_of(const struct program *program, struct rank *rank,
			       const struct step *step)
{
	switch (step->kind) {
	case STEP_CALL:
	case STEP_POST:
		return section_of_call(program, rank, step);
	case STEP_FATAL_CALL:
		return is_about(program, FINDING_SETUP_FAILURE) ||
				       is_about(program, FINDING_CRASH) ||
				       evidence_of(program, rank->index, step->time)
			       ? section_of_call(program, rank, step)
			       : SECTION_LEFT_OUT;
	case STEP_UNREPLAYABLE:
		refuse(step);
	case STEP_FAILED_POST:
		return step->post.never_accepted ? section_of_call(program, rank, step)
						 : SECTION_LEFT_OUT;
	case STEP_POLL:
		return SECTION_TRAFFIC;
	case STEP_WAIT:
		if (step->wait.what == AWAIT_EVENT &&
		    program->dialect->wordings[step->record->call].word)
			return section_of_call(program, rank, step);
		return is_counted(rank, step) ? SECTION_TRAFFIC : SECTION_LEFT_OUT;
	case STEP_CHECK:
		return failure_needs_check(program, step->check) ? SECTION_TRAFFIC
								 : SECTION_LEFT_OUT;
	}
	return SECTION_REFUSED;
}

static void keep(struct program *program, struct rank *rank, const struct step *step)
{
	struct kept_step kept = {*step, rank, program->steps.count,
				 .section = section_of(program, rank, step)};
	const struct info_record *info = step->details ? step->details->info : NULL;

	if (step->kind == STEP_CALL && step->call.own_name != NO_SLOT)
		*(struct name_owner *)map_obtain(&program->name_owners, step->call.own_name,
						 sizeof(struct name_owner)) =
			(struct name_owner){rank, as_open(step->record)->object};
	if (kept.section == SECTION_REGISTERING && is_named(program, &kept))
		rank->named_region = as_region(step->record)->object;
	rank->was_refused |= step->kind == STEP_FAILED_POST;
	if (kept.section == SECTION_LEFT_OUT)
		return;
	if (step->kind == STEP_POST) {
		kept.follows_refusal = rank->was_refused;
		rank->was_refused = false;
	}
	if (step->kind == STEP_WAIT && step->wait.what == AWAIT_COUNT)
		map_put(&rank->awaited, step->queue, (void *)step->wait.count);
	kept.step.record = step->record ? duplicate(step->record, step->record->size) : NULL;
	kept.step.details = NULL;
	kept.info = info ? duplicate(info, info->head.size) : NULL;
	program->post_count += step->kind == STEP_POST;
	vector_push(&program->steps, kept);
}

static void keep_checks(struct program *program, struct rank *rank, const struct write_check *first,
			size_t count)
{
	for (const struct write_check *check = first; check < first + count; check++)
		keep(program, rank, &(struct step){STEP_CHECK, check->time, .check = check});
}

static void gather_rank(struct program *program, struct rank *rank)
{
	const struct script *script = rank->script;
	size_t timed = script_timed_steps(script);

	vector_each(thread, &rank->tape->threads) {
		struct step_reader reader;

		step_reader_start(&reader, script, rank->tape, thread);
		for (const struct step *step; (step = step_next(&reader));)
			keep(program, rank, step);
		step_reader_free(&reader);
	}
	/* A worker makes these when their message or flag comes, and at its end. */
	keep_checks(program, rank, script_array(script, announced_checks, struct write_check),
		    script->announced_checks.count);
	keep_checks(program, rank, script_array(script, flagged_checks, struct write_check),
		    script->flagged_checks.count);
	keep_checks(program, rank, script_array(script, timed_checks, struct write_check) + timed,
		    script->timed_checks.count - timed);
	map_free(&rank->awaited, NULL);
}

static int by_time(const void *a, const void *b)
{
	const struct kept_step *first = a, *second = b;

	return first->step.time != second->step.time ? ORDER(first->step.time, second->step.time)
						     : ORDER(first->order, second->order);
}

void steps_sort(struct program *program)
{
	vector_sort(&program->steps, by_time);
}

void steps_gather(struct program *program)
{
	vector_each(rank, &program->ranks)
		if (dialect_of(rank->script->api) == program->dialect)
			gather_rank(program, rank);
	steps_sort(program);
	if (program->dialect->arrange)
		program->dialect->arrange(program);
}

void steps_number_posts(struct program *program)
{
	vector_each(kept, &program->steps) {
		if (kept->section == SECTION_LEFT_OUT ||
		    (kept->step.kind != STEP_POST && kept->step.kind != STEP_FAILED_POST))
			continue;
		kept->number = kept->rank->post_count++;
		if (kept->step.kind == STEP_POST)
			map_put(&kept->rank->posts, kept->step.post.operation, kept);
	}
}

bool step_posts(const struct step *step, enum action action)
{
	return step->kind == STEP_POST && call_table[step->record->call].action == action;
}

void steps_free(struct program *program)
{
	vector_each(kept, &program->steps) {
		free((void *)kept->step.record);
		free(kept->info);
	}
	vector_free(&program->steps);
	map_free(&program->name_owners, free);
}
