/* Checks a recording, and from the same pass writes a script for each process. */
#pragma once

#include "check/check.h"
#include "replay/script/script.h"

/* A temporary folder for scripts. It exits if there can be none. */
void scratch_make(char *path, size_t size);
/* Fails only if the files cannot be written. */
bool scripts_write(struct tapeset *set, const char *folder, struct report *report);
/* Puts a tape beside its script, for a worker. */
bool script_add_tape(const struct tape *tape, const char *folder, size_t process);
