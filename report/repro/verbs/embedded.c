#include "base/embed.h"

EMBED(verbs_runtime, TEMPLATES "/verbs/runtime.c.in");
EMBED(manager_runtime, TEMPLATES "/verbs/manager.c.in");
