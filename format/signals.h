/* What a fatal signal means. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* A program that is told to stop has this long to wind down. */
enum { WIND_DOWN_MILLISECONDS = 10000 };

static inline bool signal_crashes(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT;
}

/* Those by which a user, a launcher or a watchdog ends a process, and which it can catch. */
static inline bool signal_stops(int signal)
{
	return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT ||
	       signal == SIGALRM;
}
