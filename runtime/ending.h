/* How the process ends, as far as it can tell itself. */
#pragma once

#include "format/record.h"

/* Drains the rings and ends the tape. Safe in a signal handler and in a child of vfork. */
void ending_record(enum ending how, int status);
/* Just before the program's handler runs for a signal that tells it to stop. */
void ending_announce(int signal);
/* After an exec that failed. */
void ending_withdraw(void);
