/*
 * A write that was promised to be in place must be so however little its target polls. Whether a
 * broken promise shows is a race with those polls, so the target leaves them out for that write.
 * So it does for a write that a flag may overtake.
 */
#include "format/pattern.h"
#include "report/repro/program.h"

/* No tape has so many operations. */
#define REHEARSAL (UINT64_C(1) << 63)

static struct kept_step *named_check(const struct program *program)
{
	vector_each(kept, &program->steps) {
		const struct write_check *check = kept->step.check;

		if (kept->step.kind == STEP_CHECK &&
		    (check->trigger == TRIGGER_FLAG ||
		     (check->trigger == TRIGGER_POINTER && check->promised)) &&
		    kept->section != SECTION_LEFT_OUT &&
		    evidence_of(program, check->writer, check->posted))
			return kept;
	}
	return NULL;
}

static const struct kept_step *write_of(const struct program *program,
					const struct write_check *check)
{
	vector_each(kept, &program->steps)
		if (kept->rank->index == check->writer && kept->step.time == check->posted &&
		    step_posts(&kept->step, ACTION_WRITE))
			return kept;
	return NULL;
}

static bool is_first_contact(const struct program *program, const struct kept_step *write)
{
	const struct post_record *post = as_post(write->step.record);

	for (const struct kept_step *kept = program->steps.items; kept < write; kept++)
		if (kept->rank == write->rank && kept->step.kind == STEP_POST &&
		    !step_posts(&kept->step, ACTION_RECEIVE) &&
		    as_post(kept->step.record)->object == post->object &&
		    as_post(kept->step.record)->peer == post->peer)
			return false;
	return true;
}

static const struct kept_step *wait_for(const struct program *program, const struct kept_step *post)
{
	vector_each(kept, &program->steps)
		if (kept->rank == post->rank && kept->step.kind == STEP_WAIT &&
		    kept->step.wait.what == AWAIT_OPERATION &&
		    kept->step.wait.operation == post->step.post.operation)
			return kept;
	return NULL;
}

/* Making the connection takes the target's polls, so a write of other bytes goes first. */
static void rehearse(struct program *program, const struct kept_step *write)
{
	const struct kept_step *wait = wait_for(program, write);

	if (!wait || !is_first_contact(program, write))
		return;

	struct kept_step copies[] = {*write, *wait};
	uint64_t label = write->step.post.label;

	copies[0].step.post.label = label_make(label_number(label) + 1, label_shade(label));
	copies[0].step.post.operation = copies[1].step.wait.operation = REHEARSAL;
	for (size_t i = 0; i < countof(copies); i++) {
		copies[i].step.time = program->quiet.from - 1;
		copies[i].order = program->steps.count;
		copies[i].info = NULL;
		copies[i].step.record =
			duplicate(copies[i].step.record, copies[i].step.record->size);
		vector_push(&program->steps, copies[i]);
	}
	steps_sort(program);
}

void promise_prepare(struct program *program)
{
	const struct kept_step *check =
		program->finding && failure_is_of_data(program) ? named_check(program) : NULL;
	const struct kept_step *write = check ? write_of(program, check->step.check) : NULL;

	if (!write || write->rank == check->rank)
		return;
	program->quiet = (struct quiet){check->rank, write->step.time, check->step.time};
	rehearse(program, write);
}
