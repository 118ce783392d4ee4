#include "replay/access/byte_set.h"

#include <stdlib.h>

/* A tile has an entry if any of its bytes may be in the set. Its bitmap is NULL if all are. */

static uint64_t *bitmap_for_change(struct kt_byte_set *set, uint64_t tile)
{
    struct kt_map_entry *entry = kt_map_find(&set->tiles, tile, 0);
    if (entry && entry->pointer)
        return entry->pointer;
    uint64_t *bitmap = malloc(KT_TILE_WORDS * sizeof(*bitmap));
    if (bitmap)
        memset(bitmap, entry ? 0xff : 0, KT_TILE_WORDS * sizeof(*bitmap));
    if (bitmap && (entry = kt_map_put(&set->tiles, tile, 0)))
        return entry->pointer = bitmap;
    free(bitmap);
    set->out_of_memory = true;
    return NULL;
}

static void put_tile(struct kt_byte_set *set, uint64_t tile, bool is_in)
{
    struct kt_map_entry *entry =
        is_in ? kt_map_put(&set->tiles, tile, 0) : kt_map_find(&set->tiles, tile, 0);
    set->out_of_memory |= is_in && !entry;
    if (!entry)
        return;
    free(entry->pointer);
    entry->pointer = NULL;
    if (!is_in)
        kt_map_remove(&set->tiles, entry);
}

uint64_t kt_byte_set_word(const struct kt_byte_set *set, uint64_t address)
{
    const struct kt_map_entry *entry = kt_map_find(&set->tiles, address / KT_TILE_SIZE, 0);
    if (!entry || !entry->pointer)
        return entry ? UINT64_MAX : 0;
    return ((const uint64_t *)entry->pointer)[address % KT_TILE_SIZE / 64];
}

static void put_word(uint64_t *word, uint64_t bits, bool is_in)
{
    *word = is_in ? *word | bits : *word & ~bits;
}

void kt_byte_set_put(struct kt_byte_set *set, const struct kt_access *bytes, bool is_in)
{
    uint64_t tile = bytes->start / KT_TILE_SIZE;
    const struct kt_map_entry *entry = kt_map_find(&set->tiles, tile, 0);
    if (is_in ? entry && !entry->pointer : !entry)
        return;
    if (!bytes->mask && bytes->end - bytes->start == KT_TILE_SIZE) {
        put_tile(set, tile, is_in);
        return;
    }
    uint64_t *bitmap = bitmap_for_change(set, tile);
    uint64_t first = bytes->start / 64 * 64, last = (bytes->end - 1) / 64 * 64;
    if (!bitmap)
        return;
    uint64_t *word = &bitmap[first / 64 % KT_TILE_WORDS];
    if (!bytes->mask && last > first) {
        size_t inner = (last - first) / 64 - 1;
        put_word(word, kt_access_word(bytes, first), is_in);
        memset(word + 1, is_in ? 0xff : 0, inner * sizeof(*word));
        put_word(word + 1 + inner, kt_access_word(bytes, last), is_in);
        return;
    }
    struct kt_access own = *bytes; /* which the stores cannot change */
    for (uint64_t at = first; at <= last; at += 64)
        put_word(word++, kt_access_word(&own, at), is_in);
}

void kt_byte_set_put_range(struct kt_byte_set *set, uint64_t start, uint64_t end, bool is_in)
{
    for (uint64_t next; start < end; start = next) {
        next = kt_min(kt_round_down(start, KT_TILE_SIZE) + KT_TILE_SIZE, end);
        kt_byte_set_put(set, &(struct kt_access){ .start = start, .end = next }, is_in);
    }
}

static struct kt_access access_of(const struct kt_map_entry *entry)
{
    return (struct kt_access){ entry->a * KT_TILE_SIZE, (entry->a + 1) * KT_TILE_SIZE,
                               entry->pointer, 0 };
}

uint64_t kt_byte_set_first(const struct kt_byte_set *set, const struct kt_access *bytes)
{
    const struct kt_map_entry *entry = kt_map_find(&set->tiles, bytes->start / KT_TILE_SIZE, 0);
    if (!entry)
        return KT_NOWHERE;
    struct kt_access tile = access_of(entry);
    return kt_access_common(&tile, bytes);
}

void kt_byte_set_add_common(struct kt_byte_set *set, const struct kt_byte_set *other,
                            const struct kt_access *bytes)
{
    if (kt_byte_set_first(other, bytes) == KT_NOWHERE)
        return;
    struct kt_access tile = access_of(kt_map_find(&other->tiles, bytes->start / KT_TILE_SIZE, 0));
    if (!tile.mask) {
        kt_byte_set_put(set, bytes, true);
        return;
    }
    uint64_t *bitmap = bitmap_for_change(set, bytes->start / KT_TILE_SIZE);
    for (uint64_t at = bytes->start / 64 * 64; bitmap && at < bytes->end; at += 64)
        bitmap[at / 64 % KT_TILE_WORDS] |= kt_access_word(bytes, at) & kt_access_word(&tile, at);
}

void kt_byte_set_list(const struct kt_byte_set *set, unsigned kind, struct kt_footprint *footprint)
{
    footprint->out_of_memory |= set->out_of_memory;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&set->tiles, e));) {
        struct kt_access tile = access_of(e);
        if (tile.mask)
            kt_footprint_add_bits(footprint, tile.start, tile.mask, KT_TILE_WORDS, kind);
        else
            kt_footprint_add_range(footprint, tile.start, tile.end, kind);
    }
}

void kt_byte_set_subtract(struct kt_byte_set *set, const struct kt_byte_set *other)
{
    struct kt_footprint bytes = { 0 };
    kt_byte_set_list(other, 0, &bytes);
    KT_EACH (access, bytes)
        kt_byte_set_put(set, access, false);
    set->out_of_memory |= bytes.out_of_memory;
    kt_footprint_free(&bytes);
}

void kt_byte_set_free(struct kt_byte_set *set)
{
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&set->tiles, e));)
        free(e->pointer);
    kt_map_clear(&set->tiles);
    set->out_of_memory = false;
}
