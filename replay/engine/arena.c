#include "replay/engine/arena.h"

#include <stdlib.h>

struct kt_piece_of_arena {
    uint64_t start; /* it ends where the next one starts */
    CUmemGenericAllocationHandle memory;
    uint64_t turn; /* the last in which it was wanted */
    bool backed, mapped;
};

/* Pieces and spans both begin with their start. */
static int by_start(const void *a, const void *b)
{
    return kt_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

int kt_arena_reserve(struct kt_arena *arena, const struct kt_span *spans, size_t count,
                     CUdevice device, struct kt_error *err)
{
    struct kt_region *regions = calloc(count + 1, sizeof(*regions));
    struct kt_piece_of_arena *pieces = KT_EXTEND(arena->pieces, 2 * count);
    int missed = regions && pieces ? 0 : kt_no_memory(err);
    for (size_t i = 0; missed == 0 && i < count; i++) {
        regions[i] =
            (struct kt_region){ .address = spans[i].start, .size = spans[i].end - spans[i].start };
        pieces[2 * i].start = spans[i].start;
        pieces[2 * i + 1].start = spans[i].end;
    }
    if (missed == 0) {
        qsort(pieces, 2 * count, sizeof(*pieces), by_start);
        arena->pieces.count = 0;
        for (size_t i = 0; i < 2 * count; i++)
            if (!i || pieces[i].start != pieces[arena->pieces.count - 1].start)
                pieces[arena->pieces.count++] = pieces[i];
        missed = kt_placement_reserve(
            &arena->reserved, &(struct kt_replay){ .regions = regions, .region_count = count },
            device, err);
    }
    arena->device = device;
    free(regions);
    return missed;
}

static struct kt_piece_of_arena *piece_at(const struct kt_arena *arena, uint64_t start)
{
    return bsearch(&start, arena->pieces.items, arena->pieces.count, sizeof(*arena->pieces.items),
                   by_start);
}

static int want(struct kt_arena *arena, const struct kt_region *region, CUdeviceptr *address,
                struct kt_error *err)
{
    struct kt_piece_of_arena *piece = piece_at(arena, kt_round_down(region->address, KT_GRANULE));
    const struct kt_piece_of_arena *end =
        piece_at(arena, kt_round_up(region->address + region->size, KT_GRANULE));
    if (!piece || !end || !kt_placement_has(&arena->reserved, piece->start, end->start))
        return 0;
    struct kt_span *span = KT_PUSH(arena->spans);
    if (!span)
        return kt_no_memory(err);
    *span = (struct kt_span){ region->address, region->address + region->size, 0 };
    *address = region->address;
    for (size_t *slot; piece < end; piece++) {
        if (piece->turn == arena->turn)
            continue;
        if (!(slot = KT_PUSH(arena->wanted)))
            return kt_no_memory(err);
        *slot = (size_t)(piece - arena->pieces.items);
        piece->turn = arena->turn;
    }
    return 0;
}

static void release_idle(struct kt_arena *arena)
{
    KT_EACH (piece, arena->pieces)
        if (piece->backed && !piece->mapped)
            piece->backed = kt_cu.cuMemRelease(piece->memory) != CUDA_SUCCESS;
}

static int map(struct kt_arena *arena, struct kt_piece_of_arena *piece, struct kt_error *err)
{
    CUmemAllocationProp properties = kt_device_memory(arena->device);
    CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    size_t size = piece[1].start - piece->start;
    for (int attempt = 0; !piece->backed; attempt++) {
        piece->backed = KT_CU(err, cuMemCreate, &piece->memory, size, &properties, 0) == 0;
        if (!piece->backed && attempt)
            return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
        if (!piece->backed)
            release_idle(arena);
    }
    piece->mapped = KT_CU(err, cuMemMap, piece->start, size, 0, piece->memory, 0) == 0;
    return piece->mapped ? KT_CU(err, cuMemSetAccess, piece->start, size, &access, 1) : -1;
}

static int remap(struct kt_arena *arena, struct kt_error *err)
{
    KT_EACH (index, arena->mapped) {
        struct kt_piece_of_arena *piece = &arena->pieces.items[*index];
        if (piece->turn == arena->turn || !piece->mapped)
            continue;
        if (KT_CU(err, cuMemUnmap, piece->start, piece[1].start - piece->start) < 0)
            return -1;
        piece->mapped = false;
    }
    arena->mapped.count = 0;
    if (!KT_EXTEND(arena->mapped, arena->wanted.count))
        return kt_no_memory(err);
    for (size_t i = 0; i < arena->wanted.count; i++)
        arena->mapped.items[i] = arena->wanted.items[i];
    KT_EACH (index, arena->wanted)
        if (!arena->pieces.items[*index].mapped &&
            map(arena, &arena->pieces.items[*index], err) < 0)
            return -1;
    return 0;
}

static int clear(uint64_t start, uint64_t end, CUstream stream, struct kt_error *err)
{
    return start < end ? KT_CU(err, cuMemsetD8Async, start, 0, end - start, stream) : 0;
}

/* What shares a granule with the case's allocations is zero in a replay of its own. */
static int clear_gaps(struct kt_arena *arena, CUstream stream, struct kt_error *err)
{
    uint64_t done = 0;
    if (arena->spans.count)
        qsort(arena->spans.items, arena->spans.count, sizeof(*arena->spans.items), by_start);
    KT_EACH (span, arena->spans) {
        uint64_t rest = kt_min(kt_round_up(done, KT_GRANULE), span->start);
        if (clear(done, rest, stream, err) < 0 ||
            clear(kt_max(kt_max(rest, done), kt_round_down(span->start, KT_GRANULE)), span->start,
                  stream, err) < 0)
            return -1;
        done = kt_max(done, span->end);
    }
    return clear(done, kt_round_up(done, KT_GRANULE), stream, err);
}

int kt_arena_place(struct kt_arena *arena, const struct kt_replay *replay,
                   struct kt_placement *placement, CUstream stream, struct kt_error *err)
{
    arena->turn++;
    arena->wanted.count = arena->spans.count = 0;
    if (!(placement->addresses = calloc(replay->region_count + 1, sizeof(*placement->addresses))))
        return kt_no_memory(err);
    for (size_t i = 0; i < replay->region_count; i++)
        if (kt_region_is_allocation(&replay->regions[i]) &&
            want(arena, &replay->regions[i], &placement->addresses[i], err) < 0)
            return -1;
    return remap(arena, err) < 0 ? -1 : clear_gaps(arena, stream, err);
}
