/*
 * Where a command writes. No slip of the hand may cost a recording, so a command asks the guard
 * before it does anything else. All of these exit on failure, and name the cause.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* What is being written. Only a bundle may take the place of an earlier bundle. */
enum product { PRODUCT_TEXT, PRODUCT_BUNDLE };

/* The inputs end with NULL, as what is left of the arguments does. */
void guard_file(const char *path, enum product product, char *const *inputs);
/* A replay may add its tapes to those of other replays. */
void guard_folder(const char *folder, bool for_replay, char *const *inputs);

/* A file that takes the place of an older one only when it is complete. One at a time. */
FILE *output_open(const char *path);
void output_close(FILE *file, const char *path);
