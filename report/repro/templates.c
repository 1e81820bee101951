/* The parts that every reproducer has, as strings. */
#include "base/embed.h"

EMBED(ranks_template, TEMPLATES "/ranks.c.in");
EMBED(ofi_template, TEMPLATES "/ofi.c.in");
EMBED(verbs_template, TEMPLATES "/verbs.c.in");
