#include "base/index.h"

#include <stdlib.h>

struct bucket {
	struct list list;
	uint64_t key;
	struct bucket *next_spare;
};

void index_add(struct index *index, uint64_t key, struct link *link)
{
	struct bucket *bucket = map_get(&index->buckets, key);

	if (!bucket) {
		bucket = index->spare ? index->spare : NEW(struct bucket);
		index->spare = bucket->next_spare;
		bucket->key = key;
		map_put(&index->buckets, key, bucket);
	}
	list_append(&bucket->list, link);
}

const struct list *index_find(const struct index *index, uint64_t key)
{
	static const struct list empty;
	const struct bucket *bucket = map_get(&index->buckets, key);

	return bucket ? &bucket->list : &empty;
}

void index_remove(struct index *index, struct link *link)
{
	struct bucket *bucket = (struct bucket *)link->list;

	if (!bucket)
		return;
	list_unlink(link);
	if (!bucket->list.count) {
		map_remove(&index->buckets, bucket->key);
		bucket->next_spare = index->spare;
		index->spare = bucket;
	}
}

void index_free(struct index *index)
{
	map_free(&index->buckets, free);
	for (struct bucket *next; index->spare; index->spare = next) {
		next = index->spare->next_spare;
		free(index->spare);
	}
}
