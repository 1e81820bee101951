/* The part that every reproducer has, as a string. */
#include "base/embed.h"

EMBED(ranks_template, TEMPLATES "/ranks.c.in");
