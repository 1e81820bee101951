#include "base/agenda.h"

#include <sys/param.h>

void agenda_start(struct agenda *agenda, size_t count)
{
	for (agenda->leaves = 1; agenda->leaves < count;)
		agenda->leaves *= 2;
	agenda->tree = allocate(2 * agenda->leaves, sizeof(*agenda->tree));
	for (size_t node = 0; node < 2 * agenda->leaves; node++)
		agenda->tree[node] = INT64_MAX;
}

void agenda_set(struct agenda *agenda, size_t item, int64_t time)
{
	int64_t *tree = agenda->tree;

	for (size_t node = agenda->leaves + item; node && tree[node] != time; node /= 2) {
		tree[node] = time;
		time = MIN(time, tree[node ^ 1]);
	}
}

size_t agenda_first(const struct agenda *agenda)
{
	size_t node = 1;

	while (node < agenda->leaves)
		node = 2 * node + (agenda->tree[2 * node] != agenda->tree[node]);
	return node - agenda->leaves;
}

void agenda_before(const struct agenda *agenda, int64_t time, struct indexes *due)
{
	due->list.count = 0;
	for (size_t node = 1; node;) {
		if (agenda->tree[node] < time && node < agenda->leaves) {
			node *= 2;
			continue;
		}
		if (agenda->tree[node] < time)
			vector_push(&due->list, node - agenda->leaves);
		/* Up from each right child, and then to the right. Above the root is zero. */
		node >>= __builtin_ctzll(~node);
		node += node != 0;
	}
}

void agenda_free(struct agenda *agenda)
{
	free(agenda->tree);
}
