/* Steps through one thread's records. */
#include "replay/ofi/pacing.h"

#include <sys/param.h>

const struct note *script_note(struct player *player)
{
	static const struct note blank = {.slot = NO_SLOT};
	const struct cursor *cursor = &player->cursor;

	while (player->note < player->notes_end && player->note->thread == cursor->thread->id &&
	       player->note->position < cursor->position)
		player->note++;
	return player->note < player->notes_end && player->note->thread == cursor->thread->id &&
			       player->note->position == cursor->position
		       ? player->note
		       : &blank;
}

void script_mark(uint64_t site, uint64_t label)
{
	if (worker.hooks)
		worker.hooks->label(site, label);
}

static void change_counter(struct player *player, const struct control_record *record)
{
	struct object *object = object_find(player, record->object);
	struct fid_cntr *counter = (struct fid_cntr *)object->fid;

	if (object->kind != OBJECT_COUNTER)
		return;
	if (record->head.call == CALL_CNTR_ADD)
		fi_cntr_add(counter, record->value);
	else if (record->head.call == CALL_CNTR_SET)
		fi_cntr_set(counter, record->value);
	else if (record->head.call == CALL_CNTR_ADDERR)
		fi_cntr_adderr(counter, record->value);
	else
		fi_cntr_seterr(counter, record->value);
	queues_poll(object, CALL_CNTR_READ, 0);
}

static void play_setup(struct player *player, const struct record *record)
{
	switch (call_table[record->call].action) {
	case ACTION_OPEN:
		objects_open(player, as_open(record));
		break;
	case ACTION_REGISTER:
		regions_register(player, as_region(record));
		break;
	case ACTION_BIND:
		objects_bind(player, as_control(record));
		break;
	case ACTION_CONTROL:
		objects_control(player, as_control(record));
		break;
	case ACTION_CLOSE:
		objects_close(player, as_control(record));
		break;
	case ACTION_INSERT:
		addresses_insert(player, as_address(record));
		break;
	case ACTION_REMOVE:
		addresses_remove(player, as_address(record));
		break;
	case ACTION_CONNECTION:
		connections_play(player, as_address(record));
		break;
	case ACTION_COUNTER:
		change_counter(player, as_control(record));
		break;
	default:
		break;
	}
}

static void play(struct player *player, const struct record *record)
{
	switch (call_table[record->call].action) {
	case ACTION_SEND:
	case ACTION_RECEIVE:
	case ACTION_WRITE:
	case ACTION_READ:
	case ACTION_ATOMIC:
		posts_play(player, as_post(record));
		break;
	case ACTION_CANCEL:
		posts_cancel(player, as_control(record));
		break;
	case ACTION_POLL:
		queues_play_poll(player, as_poll(record));
		break;
	case ACTION_COMPLETION:
		queues_await(player, as_completion(record));
		break;
	case ACTION_EVENT:
		connections_await(player, as_event(record));
		break;
	default:
		/* A set-up call that failed left nothing behind that later calls could need. */
		if (record->result < 0)
			break;
		if (call_has(record->call, TRAIT_UNREPLAYABLE))
			worker_diverge("%s cannot be replayed: collectives, multicast and deferred "
				       "work are "
				       "only recorded",
				       call_table[record->call].name);
		play_setup(player, record);
		break;
	}
}

static bool is_step(enum action action)
{
	switch (action) {
	case ACTION_FACT:
	case ACTION_DETAIL:
	case ACTION_PAUSE:
	case ACTION_GETINFO:
	case ACTION_KEY:
	case ACTION_OWN_NAME:
	case ACTION_PEER_NAME:
	case ACTION_LOOK:
	case ACTION_INSPECTION:
	case ACTION_QUERY:
		return false;
	default:
		return true;
	}
}

static void go_to(struct player *player, int64_t time)
{
	while (player->audits && audit_due() <= time && audit_due() != INT64_MAX) {
		pacing_take_turn(player, audit_due());
		audit_next();
	}
	pacing_take_turn(player, time);
}

static int64_t end_of_habits(const struct player *player)
{
	int64_t end = player->position;

	for (unsigned i = 0; i < player->habit_count; i++)
		end = MAX(end, player->habits[i].until);
	return end;
}

static void take_step(struct player *player, const struct record *record)
{
	enum action action = call_table[record->call].action;
	bool reads_queue =
		action == ACTION_POLL || action == ACTION_COMPLETION || action == ACTION_EVENT;

	/* The rest of a long hang would show nothing new. */
	if (!is_step(action) ||
	    (record->time > worker.plan->cutoff && record->result == -FI_EAGAIN))
		return;
	/* The object is the first field of all three shapes. */
	player->upcoming = reads_queue ? map_get(&worker.objects, as_poll(record)->object) : NULL;
	go_to(player, record->time);
	addresses_catch_up();
	script_mark(record->site, 0);
	play(player, record);
}

void script_play(struct player *player)
{
	for (const struct record *record; (record = cursor_next(&player->cursor));) {
		take_step(player, record);
		details_follow(&player->details, record);
	}
	player->upcoming = NULL;
	go_to(player, end_of_habits(player));
	/* Its memory goes on being written, and audited, after its last call. */
	while (player->audits && audit_due() != INT64_MAX)
		go_to(player, audit_due());
}
