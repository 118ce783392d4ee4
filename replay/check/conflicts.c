#include "replay/check/conflicts.h"

#include <stdlib.h>

/* For one tile. Past these, its oldest accesses are dropped. */
#define ENTRY_LIMIT 4096
#define MASK_LIMIT 32

struct entry {
    struct kt_access access;
    uint32_t operation, timeline;
};

struct tile {
    KT_ARRAY(struct entry) entries; /* the oldest first */
    KT_ARRAY(struct entry) dropped; /* for each timeline the latest such, with the range of all */
};

static bool is_unordered(const struct kt_happens_before *order, const struct entry *e,
                         unsigned kind)
{
    return !kt_happens_before_latest(order, e->timeline, e->operation) ||
           (kind & KT_ACCESS_EARLY && order->primary == (size_t)e->operation + 1);
}

static bool may_conflict(const struct kt_happens_before *order, const struct entry *e,
                         unsigned kind)
{
    return (e->access.kind | kind) & KT_ACCESS_WRITE && is_unordered(order, e, kind);
}

bool kt_conflicts_find(struct kt_conflicts *c, const struct kt_happens_before *order,
                       const struct kt_footprint *footprint)
{
    c->found.count = 0;
    KT_EACH (access, *footprint) {
        const struct tile *tile = kt_map_get(&c->tiles, access->start / KT_TILE_SIZE, 0);
        if (!tile)
            continue;
        KT_EACH (e, tile->dropped)
            c->has_missed |= access->start < e->access.end && e->access.start < access->end &&
                             may_conflict(order, e, access->kind);
        KT_EACH (e, tile->entries) {
            if (e->access.end <= access->start || access->end <= e->access.start ||
                !may_conflict(order, e, access->kind))
                continue;
            struct kt_conflict conflict = { e->operation,
                                            e->timeline,
                                            e->access.kind,
                                            access->kind,
                                            kt_access_common(&e->access, access),
                                            kt_min(e->access.end, access->end) };
            if (conflict.address != KT_NOWHERE &&
                !kt_array_append(&c->found, sizeof(conflict), &conflict, 1))
                return false;
        }
    }
    return true;
}

/* Whatever races with the old access then races with the new one too. */
static bool stands_for(const struct kt_happens_before *order, const struct kt_access *new,
                       const struct entry *old)
{
    return (new->kind == KT_ACCESS_WRITE || new->kind == old->access.kind) &&
           kt_access_covers(new, &old->access) &&
           kt_happens_before_latest(order, old->timeline, old->operation);
}

static bool drop_oldest(struct tile *tile, bool needs_mask)
{
    struct entry *e = tile->entries.items, *dropped = NULL;
    while (needs_mask && !e->access.mask)
        e++;
    KT_EACH (known, tile->dropped)
        dropped = known->timeline == e->timeline ? known : dropped;
    if (!dropped && !(dropped = KT_PUSH(tile->dropped)))
        return false;
    free(e->access.mask);
    *dropped = (struct entry){
        { kt_min(dropped->access.kind ? dropped->access.start : KT_NOWHERE, e->access.start),
          kt_max(dropped->access.end, e->access.end), NULL, dropped->access.kind | e->access.kind },
        (uint32_t)kt_max(dropped->operation, e->operation),
        e->timeline
    };
    memmove(e, e + 1, (size_t)(tile->entries.items + --tile->entries.count - e) * sizeof(*e));
    return true;
}

static bool add(struct tile *tile, const struct kt_happens_before *order,
                const struct kt_access *access, size_t operation)
{
    size_t kept = 0, masks = 0;
    KT_EACH (e, tile->entries)
        if (kt_happens_before_host(order, e->timeline, e->operation) ||
            stands_for(order, access, e)) {
            free(e->access.mask);
        } else {
            masks += e->access.mask != NULL;
            tile->entries.items[kept++] = *e;
        }
    tile->entries.count = kept;
    if ((masks > MASK_LIMIT || kept > ENTRY_LIMIT) && !drop_oldest(tile, masks > MASK_LIMIT))
        return false;
    struct entry *e = KT_PUSH(tile->entries);
    if (!e)
        return false;
    *e = (struct entry){ .operation = (uint32_t)operation, .timeline = order->timeline };
    return kt_access_copy(&e->access, access);
}

bool kt_conflicts_remember(struct kt_conflicts *c, const struct kt_happens_before *order,
                           const struct kt_footprint *footprint, size_t operation)
{
    KT_EACH (access, *footprint) {
        struct kt_map_entry *slot = kt_map_put(&c->tiles, access->start / KT_TILE_SIZE, 0);
        if (slot && !slot->pointer)
            slot->pointer = calloc(1, sizeof(struct tile));
        if (!slot || !slot->pointer || !add(slot->pointer, order, access, operation))
            return false;
    }
    return true;
}

/* Adds an entry for each part of one that is outside a range. Returns false if memory runs out. */
static bool add_rest(struct tile *tile, struct entry whole, const struct kt_access *range)
{
    uint64_t words[KT_TILE_WORDS], first = whole.access.start / 64 * 64;
    size_t count = (whole.access.end - first + 63) / 64;
    struct kt_footprint rest = { 0 };
    for (size_t i = 0; i < count; i++)
        words[i] =
            kt_access_word(&whole.access, first + i * 64) & ~kt_access_word(range, first + i * 64);
    kt_footprint_add_bits(&rest, first, words, count, whole.access.kind);
    bool has_room = !rest.out_of_memory;
    KT_EACH (part, rest) {
        struct entry *e = has_room ? KT_PUSH(tile->entries) : NULL;
        if (e)
            *e = whole;
        has_room = e && kt_access_copy(&e->access, part);
    }
    kt_footprint_free(&rest);
    return has_room;
}

static void forget_in(struct kt_conflicts *c, struct tile *tile, const struct kt_access *range)
{
    size_t kept = 0;
    if (!tile)
        return;
    for (size_t i = 0, old_count = tile->entries.count; i < tile->entries.count; i++) {
        struct entry e = tile->entries.items[i];
        if (i >= old_count || range->end <= e.access.start || e.access.end <= range->start) {
            tile->entries.items[kept++] = e;
            continue;
        }
        c->has_missed |= !kt_access_covers(range, &e.access) && !add_rest(tile, e, range);
        free(e.access.mask);
    }
    tile->entries.count = kept;
}

void kt_conflicts_forget(struct kt_conflicts *c, uint64_t start, uint64_t end)
{
    const struct kt_access range = { .start = start, .end = end };
    if ((end - start) / KT_TILE_SIZE > c->tiles.count) {
        for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&c->tiles, e));)
            forget_in(c, e->pointer, &range);
        return;
    }
    for (uint64_t number = start / KT_TILE_SIZE; number * KT_TILE_SIZE < end; number++)
        forget_in(c, kt_map_get(&c->tiles, number, 0), &range);
}

void kt_conflicts_free(struct kt_conflicts *c)
{
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&c->tiles, e));) {
        struct tile *tile = e->pointer;
        if (tile) {
            KT_EACH (entry, tile->entries)
                free(entry->access.mask);
            free(tile->entries.items);
            free(tile->dropped.items);
        }
        free(tile);
    }
    kt_map_clear(&c->tiles);
    free(c->found.items);
    *c = (struct kt_conflicts){ 0 };
}
