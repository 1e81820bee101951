/* The files in a folder and in the folders below it, in the order of their names. */
#pragma once

#include <stdint.h>

/* Gets a file and its size, or a folder that was not searched and the reason. */
typedef void file_finder(void *self, const char *path, uint64_t size, const char *failure);

enum { SEARCH_DEPTH = 16 };

/*
 * Follows links, but enters no folder twice, none above the start, and none of snapshots. With a
 * depth of zero it stays in the folder.
 */
void search_folder(const char *folder, unsigned depth, file_finder *find, void *self);
