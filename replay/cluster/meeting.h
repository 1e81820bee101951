/* How the tasks that a launcher started find each other. Task 0 listens, and the others call. */
#pragma once

#include "format/tapeset.h"
#include "replay/cluster/link.h"

struct meeting {
	uint32_t task, tasks;
	const char *rendezvous; /* HOST:PORT, or NULL to meet through the folder */
	const char *folder;
	const struct tapeset *set; /* NULL on a task that cannot read the tapes */
	int64_t patience;
};

/* Reads the task's number and the job's size from the launcher's variables. */
void meeting_find_place(struct meeting *meeting);
/* Fills links[1] and up, and the address under which the others reach us. */
bool meeting_host(const struct meeting *meeting, struct peer_link *links, struct phrase *address,
		  struct phrase *error);
bool meeting_join(const struct meeting *meeting, struct peer_link *link, struct phrase *address,
		  struct phrase *error);
