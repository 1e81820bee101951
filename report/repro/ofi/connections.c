/* Listeners, connections and their events. */
#include <sys/param.h>

#include "base/message.h"
#include "format/names.h"
#include "report/repro/ofi/wording.h"

enum { MAX_PARAMETER = 256 };

bool ofi_answers_request(const struct kept_step *kept)
{
	enum call call = kept->step.record->call;

	return (call == CALL_ENDPOINT || call == CALL_ENDPOINT2) && kept->info &&
	       kept->info->handle && kept->info->ep_type == OFI_EP_MSG;
}

/* Otherwise it could only cut off what a peer has not yet awaited. */
static bool is_about_shutdown(const struct program *program)
{
	return program->finding && (program->finding->cause == CAUSE_SHUTDOWN_UNTOLD ||
				    program->finding->cause == CAUSE_SHUTDOWN_UNNOTICED);
}

/* An endpoint that answers a request cannot be set up before that has come. */
void ofi_arrange_connections(struct program *program)
{
	struct map late = {0};

	vector_each(kept, &program->steps) {
		if (kept->step.kind == STEP_CALL && kept->step.record->call == CALL_SHUTDOWN &&
		    !is_named(program, kept) && !is_about_shutdown(program))
			kept->section = SECTION_LEFT_OUT;
		if (kept->section != SECTION_OPENING || kept->step.record->call == CALL_GETINFO)
			continue;

		const struct record *record = kept->step.record;
		uint64_t object = hash_pair(kept->rank->index, as_open(record)->object);
		bool is_child =
			record->call == CALL_ALIAS &&
			map_get(&late, hash_pair(kept->rank->index, as_open(record)->parent));

		if (ofi_answers_request(kept) || is_child)
			map_put(&late, object, kept);
		if (map_get(&late, object))
			kept->section = SECTION_TRAFFIC;
	}
	map_free(&late, NULL);
}

void ofi_word_event_queue(struct program *program, const struct kept_step *kept)
{
	(void)program;
	declare(kept->rank, ARRAY_COUNT, as_open(kept->step.record)->object, 0)->opener =
		CALL_EQ_OPEN;
}

void ofi_word_listener(struct program *program, const struct kept_step *kept)
{
	if (!kept->info)
		return;

	struct declared *listener =
		declare(kept->rank, ARRAY_ENDPOINT, as_open(kept->step.record)->object, 0);

	listener->opener = CALL_PASSIVE_EP;
	listener->is_connected = true;
	ofi_word_hints(program, kept);
	listing_add(&kept->rank->listing, NUMBERS(listener->index), "open_listener(#);");
}

static void word_connect(struct program *program, const struct kept_step *kept, uint64_t index,
			 uint64_t size)
{
	const struct name_owner *owner = owner_of_name(program, kept->step.peer.name);

	if (is_named(program, kept) && program->finding->cause == CAUSE_NO_LISTENER) {
		listing_add(&kept->rank->listing, NUMBERS(index), "connect_to_nobody(#);");
		return;
	}
	if (!owner)
		die("fi_connect goes to a process that has no tape, so a C file cannot have it");
	listing_add(&kept->rank->listing,
		    NUMBERS(index, owner->rank->index,
			    index_in(owner->rank, ARRAY_ENDPOINT, owner->endpoint),
			    caller_id(kept->rank->index, as_address(kept->step.record)->object),
			    MAX(size, sizeof(uint64_t))),
		    "MUST(fi_connect(ep[#], cards[#].name[#], (uint64_t[32]){$}, #));");
}

void ofi_word_connection(struct program *program, const struct kept_step *kept)
{
	const struct address_record *record = as_address(kept->step.record);
	uint64_t index = declared_object(kept->rank, record->object)->index;
	uint64_t size = MIN(record->paramlen, MAX_PARAMETER);

	if (record->head.call == CALL_CONNECT)
		word_connect(program, kept, index, size);
	else
		listing_add(&kept->rank->listing, NUMBERS(index, size), "%s",
			    ofi_dialect.wordings[record->head.call].arguments);
}

/* Other events are the program's own, or of calls that the file makes synchronously or not at all.
 */
enum section ofi_section_of_event(const struct record *record)
{
	const struct event_record *event = as_event(record);

	if (event->flags & OFI_PEEK || !event->other)
		return SECTION_LEFT_OUT;
	if (event->err)
		return SECTION_IF_IN_FAILURE;
	return event->event == OFI_CONNREQ || event->event == OFI_CONNECTED ? SECTION_TRAFFIC
									    : SECTION_LEFT_OUT;
}

/* An error came in place of FI_CONNECTED. */
void ofi_word_event(struct program *program, const struct kept_step *kept)
{
	const struct event_record *record = as_event(kept->step.record);
	const struct declared *endpoint = declared_object(kept->rank, record->other);

	(void)program;
	if (endpoint->is_connected)
		listing_add(
			&kept->rank->listing,
			NUMBERS(declared_object(kept->rank, record->object)->index,
				endpoint->index),
			"await_event(#, %s, &%s[#]->fid);",
			name_value(ROLE_EVENT, record->err ? OFI_CONNECTED : record->event).text,
			ofi_variable_of(endpoint));
}
