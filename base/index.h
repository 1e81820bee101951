/* Lists by key: a map in which many items may share a key, in the order of their coming. */
#pragma once

#include "base/list.h"
#include "base/map.h"

struct index {
	struct map buckets;
	struct bucket *spare;
};

void index_add(struct index *index, uint64_t key, struct link *link);
/* Never NULL: an unknown key gives an empty list. */
const struct list *index_find(const struct index *index, uint64_t key);
/* Does nothing to an item that is not in the index. */
void index_remove(struct index *index, struct link *link);
void index_free(struct index *index);
