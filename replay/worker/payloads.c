/* What a replay sends. */
#include "format/pattern.h"
#include "replay/worker/worker.h"

/* The numbers of one process's messages. */
#define MESSAGES_PER_PROCESS (UINT64_C(1) << 36)

uint64_t payload_fill(struct player *player, unsigned char *payload, size_t len)
{
	const unsigned char *recorded = details_payload(&player->details, len);
	const struct note *note = script_note(player);
	uint64_t number = ++worker.messages_sent, label = 0;

	if (recorded) {
		memcpy(payload, recorded, len);
	} else {
		label = note->value
				? note->value
				: label_make(worker.plan->process * MESSAGES_PER_PROCESS + number,
					     (unsigned)(number % PATTERN_SHADES) + 1);
		pattern_fill(payload, len, label, 0);
	}
	if (note->flags & NOTE_POINTS && note->index + sizeof(uint64_t) <= len) {
		uint64_t pointer = peers_await_window(player, note->slot)->pointer + note->offset;

		memcpy(payload + note->index, &pointer, sizeof(pointer));
	}
	return label;
}

void payload_spoil(struct player *player, unsigned char *payload, size_t len)
{
	if (worker.plan->rechecks && script_note_with(player, NOTE_REUSED))
		for (size_t i = 0; i < len; i++)
			payload[i] = (unsigned char)~payload[i];
}
