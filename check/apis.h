/* What the checker has of each API, by any of its calls. */
#pragma once

#include "check/model/model.h"

const struct api *api_of(enum call call);
const struct api_wording *wording_of(enum call call);
