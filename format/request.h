/* The last fi_getinfo of a process that never came to post anything. */
#pragma once

#include "format/tape.h"

struct last_request {
	struct getinfo_record *call; /* NULL if there is none, or if the process did post */
	struct info_record *hints;   /* may be NULL */
};

struct last_request last_request_of(struct tape *tape);
void last_request_free(struct last_request *request);
