#include "base/map.h"

#include "base/memory.h"

#include <stdlib.h>

/* Collisions cost more time than a small table costs memory. */
enum { SPARSE_UP_TO = 128 };

static size_t home_of(const struct map *map, uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> (__builtin_clzll(map->capacity) + 1);
}

static inline struct map_slot *slot_for(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->slots = allocate(map->capacity, sizeof(*map->slots));
	map_each(slot, &old)
		*slot_for(map, slot->key) = *slot;
	free(old.slots);
}

void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->count)
		__builtin_prefetch(&map->slots[home_of(map, key)]);
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? slot_for(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * (map->capacity < SPARSE_UP_TO ? 4 : 2) >= map->capacity)
		grow(map);

	struct map_slot *slot = slot_for(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){key, value};
}

void *map_obtain(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (!value) {
		value = allocate(1, size);
		map_put(map, key, value);
	}
	return value;
}

void *map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map->count ? slot_for(map, key) : NULL;

	if (!slot || !slot->value)
		return NULL;

	void *value = slot->value;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(slot - map->slots);

	/* Later entries of the run move back, so no tombstones are needed. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

struct map_slot *map_next(const struct map *map, struct map_slot *after)
{
	for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++)
		if (map->slots[at].value)
			return &map->slots[at];
	return NULL;
}

void map_free(struct map *map, void (*free_value)(void *))
{
	if (free_value)
		map_each(slot, map)
			free_value(slot->value);
	free(map->slots);
	*map = (struct map){0};
}
