/* Framed messages between two tasks of a replay. No call here blocks for long. */
#pragma once

#include "base/text.h"
#include "base/vector.h"
#include "format/record.h"

enum frame_kind {
	FRAME_ASSIGNMENT, /* which task has each process */
	FRAME_SHARES,
	FRAME_SCRIPT,
	FRAME_RECORDING,
	FRAME_ROUND, /* starts a round */
	FRAME_CELL,
	FRAME_HALT,
	FRAME_PULSE,
	FRAME_TAPE,
	FRAME_ROUND_OVER,
	FRAME_FAREWELL,
};

struct frame {
	uint64_t kind, number, size;
};

struct peer_link {
	int socket; /* -1 once it is lost */
	struct phrase host;
	int64_t last_heard, last_spoke;
	bool round_over;
	VECTOR(unsigned char) body; /* of the last frame received */
};

void link_open(struct peer_link *link, int socket);
void link_close(struct peer_link *link);
/* These close the link when they fail. */
bool link_send(struct peer_link *link, enum frame_kind kind, uint64_t number, const void *body,
	       size_t size);
bool link_send_file(struct peer_link *link, enum frame_kind kind, uint64_t number,
		    const char *path);
/* False if no frame has begun to come. */
bool link_receive(struct peer_link *link, struct frame *frame);
/* Shows the other side that we live, and closes the link if it has long been silent. */
void link_keep_alive(struct peer_link *link);
/* Sleeps until one of them has something to read. */
void links_wait(const struct peer_link *links, size_t count, int64_t longest);
