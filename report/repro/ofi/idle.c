/* A runtime opens much that a few operations never touch, and the test reads better without it. */
#include "report/repro/ofi/wording.h"

static uint64_t key_of(const struct rank *rank, uint64_t object)
{
	return hash_pair(rank->index, object);
}

static bool is_used(const struct map *used, const struct rank *rank, uint64_t object)
{
	return map_get(used, key_of(rank, object));
}

static void use(struct map *used, const struct rank *rank, uint64_t object)
{
	if (object)
		map_put(used, key_of(rank, object), used);
}

static enum action action_of(const struct kept_step *kept)
{
	return kept->step.record ? call_table[kept->step.record->call].action : ACTION_FACT;
}

/* Whichever table has the address, and whichever context it chooses. */
static void use_peer(struct map *used, const struct program *program, const struct kept_step *post)
{
	vector_each(kept, &program->steps) {
		const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

		if (kept->section == SECTION_CONNECTING && kept->rank == post->rank && owner &&
		    is_used(used, kept->rank, as_address(kept->step.record)->object) &&
		    (uint32_t)as_address(kept->step.record)->peer ==
			    (uint32_t)as_post(post->step.record)->peer)
			use(used, owner->rank, owner->endpoint);
	}
}

/* Backwards, since an object is opened and bound before it is used. */
static void use_what_they_need(struct map *used, const struct program *program)
{
	for (size_t i = program->steps.count; i--;) {
		const struct kept_step *kept = &program->steps.items[i];
		const struct record *record = kept->step.record;
		enum action action = action_of(kept);

		if (action == ACTION_OPEN && is_used(used, kept->rank, as_open(record)->object))
			use(used, kept->rank, as_open(record)->parent);
		if (action == ACTION_BIND && is_used(used, kept->rank, as_control(record)->object))
			use(used, kept->rank, as_control(record)->other);
	}
	/* A peer may aim at any context. */
	vector_each(kept, &program->steps)
		if (action_of(kept) == ACTION_OPEN && kept->step.record->call == CALL_RX_CONTEXT &&
		    is_used(used, kept->rank, as_open(kept->step.record)->parent))
			use(used, kept->rank, as_open(kept->step.record)->object);
}

static void use_by_step(struct map *used, const struct kept_step *kept)
{
	const struct step *step = &kept->step;
	size_t extents = 0;

	if (action_of(kept) == ACTION_REGISTER)
		script_extents_of(kept->rank->script, as_region(step->record)->object, &extents);
	if (extents) {
		use(used, kept->rank, as_region(step->record)->object);
		use(used, kept->rank, as_region(step->record)->parent);
	} else if (step->kind == STEP_WAIT) {
		use(used, kept->rank, step->queue);
	} else if (step->kind == STEP_POST || step->kind == STEP_FAILED_POST) {
		use(used, kept->rank, as_post(step->record)->object);
	} else if (step->kind == STEP_CALL && kept->section == SECTION_TRAFFIC) {
		use(used, kept->rank, as_control(step->record)->object);
	} else if (action_of(kept) == ACTION_OPEN &&
		   (step->record->call == CALL_WAIT_OPEN || step->record->call == CALL_POLL_OPEN)) {
		use(used, kept->rank, as_open(step->record)->object);
	}
}

static void close_over(struct map *used, const struct program *program)
{
	for (size_t before = 0; before != used->count;) {
		before = used->count;
		use_what_they_need(used, program);
	}
}

static bool is_idle(const struct map *used, const struct program *program,
		    const struct kept_step *kept)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

	if (kept->step.kind != STEP_CALL || kept->section == SECTION_TRAFFIC)
		return false;
	if (kept->section == SECTION_CONNECTING && owner &&
	    !is_used(used, owner->rank, owner->endpoint))
		return true;
	return !is_used(used, kept->rank, as_control(kept->step.record)->object);
}

/* In these, an object can matter although no operation touches it. */
static bool needs_whole_setup(const struct program *program)
{
	vector_each(kept, &program->steps)
		if (action_of(kept) == ACTION_CONNECTION || kept->step.kind == STEP_FATAL_CALL)
			return true;
	return !program->finding || !program->post_count ||
	       program->finding->kind == FINDING_RMA_RANGE ||
	       program->finding->kind == FINDING_CRASH ||
	       (program->finding->kind == FINDING_STALL &&
		!program->finding->calls[AS_TRANSMIT].present &&
		!program->finding->calls[AS_RECEIVE].present);
}

void ofi_drop_idle_objects(struct program *program)
{
	struct map used = {0};

	if (needs_whole_setup(program))
		return;
	vector_each(kept, &program->steps)
		use_by_step(&used, kept);
	close_over(&used, program);
	vector_each(kept, &program->steps)
		if (kept->step.kind == STEP_POST || kept->step.kind == STEP_FAILED_POST)
			use_peer(&used, program, kept);
	close_over(&used, program);
	vector_each(kept, &program->steps)
		if (is_idle(&used, program, kept))
			kept->section = SECTION_LEFT_OUT;
	map_free(&used, NULL);
}
