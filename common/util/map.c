/* The table uses linear probing and is at most half full. Removal shifts later entries back into
 * the gap, so there are no tombstones. */
#include "common/util/map.h"

#include <stdlib.h>

static size_t home_of(const struct kt_map *map, uint64_t a, uint64_t b)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t mixed = (a ^ b * golden) * golden;
    return (size_t)((mixed ^ mixed >> 32) * golden >> 32) & (map->capacity - 1);
}

static struct kt_map_entry *probe(const struct kt_map *map, uint64_t a, uint64_t b)
{
    for (size_t i = home_of(map, a, b);; i = (i + 1) & (map->capacity - 1)) {
        struct kt_map_entry *entry = &map->entries[i];
        if (!entry->used || (entry->a == a && entry->b == b))
            return entry;
    }
}

struct kt_map_entry *kt_map_find(const struct kt_map *map, uint64_t a, uint64_t b)
{
    struct kt_map_entry *entry = map->count ? probe(map, a, b) : NULL;
    return entry && entry->used ? entry : NULL;
}

void kt_map_prefetch(const struct kt_map *map, uint64_t a, uint64_t b)
{
    if (!map->count)
        return;
    /* An entry may straddle two cache lines, and a probe may go on to the next one. */
    size_t home = home_of(map, a, b);
    __builtin_prefetch(&map->entries[home]);
    __builtin_prefetch(&map->entries[(home + 1) & (map->capacity - 1)].used);
}

static bool grow(struct kt_map *map)
{
    struct kt_map bigger = { .count = map->count, .capacity = kt_max(2 * map->capacity, 16) };
    bigger.entries = calloc(bigger.capacity, sizeof(*bigger.entries));
    if (!bigger.entries)
        return false;
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(map, e));)
        *probe(&bigger, e->a, e->b) = *e;
    free(map->entries);
    *map = bigger;
    return true;
}

struct kt_map_entry *kt_map_put(struct kt_map *map, uint64_t a, uint64_t b)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return NULL;
    struct kt_map_entry *entry = probe(map, a, b);
    if (!entry->used) {
        *entry = (struct kt_map_entry){ .a = a, .b = b, .used = true };
        map->count++;
    }
    return entry;
}

void kt_map_remove(struct kt_map *map, struct kt_map_entry *entry)
{
    size_t mask = map->capacity - 1, gap = (size_t)(entry - map->entries);
    for (size_t i = (gap + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
        size_t home = home_of(map, map->entries[i].a, map->entries[i].b);
        if (((i - home) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].used = false;
    map->count--;
}

struct kt_map_entry *kt_map_next(const struct kt_map *map, const struct kt_map_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].used)
            return &map->entries[i];
    return NULL;
}

void kt_map_clear(struct kt_map *map)
{
    free(map->entries);
    *map = (struct kt_map){ 0 };
}
