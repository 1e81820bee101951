#include "check/model/written.h"

#include <search.h>

enum { MAX_RANGES = 65536 };

/* The ranges in a tree are disjoint, so "overlaps" can stand for "equals". */
static int by_place(const void *a, const void *b)
{
	const struct written *first = a, *second = b;

	return (first->start >= second->end) - (first->end <= second->start);
}

struct written *written_first(const struct process *process, uint64_t start, uint64_t end)
{
	struct written key = {.start = start, .end = end}, *first = NULL;

	for (void *node;
	     key.start < key.end && (node = tfind(&key, &process->written, by_place));) {
		first = *(struct written **)node;
		key.end = first->start;
	}
	return first;
}

static void add(struct model *model, struct operation *write, uint64_t start, uint64_t end)
{
	struct written *range = NEW(struct written);

	*range = (struct written){
		start, end, operation_hold(write), write->target->opened.process, {0}};
	tsearch(range, &range->process->written, by_place);
	list_append(&model->written, &range->link);
}

static void drop(struct model *model, struct written *range)
{
	tdelete(range, &range->process->written, by_place);
	list_unlink(&range->link);
	operation_release(model, range->write);
	free(range);
}

static void cut_out(struct model *model, struct written *range, uint64_t start, uint64_t end)
{
	uint64_t old_end = range->end;

	if (range->start < start) {
		range->end = start;
		if (old_end > end)
			add(model, range->write, end, old_end);
	} else if (old_end > end) {
		range->start = end;
	} else {
		drop(model, range);
	}
}

void written_put(struct model *model, struct operation *write)
{
	struct process *process = write->target->opened.process;
	uint64_t start = write->local, end = start + write->len;

	if (start >= end)
		return;
	for (struct written *range; (range = written_first(process, start, end));)
		cut_out(model, range, start, end);
	add(model, write, start, end);
	while (model->written.count > MAX_RANGES) {
		struct written *oldest = list_first(&model->written, struct written, link);

		oldest->process->forgot_writes = true;
		drop(model, oldest);
	}
}

void written_forget_all(struct model *model)
{
	list_each_safe(range, &model->written, struct written, link)
		drop(model, range);
}
