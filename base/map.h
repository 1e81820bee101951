/* A hash map from 64-bit keys to non-NULL pointers. All zeros is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

#define map_each(slot, map) \
	for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))

/* For a lookup that is soon to come. */
void map_prefetch(const struct map *map, uint64_t key);
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
/* The value under the key, made from zeros if there is none. */
void *map_obtain(struct map *map, uint64_t key, size_t size) __attribute__((returns_nonnull));
void *map_remove(struct map *map, uint64_t key);
struct map_slot *map_next(const struct map *map, struct map_slot *after);
void map_free(struct map *map, void (*free_value)(void *));

static inline uint64_t hash_mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
	return value ^ value >> 32;
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
	return hash_mix(hash_mix(first + 1) + second);
}
