#include "base/embed.h"

EMBED(verbs_runtime, TEMPLATES "/verbs/runtime.c.in");
