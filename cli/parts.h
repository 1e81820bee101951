/* The installed files of fabtape. They are found from the running program, so the whole may move.
 */
#pragma once

enum part_of_fabtape { PART_COMMAND, PART_TOOLS, PART_SHIM, PART_VIEWER, PART_WATCHER };

/* The caller frees the path. It exits if that part is missing. */
char *find_part(enum part_of_fabtape part);
