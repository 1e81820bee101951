/* How the process ends, as far as it can tell itself. */
#pragma once

#include "format/record.h"

/* Drains the rings and ends the tape. Safe in a signal handler and in a child of vfork. */
void ending_record(enum ending how, int status);
/* The same for an exit by way of the launcher, which kills the process without notice. */
void ending_abort(enum abort_call call, int code);
/* Just before the program's handler runs for a signal that tells it to stop. */
void ending_announce(int signal);
/* After an exec or an abort that failed. */
void ending_withdraw(void);
