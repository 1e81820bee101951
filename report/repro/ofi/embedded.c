#include "base/embed.h"

EMBED(ofi_runtime, TEMPLATES "/ofi/runtime.c.in");
