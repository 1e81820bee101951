/* The texts in help/. The first line of each is the command's summary. */
#pragma once

#include <stdio.h>

/* Exits if there is no such command. */
void help_print(const char *command);
void help_print_overview(FILE *out);
