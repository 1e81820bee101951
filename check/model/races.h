/* Whether other operations can explain unequal sums. Asked only when sums differ. */
#pragma once

#include "check/model/model.h"

void races_note_post(const struct operation *operation);
void races_note_end(const struct operation *operation);

/* Whether anything but `own` may have written the range in that period. */
bool races_overwritten(const struct process *process, uint64_t start, uint64_t end,
		       struct spell period, const struct operation *own);
bool races_written_by_peer(const struct process *process, uint64_t start, uint64_t end);
/* Whether the source may not have been what was summed when the provider read it. */
bool races_source_changed(const struct operation *operation);
