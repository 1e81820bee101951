/* Which write last went to each range of a process's memory. The oldest are forgotten. */
#pragma once

#include "check/model/model.h"

struct written {
	uint64_t start, end;
	struct operation *write;
	struct process *process;
	struct link link;
};

/* The lowest range that overlaps this one, or NULL. */
struct written *written_first(const struct process *process, uint64_t start, uint64_t end);
void written_put(struct model *model, struct operation *write);
void written_forget_all(struct model *model);
