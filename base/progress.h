/* One line on standard error that rewrites itself, on a terminal and once a command has taken a
 * while. */
#pragma once

void progress_say(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* Clears the line. Whatever is about to print calls it. */
void progress_end(void);
