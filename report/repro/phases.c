#include "report/repro/phases.h"

#define SHORTEST_PAUSE MILLISECOND
/* Among many posts, the shorter ones are mostly the scheduler's. */
#define SHORTEST_PAUSE_AMONG_MANY (5 * MILLISECOND)

enum { MANY_POSTS = 200 };

bool is_long(const struct program *program)
{
	return program->post_count > MANY_POSTS;
}

static bool is_timed_check(const struct step *step)
{
	return step->kind == STEP_CHECK && step->check->trigger == TRIGGER_TIME;
}

/* The target must have looked at a write before the next one replaces it. */
static bool replaces_checked(const struct phase_steps *phase, const struct step *write)
{
	struct remote_address to = write->post.targets[0];

	vector_each(item, &phase->checks) {
		const struct write_check *check = *item;

		if (write->post.target_count && check->address.extent == to.extent &&
		    check->address.offset < to.offset + as_post(write->record)->len &&
		    to.offset < check->address.offset + check->len)
			return true;
	}
	return false;
}

/*
 * Whether a message finds its receive posted decides its way through a provider. The order of the
 * two needs no meeting where the rank has since waited for a later message of the partner.
 */
static bool could_overtake(const struct phase_steps *phase, const struct kept_step *kept)
{
	const struct script *script = kept->rank->script;
	size_t arrival = phase->latest[kept->rank->index].arrival;

	for (size_t i = 0; i < script->partners.count; i++) {
		struct latest partner = phase->latest[script_array(script, partners, uint64_t)[i]];

		if (step_posts(&kept->step, ACTION_RECEIVE) && partner.send > arrival)
			return true;
		if (step_posts(&kept->step, ACTION_SEND) && partner.receive &&
		    (partner.receive > partner.send || partner.receive > arrival))
			return true;
	}
	return false;
}

/* A peer that had stopped polling or closed a region before this must have done so here too. */
static bool needs_stillness(const struct program *program, const struct kept_step *kept)
{
	return kept->step.kind == STEP_POST && is_named(program, kept) &&
	       (program->finding->cause == CAUSE_NO_PROGRESS ||
		program->finding->cause == CAUSE_REGION_CLOSED);
}

static bool crosses(const struct phase_steps *phase, const struct step *step, int64_t time)
{
	return phase->last->step.time < time && step->time >= time;
}

bool phase_ends_before(const struct program *program, const struct phase_steps *phase,
		       const struct kept_step *kept)
{
	const struct step *step = &kept->step;

	if (program->quiet.rank && (crosses(phase, step, program->quiet.from) ||
				    crosses(phase, step, program->quiet.until + 1)))
		return true;
	if (kept->meeting)
		return kept->meeting == MEETING_ALWAYS;
	return step->time - phase->last->step.time >=
		       (is_long(program) ? SHORTEST_PAUSE_AMONG_MANY : SHORTEST_PAUSE) ||
	       is_timed_check(step) || needs_stillness(program, kept) ||
	       (step_posts(step, ACTION_SEND) && step->post.may_be_lost) ||
	       (step_posts(step, ACTION_WRITE) && replaces_checked(phase, step)) ||
	       (!is_long(program) && could_overtake(phase, kept));
}

void phase_add(const struct program *program, struct phase_steps *phase,
	       const struct kept_step *kept)
{
	struct latest *latest = &phase->latest[kept->rank->index];
	size_t place = (size_t)(kept - program->steps.items) + 1;
	const struct step *step = &kept->step;

	phase->first = phase->first ? phase->first : kept;
	phase->last = kept;
	if (step_posts(step, ACTION_SEND))
		latest->send = place;
	else if (step_posts(step, ACTION_RECEIVE))
		latest->receive = place;
	else if (step->kind == STEP_WAIT && step->wait.what == AWAIT_MESSAGE)
		latest->arrival = place;
	else if (step->kind == STEP_CHECK)
		vector_push(&phase->checks, step->check);
}

void phase_clear(const struct program *program, struct phase_steps *phase)
{
	phase->first = phase->last = NULL;
	phase->checks.count = 0;
	memset(phase->latest, 0, program->ranks.count * sizeof(*phase->latest));
}
