#include "check/rules/stale_registration.h"

#include <sys/param.h>

enum { SMALLEST_PAGE = 4096 };

static bool serves(const struct object *object, const struct operation *operation)
{
	return object && object->kind == KIND_REGION &&
	       object->grant.domain == operation->endpoint->grant.domain &&
	       object->opened.time <= operation->origin.time &&
	       object->closed >= operation->origin.time &&
	       operation->buf - object->region->start < object->region->len;
}

/* Without a key on the tape, the oldest that holds the buffer. */
static const struct object *registration_of(const struct operation *operation)
{
	const struct grant *grant = &operation->endpoint->grant;
	const struct object *oldest = NULL;

	if (!grant->pins_pages || operation->injects ||
	    call_has(operation->origin.call, TRAIT_SILENT))
		return NULL;
	if (grant->needs_local_keys) {
		oldest = region_by_local_key(operation->endpoint, operation->local_key);
		return serves(oldest, operation) ? oldest : NULL;
	}
	map_each(slot, &operation->origin.process->objects) {
		const struct object *object = slot->value;

		if (serves(object, operation) && (!oldest || object->id < oldest->id))
			oldest = object;
	}
	return oldest;
}

/* Pages are replaced whole, so right bytes cannot turn into wrong ones within one. */
static bool starts_with_a_page(const struct mismatch *mismatch, uint64_t buffer)
{
	uint64_t to_next = -(buffer + mismatch->offset) % SMALLEST_PAGE;

	return !mismatch->offset || to_next < MAX(mismatch->block_end - mismatch->offset, 1);
}

struct suspects stale_registrations(const struct model *model, const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	const struct arrival *arrival = mismatch->arrival;
	struct suspects suspects = {0};

	if (model->of_replay || mismatch->promise == PROMISE_NONE ||
	    mismatch->came_later != NEVER || operation->action == ACTION_READ ||
	    mismatch->nature == NATURE_CORRUPT ||
	    (mismatch->nature != NATURE_STALE && !mismatch->all_blocks_wrong))
		return suspects;
	if (starts_with_a_page(mismatch, operation->buf))
		suspects.source = registration_of(operation);
	/* One that is younger than the bytes never had them. */
	if (suspects.source && mismatch->sent_before &&
	    suspects.source->opened.time > mismatch->sent_before)
		suspects.source = NULL;
	if (mismatch->sent_before && !mismatch->previous_content)
		return suspects;
	if (operation->action == ACTION_SEND && starts_with_a_page(mismatch, arrival->buf))
		suspects.destination = registration_of(arrival->receive);
	else if (operation->action == ACTION_WRITE && operation->region &&
		 operation->region->grant.pins_pages &&
		 starts_with_a_page(mismatch, operation->local))
		suspects.destination = operation->region;
	return suspects;
}

static void tell_registration(struct inquiry *inquiry, struct finding *finding,
			      const struct object *object, const char *role)
{
	if (object)
		finding_add(finding, "%s",
			    say_event(inquiry, &object->opened,
				      phrase("%s of %" PRIu64 " B at 0x%" PRIx64
					     " pinned the pages of the %s",
					     call_table[object->opened.call].name,
					     object->region->len, object->region->start, role)
					      .text)
				    .text);
}

void tell_stale_registrations(struct inquiry *inquiry, struct finding *finding,
			      struct suspects suspects)
{
	tell_registration(inquiry, finding, suspects.source, "source");
	tell_registration(inquiry, finding, suspects.destination, "destination");
	finding->advice = phrase(
		"The likely cause is a stale registration: after munmap, free or a fork, the "
		"adapter "
		"keeps to the old pages. Register the buffer anew whenever it is mapped anew, and "
		"do "
		"not fork while it is registered. If the program does neither, see whether fabtape "
		"replay shows it too.");
}
