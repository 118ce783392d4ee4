/* A hash table from a pair of 64-bit words to a number or a pointer. All zeros is the empty table.
 * Not thread-safe. */
#ifndef KT_MAP_H
#define KT_MAP_H

#include "common/util/base.h"

struct kt_map_entry {
    uint64_t a, b;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct kt_map {
    struct kt_map_entry *entries;
    size_t count, capacity;
};

/* Returns the entry of a key, or NULL. An entry stays where it is until the table next changes. */
struct kt_map_entry *kt_map_find(const struct kt_map *map, uint64_t a, uint64_t b);
/* Starts loading a key's entry into the cache, so that a look-up a little later does not stall. */
void kt_map_prefetch(const struct kt_map *map, uint64_t a, uint64_t b);
/* Returns the entry of a key, which is added with the value 0 if it is new. Returns NULL when
 * memory runs out. */
struct kt_map_entry *kt_map_put(struct kt_map *map, uint64_t a, uint64_t b);
void kt_map_remove(struct kt_map *map, struct kt_map_entry *entry);
/* Iterates in no particular order: returns the entry after `entry`, the first one for NULL, and
 * NULL at the end. */
struct kt_map_entry *kt_map_next(const struct kt_map *map, const struct kt_map_entry *entry);
void kt_map_clear(struct kt_map *map);

/* Returns the pointer that is stored under a key, or NULL. */
static inline void *kt_map_get(const struct kt_map *map, uint64_t a, uint64_t b)
{
    const struct kt_map_entry *entry = kt_map_find(map, a, b);
    return entry ? entry->pointer : NULL;
}

#endif
