/* Fits the clocks of several hosts to each other, by the messages between them. */
#pragma once

#include "check/model/model.h"

/* Moves the tapes' timebases, and sets the request's uncertainty. */
void clocks_align(struct tapeset *set, struct model_request *request);
