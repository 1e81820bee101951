/* One-sided operations whose order matters: two that overlap, and data and then a flag. */
#include "check/model/join/join.h"

enum { RECENT = 8, WORD = sizeof(uint64_t) };

struct recent {
	struct operation *operations[RECENT];
	size_t count;
};

static void tell(const struct joining *joining, enum notice_kind kind, struct operation *earlier,
		 struct operation *later)
{
	struct notice *notice = notice_give(joining, kind, EVERYBODY, later, NULL);

	if (notice)
		notice->other = operation_hold(earlier);
}

static bool order_matters(const struct operation *earlier, const struct operation *later)
{
	if (earlier->action == ACTION_ATOMIC && later->action == ACTION_ATOMIC)
		return earlier->origin.process == later->origin.process &&
		       !(atomics_commute(earlier->atomic, later->atomic) &&
			 !call_has(later->origin.call, TRAIT_FETCHES));
	if (earlier->action == ACTION_WRITE && later->action == ACTION_WRITE &&
	    sum_known(later->content.sum) && earlier->content.sum == later->content.sum &&
	    earlier->local == later->local)
		return false;
	/* Reading what another process may be writing is how one waits for it. */
	return earlier->origin.process == later->origin.process ||
	       (modifies_target(earlier) && modifies_target(later));
}

/* Between processes only the program can keep order, by waiting until the first is over. */
static bool is_open(const struct joining *joining, const struct operation *earlier,
		    const struct operation *later)
{
	const struct model *model = joining->model;

	if (later->origin.time - earlier->origin.time >= HORIZON || earlier->guessed ||
	    surely_landed(model, earlier, later))
		return false;
	if (earlier->origin.process == later->origin.process)
		return !in_order(earlier, later) &&
		       !(modifies_target(earlier) && order_promise(joining->join, earlier, later));
	return earlier->signalled && earlier->completed > later->origin.time + model->uncertainty;
}

static void follow_overlap(const struct joining *joining, struct operation *earlier,
			   struct operation *later)
{
	if (order_matters(earlier, later) && is_open(joining, earlier, later))
		tell(joining, NOTICE_UNORDERED, earlier, later);
}

/* Words from one line are a stream of updates, and words far apart have nothing to do with each
 * other. */
static bool is_flag_of(const struct operation *data, const struct operation *word)
{
	return data->action == ACTION_WRITE && data->len && !data->is_flagged && !data->is_flag &&
	       !ranges_overlap(data, word) && data->messages_before == word->messages_before &&
	       word->origin.time - data->origin.time < HORIZON &&
	       (data->len > WORD || (data->origin.site != word->origin.site &&
				     word->origin.time - data->origin.time < MILLISECOND));
}

static void follow_flag(const struct joining *joining, struct operation *data,
			struct operation *flag)
{
	data->is_flagged = flag->is_flag = true;
	data->flag_promise = order_promise(joining->join, data, flag);
	data->flag_label = flag->label;
	tell(joining, NOTICE_FLAGGED, data, flag);
}

void hazards_follow(const struct joining *joining, struct operation *operation)
{
	const struct model *model = joining->model;

	if (!operation->len || !(model->has_failure || model->of_replay || model->engine->stepwise))
		return;
	if (!operation->flow->recent)
		operation->flow->recent = NEW(struct recent);

	struct recent *recent = operation->flow->recent;

	written_each(range, operation)
		follow_overlap(joining, range->write, operation);
	for (size_t i = 0; i < RECENT && modifies_target(operation); i++) {
		struct operation *earlier = recent->operations[(recent->count + i) % RECENT];

		if (earlier && !modifies_target(earlier) && ranges_overlap(earlier, operation))
			follow_overlap(joining, earlier, operation);
		if (earlier && operation->len <= WORD && is_flag_of(earlier, operation))
			follow_flag(joining, earlier, operation);
	}

	struct operation **slot = &recent->operations[recent->count++ % RECENT];

	operation_release(joining->worker, *slot);
	*slot = operation_hold(operation);
}

void hazards_release(struct worker *worker, struct join *join)
{
	map_each(slot, &join->flows) {
		struct recent *recent = ((struct flow *)slot->value)->recent;

		for (size_t i = 0; recent && i < RECENT; i++)
			operation_release(worker, recent->operations[i]);
		free(recent);
	}
}
