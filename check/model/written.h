/* Which write last went to each range of a process's memory. The oldest are forgotten. */
#pragma once

#include "check/model/model.h"

struct written {
	uint64_t start, end;
	struct operation *write;
	int64_t since; /* the post of the first write to any of it */
	struct link link;
};

/* The lowest range that overlaps this one, or NULL. */
struct written *written_first(const struct process *process, uint64_t start, uint64_t end);
/* Of struct written, by `link`. */
const struct list *written_by_age(const struct process *process);
/* For the tree. */
int written_by_place(const void *a, const void *b);
