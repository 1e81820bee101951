/*
 * The recorder's share of the disk. It leaves a reserve (see base/room.h), and stops when the
 * tapes in the folder are about as large as the room that they leave.
 *
 * Some quotas show only when a write fails. Then the tape is cut back, and the other processes of
 * the job, which learn of it from an empty file in the folder, cut theirs.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

/* For a new tape. Whether there is room to begin it; each of these leaves the cause in errno. */
bool space_start(void);
bool space_for_chunk(uint64_t bytes);
bool space_for_ring(const char *folder, unsigned rings);

/* The tape has a whole chunk that ends here. */
void space_note_end(uint64_t end);
/* A write has failed, with errno. */
void space_note_failure(void);
/* Cuts the tape back if the disk has run out. */
void space_give_back(void);

static inline bool is_lack_of_space(int error)
{
	return error == ENOSPC || error == EDQUOT;
}

/* True for one process of the job. */
bool space_is_ours_to_tell(void);
