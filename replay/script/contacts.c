/*
 * A provider that connects on demand refuses the first transmit to a peer until it has connected.
 * A replay must try that transmit when the program first did. Else it would make one connection
 * after the other, where the program made many at once, and two would never cross.
 */
#include "replay/script/builder.h"

struct contact {
	bool is_made;
	/* The first transmit that was refused before that. */
	struct record_place place;
	uint64_t post; /* a hash of its arguments, or zero */
};

static struct contact *contact_of(struct builder *builder, const struct post_record *record)
{
	return map_obtain(&script_of(builder, builder->model->process)->contacts,
			  hash_pair(record->object, record->peer), sizeof(struct contact));
}

static uint64_t hash_of(const struct post_record *record)
{
	const uint64_t arguments[] = {record->head.call, record->buf,	record->len,
				      record->context,	 record->flags, record->tag,
				      record->data,	 record->addr,	record->key};
	uint64_t hash = 0;

	for (size_t i = 0; i < countof(arguments); i++)
		hash = hash_pair(hash, arguments[i]);
	return hash | 1;
}

void contacts_follow_refusal(struct builder *builder, const struct post_record *record)
{
	struct contact *contact = contact_of(builder, record);

	if (!contact->is_made && !contact->post)
		*contact = (struct contact){false, place_at_hand(builder), hash_of(record)};
}

void contacts_follow_transmit(struct builder *builder, const struct operation *operation)
{
	const struct post_record *record = as_post(builder->model->cursor->record);
	struct contact *contact = contact_of(builder, record);

	/* A refused call is recorded without its payload. */
	if (!contact->is_made && contact->post == hash_of(record) &&
	    contact->place.thread == operation->thread && !has_own_bytes(operation))
		note_add(builder, (struct note){contact->place, NOTE_ACCEPTED_LATER,
						.later = {operation->serial, operation->position}});
	contact->is_made = true;
}
