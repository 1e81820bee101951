/*
 * Which sender a receive from anybody gets is a race, and a program copes with any outcome. A
 * script does not: it may wait for a send that only a later receive would take. So receives name
 * their recorded senders, unless that could hide a fault of the provider. It is done for all of a
 * process or for none, since one that takes anything could take what another waits for.
 */
#include "replay/script/builder.h"

static uint64_t key_of(const struct object *endpoint)
{
	return caller_id(id_of(endpoint).process, endpoint->id);
}

void senders_follow_insertion(struct builder *builder, const struct object *owner)
{
	struct senders *senders = &script_of(builder, builder->model->process)->senders;

	if (owner)
		*(int64_t *)map_obtain(&senders->inserted, key_of(owner), sizeof(int64_t)) =
			builder->model->now;
}

/* The message that a receive claims was chosen by its peek. */
void senders_follow_receive(struct builder *builder, const struct operation *receive)
{
	struct senders *senders = &script_of(builder, builder->model->process)->senders;

	if (receive->peeks && receive->claims) {
		*(struct choice *)map_obtain(&senders->peeks, receive->context,
					     sizeof(struct choice)) =
			(struct choice){place_of(receive), receive->origin.time, !receive->address};
	} else if (receive->claims) {
		struct choice *choice = map_remove(&senders->peeks, receive->context);

		if (choice)
			map_put(&senders->claims, receive->serial, choice);
	}
}

void senders_follow_message(struct builder *builder)
{
	script_of(builder, builder->model->process)->senders.unknown++;
}

void senders_follow_pair(struct builder *builder, const struct arrival *arrival)
{
	const struct operation *receive = arrival->receive, *send = arrival->send;

	if (!receive || send->action != ACTION_SEND)
		return;

	struct senders *senders = &script_of(builder, arrival->origin.process)->senders;
	struct choice choice = {place_of(receive), receive->origin.time, !receive->address};
	struct choice *peek = map_remove(&senders->claims, receive->serial);
	const struct object *sender = send->endpoint->endpoint->root;
	const int64_t *inserted = map_get(&senders->inserted, key_of(sender));

	if (peek)
		choice = *peek;
	free(peek);
	/* A message that came before its sender was known may match only a receive from anybody. */
	if (choice.is_open && (!receive->endpoint->grant.directed || receive->multi ||
			       receive->peeks || send->interchangeable || !inserted ||
			       *inserted > choice.time || *inserted > send->origin.time)) {
		senders->has_others = true;
		return;
	}
	senders->unknown--;
	if (choice.is_open && !senders->has_others)
		note_peer(builder, choice.place, NULL, sender);
}

bool senders_are_named(const struct builder *builder, const struct senders *senders)
{
	vector_each(finding, &builder->report->findings)
		if ((*finding)->severity == SEVERITY_ERROR &&
		    (*finding)->blame != BLAME_APPLICATION)
			return false;
	return !senders->has_others && !senders->unknown;
}

void senders_free(struct senders *senders)
{
	map_free(&senders->inserted, free);
	map_free(&senders->peeks, free);
	map_free(&senders->claims, free);
}
