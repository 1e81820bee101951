/* The tapes of the run that was built last. */
#pragma once

#include "format/tapeset.h"

/* Ends the processes that are left, and writes the tapes. False if that was done before. */
bool tapes_finish(void);
/* A fresh copy each time, since a check may change them. */
void tapes_open(struct tapeset *set);
void tapes_save(const char *folder);
void tapes_free(void);
