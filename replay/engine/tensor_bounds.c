#include "replay/engine/tensor_bounds.h"

/* Returns the part of a storage that lies in a region. It is empty unless start < end. */
static struct kt_span part_in(const struct kt_region *region, const struct kt_span *storage)
{
    if (!kt_region_is_allocation(region))
        return (struct kt_span){ 0 };
    return (struct kt_span){ .start = kt_max(storage->start, region->address),
                             .end = kt_min(storage->end, region->address + region->size) };
}

static bool is_captured(const struct kt_replay *replay, const struct kt_span *storage)
{
    uint64_t held = 0;
    for (size_t i = 0; i < replay->region_count; i++) {
        struct kt_span part = part_in(&replay->regions[i], storage);
        held += part.start < part.end ? part.end - part.start : 0;
    }
    return held == storage->end - storage->start;
}

static bool is_among_arguments(const struct kt_replay *replay, uint64_t address)
{
    for (size_t i = 0; i < replay->operation_count; i++)
        for (size_t k = 0; k < replay->operations[i].argument_count; k++) {
            const struct kt_argument *argument = &replay->operations[i].arguments[k];
            for (size_t at = 0; at + sizeof(address) <= argument->size; at += 4)
                if (memcmp((const char *)argument->value + at, &address, sizeof(address)) == 0)
                    return true;
        }
    return false;
}

/* A pointer to the end of a storage that fills its block may mark that end, or may be the start of
 * a workspace in the next block. Only leaving the two together is right in both cases. */
static bool has_ambiguous_end(const struct kt_replay *replay, const struct kt_spans *all,
                              const struct kt_span *storage)
{
    return storage->end % KT_BLOCK_ALIGNMENT == 0 &&
           kt_spans_below(all, storage->end)->start != storage->end &&
           is_among_arguments(replay, storage->end);
}

/* Storages that overlap become one. Those that only touch stay apart. */
static int list_storages(const struct kt_replay *replay, struct kt_spans *all, struct kt_error *err)
{
    size_t kept = 0;
    for (const struct kt_tensor_row *t = replay->tensors;
         t < replay->tensors + replay->tensor_count; t++)
        if (!kt_spans_add(all, (struct kt_span){ t->storage, t->storage + t->storage_size, 0 }))
            return kt_no_memory(err);
    kt_spans_sort(all);
    KT_EACH (storage, *all)
        if (kept && storage->start < all->items[kept - 1].end)
            all->items[kept - 1].end = kt_max(all->items[kept - 1].end, storage->end);
        else
            all->items[kept++] = *storage;
    all->count = kept;
    return 0;
}

static int allocate(struct kt_placement *p, struct kt_span storage, struct kt_error *err)
{
    CUdeviceptr address;
    if (kt_placement_allocate_like(p, storage.start, storage.end - storage.start, &address, err) <
        0)
        return -1;
    storage.now = address;
    return kt_spans_add(&p->storages, storage) ? 0 : kt_no_memory(err);
}

int kt_tensor_bounds_allocate(struct kt_placement *p, const struct kt_replay *replay,
                              struct kt_error *err)
{
    struct kt_spans all = { 0 };
    int status = replay->tensor_count ? list_storages(replay, &all, err) : 0;
    KT_EACH (storage, all)
        if (status == 0 && is_captured(replay, storage) &&
            !has_ambiguous_end(replay, &all, storage))
            status = allocate(p, *storage, err);
    free(all.items);
    return status;
}

int kt_tensor_bounds_copy(const struct kt_placement *p, const struct kt_replay *replay,
                          enum kt_phase phase, CUstream stream, struct kt_error *err)
{
    KT_EACH (storage, p->storages)
        for (size_t i = 0; i < replay->region_count; i++) {
            struct kt_span part = part_in(&replay->regions[i], storage);
            if (part.start >= part.end)
                continue;
            CUdeviceptr apart = storage->now + (part.start - storage->start);
            CUdeviceptr within = p->addresses[i] + (part.start - replay->regions[i].address);
            if (KT_CU(err, cuMemcpyAsync, phase == KT_BEFORE ? apart : within,
                      phase == KT_BEFORE ? within : apart, part.end - part.start, stream) < 0)
                return -1;
        }
    return 0;
}
