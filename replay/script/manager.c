/*
 * The calls of a connection manager. They are steps only if a finding lies in them; otherwise a
 * replay connects its endpoints directly, which works on any network.
 */
#include "check/model/connections.h"
#include "replay/script/builder.h"

/* A call that makes an object and has two records names it in the second. */
static void name_object(struct builder *builder, struct record_place place, uint64_t object)
{
	for (size_t i = builder->addressed_calls.count; i--;) {
		struct addressed_call *call = &builder->addressed_calls.items[i];

		if (call->place.process == place.process && call->place.thread == place.thread) {
			call->object = object;
			return;
		}
	}
}

void manager_follow(struct builder *builder, const struct cm_record *record)
{
	enum call call = record->head.call;
	struct record_place place = place_at_hand(builder);

	reach_extend(&builder->processes[place.process], call, REACH_OBJECTS);
	if (call_table[call].action == ACTION_EVENT)
		builder->last_progress = record->head.time;
	if (!replay_apis[api_index_of(call)]->calls[call].takes_address)
		return;
	if (record->stage == CM_RESUMED)
		name_object(builder, place, record->object);
	else
		vector_push(&builder->addressed_calls,
			    (struct addressed_call){place, record->object, record->dst != 0});
}

static bool lies_in_manager(const struct finding *finding)
{
	for (size_t i = 0; i < CALL_ROLE_COUNT; i++)
		if (finding->calls[i].present && call_has(finding->calls[i].call, TRAIT_CM))
			return true;
	return finding->cause == CAUSE_SHUTDOWN_UNNOTICED ||
	       finding->cause == CAUSE_SHUTDOWN_UNTOLD;
}

/* The last to have the address by then, if only for a while, or NULL. */
static const struct connection *holder_of(const struct model *model, const struct connection *asker,
					  const struct socket_name *name, int64_t time)
{
	const struct connection *holder = NULL;
	int64_t latest = INT64_MIN;

	connections_each(other, model) {
		const struct origin *took =
			is_done(&other->bound) ? &other->bound : &other->listened;

		if (other != asker && other->object && is_done(took) && took->time >= latest &&
		    !model_surely_before(model, asker->process, time, other->process, took->time) &&
		    other->trouble != TROUBLE_ADDRESS_IN_USE &&
		    other->process->run == asker->process->run &&
		    (name_reaches(name, &other->own) || name_reaches(&other->own, name))) {
			holder = other;
			latest = took->time;
		}
	}
	return holder;
}

static void note_addressed_call(struct builder *builder, const struct addressed_call *call)
{
	const struct model *model = builder->model;
	const struct object *object =
		map_get(&model->processes[call->place.process].objects, call->object);
	const struct connection *own = object ? object->connection : NULL, *holder = NULL;

	if (!own)
		return;
	note_add_about(builder, (struct note){call->place, .kind = NOTE_OWN_NAME}, object);
	if (call->is_far && own->failure && own->failure->call == CALL_CM_EVENT &&
	    as_cm(own->failure)->event == CM_EVENT_ADDR_ERROR)
		note_add(builder, (struct note){call->place, .kind = NOTE_UNRESOLVED});
	if (call->is_far)
		holder = holder_of(model, own, &own->far,
				   is_done(&own->dialled) ? own->dialled.time : own->started.time);
	else if (own->trouble == TROUBLE_ADDRESS_IN_USE)
		holder = holder_of(model, own, &own->own, own->failed.time);
	if (!holder)
		return;
	note_peer(builder, call->place, NULL, holder->object);
	vector_push(&builder->names,
		    (struct wanted_name){id_of(holder->object), NULL, call->place.process});
}

/* A caller that reached nobody has no peer, but must still come after what it missed. */
static void keep_all_in_order(struct builder *builder)
{
	const struct model *model = builder->model;

	connections_each(connection, model)
		if (is_done(&connection->failed))
			vector_each(listener, &model->listeners)
				partners_add(builder, (uint32_t)connection->process->index,
					     (uint32_t)(*listener)->process->index);
}

void manager_finish(struct builder *builder)
{
	vector_each(finding, &builder->report->findings)
		builder->uses_manager |= lies_in_manager(*finding);
	if (builder->uses_manager) {
		vector_each(call, &builder->addressed_calls)
			note_addressed_call(builder, call);
		keep_all_in_order(builder);
	}
	vector_free(&builder->addressed_calls);
}
