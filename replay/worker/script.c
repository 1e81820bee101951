/* Steps through one thread's records. */
#include "replay/worker/pacing.h"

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

const struct note *script_note_with(struct player *player, enum note_flag flag)
{
	const struct note *first = script_note(player);

	for (const struct note *note = first;
	     first->thread && note < player->notes_end && note->thread == first->thread &&
	     note->position == first->position;
	     note++)
		if (note->flags & flag)
			return note;
	return NULL;
}

void script_mark(uint64_t site, uint64_t label)
{
	static _Thread_local uint64_t next;

	next = label;
	if (worker.hooks)
		worker.hooks->label(site, &next, 1);
}

static bool is_step(enum action action)
{
	switch (action) {
	case ACTION_FACT:
	case ACTION_DETAIL:
	case ACTION_REMARK:
	case ACTION_GETINFO:
	case ACTION_PORT:
	case ACTION_BYPASS:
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

/* Fast polls are timed only now and then, so the last of them came later than the tape says. */
static int64_t end_of_habits(const struct player *player)
{
	int64_t end = player->position;

	for (unsigned i = 0; i < player->habit_count; i++)
		end = MAX(end, MAX(player->habits[i].until,
				   MIN(player->habits[i].until + LONGEST_GAP, worker.plan->end)));
	return end;
}

static void take_step(struct player *player, const struct record *record)
{
	enum action action = call_table[record->call].action;
	bool reads_queue =
		action == ACTION_POLL || action == ACTION_COMPLETION || action == ACTION_EVENT;

	if (record->result && script_note_with(player, NOTE_FATAL)) {
		go_to(player, record->time);
		script_mark(record->site, 0);
		backend_retry(player, record);
		return;
	}
	/* The rest of a long hang would show nothing new. */
	if (!is_step(action) || call_has(record->call, TRAIT_VERBS) != worker.plan->uses_verbs ||
	    (record->time > worker.plan->cutoff && record_in_vain(record)))
		return;
	/* The object is the first field of all three shapes. */
	player->upcoming = reads_queue ? map_get(&worker.objects, as_poll(record)->object) : NULL;
	go_to(player, record->time);
	if (call_has(record->call, TRAIT_UNREPLAYABLE) && record->result >= 0)
		worker_diverge("%s cannot be replayed: collectives, multicast, deferred work and "
			       "memory windows are only recorded",
			       call_table[record->call].name);
	script_mark(record->site, 0);
	backend_play(player, record);
}

void script_play(struct player *player)
{
	for (const struct record *record; (record = cursor_next(&player->cursor));) {
		worker_passed(player->cursor.position);
		take_step(player, record);
		details_follow(&player->details, record);
	}
	player->upcoming = NULL;
	go_to(player, end_of_habits(player));
	/* Its memory goes on being written, and audited, after its last call. */
	while (player->audits && audit_due() != INT64_MAX)
		go_to(player, audit_due());
}
