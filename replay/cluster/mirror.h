/* Keeps the boards of several machines alike. Task 0 passes on what the others write. */
#pragma once

#include "replay/cluster/link.h"
#include "replay/workers.h"

struct mirror {
	struct board *board;
	const struct task *task;
	struct peer_link *links;
	size_t link_count;
	unsigned char *sent; /* the board as the others know it */
	bool told_halt;
};

void mirror_start(struct mirror *mirror, struct workers *workers, struct peer_link *links,
		  size_t count);
void mirror_send_changes(struct mirror *mirror);
/* False if the frame is about something else. */
bool mirror_take(struct mirror *mirror, const struct peer_link *from, const struct frame *frame);
void mirror_free(struct mirror *mirror);
