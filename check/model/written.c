#include "check/model/written.h"

#include "check/model/halves.h"

#include <search.h>

/* The ranges in a tree are disjoint, so "overlaps" can stand for "equals". */
int written_by_place(const void *a, const void *b)
{
	const struct written *first = a, *second = b;

	return (first->start >= second->end) - (first->end <= second->start);
}

struct written *written_first(const struct process *process, uint64_t start, uint64_t end)
{
	struct written key = {.start = start, .end = end}, *first = NULL;

	for (void *node; key.start < key.end &&
			 (node = tfind(&key, &process->join->written, written_by_place));) {
		first = *(struct written **)node;
		key.end = first->start;
	}
	return first;
}

const struct list *written_by_age(const struct process *process)
{
	return &process->join->written_by_age;
}
