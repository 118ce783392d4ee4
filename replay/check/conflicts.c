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
    struct entry dropped;           /* the latest such, without its mask; or zeros */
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
        c->has_missed |=
            tile->dropped.access.kind && may_conflict(order, &tile->dropped, access->kind);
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

static void drop_oldest(struct tile *tile, bool needs_mask)
{
    struct entry *e = tile->entries.items;
    while (needs_mask && !e->access.mask)
        e++;
    free(e->access.mask);
    tile->dropped = (struct entry){ { .kind = tile->dropped.access.kind | e->access.kind },
                                    e->operation,
                                    e->timeline };
    memmove(e, e + 1, (size_t)(tile->entries.items + --tile->entries.count - e) * sizeof(*e));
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
    if (masks > MASK_LIMIT || kept > ENTRY_LIMIT)
        drop_oldest(tile, masks > MASK_LIMIT);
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

static void forget_in(struct tile *tile, uint64_t start, uint64_t end)
{
    size_t kept = 0;
    KT_EACH (e, tile->entries)
        if (e->access.start < end && start < e->access.end)
            free(e->access.mask);
        else
            tile->entries.items[kept++] = *e;
    tile->entries.count = kept;
}

void kt_conflicts_forget(struct kt_conflicts *c, uint64_t start, uint64_t end)
{
    for (uint64_t number = start / KT_TILE_SIZE; number * KT_TILE_SIZE < end; number++) {
        struct tile *tile = kt_map_get(&c->tiles, number, 0);
        if (tile)
            forget_in(tile, start, end);
    }
}

void kt_conflicts_free(struct kt_conflicts *c)
{
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&c->tiles, e));) {
        struct tile *tile = e->pointer;
        if (tile) {
            forget_in(tile, 0, UINT64_MAX);
            free(tile->entries.items);
        }
        free(tile);
    }
    kt_map_clear(&c->tiles);
    free(c->found.items);
    *c = (struct kt_conflicts){ 0 };
}
