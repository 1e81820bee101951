/* What counts as progress for --hang-after: anything but asking in vain. */
#pragma once

#include "format/record.h"

/*
 * The tick of the last progress in a ring's records, or zero. Their leading `pause` gives that of
 * the records before them.
 */
int64_t last_progress(struct bytes records);
