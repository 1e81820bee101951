/*
 * What a command has begun and must not leave behind: temporary files, and a child. They go when it
 * exits, and when a signal ends it. It then ends by that signal, so that a shell's loop stops too.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* These fill in the pattern's XXXXXX, and leave the cause of a failure in errno. */
FILE *temporary_file(char *pattern);
/* For files only: a signal handler cannot walk a tree. */
bool temporary_folder(char *pattern);
/* Gives it its lasting name. */
bool temporary_keep(const char *path, const char *name);
void temporary_remove(const char *path);

/* Runs a program, found by PATH, on these descriptors. Returns its wait status, or -1. */
int child_run(char *const *arguments, int input, int output);

/*
 * Between these, which nest, SIGINT, SIGTERM and SIGHUP are only noted, for work that must wind
 * down by itself. The outermost interrupt_allow ends the command if one has come.
 */
void interrupt_defer(void);
void interrupt_allow(void);
/* The signal, or zero. */
int interrupt_caught(void);
