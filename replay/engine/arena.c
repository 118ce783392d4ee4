#include "replay/engine/arena.h"

#include <stdlib.h>

/* The address given to cuMemAddressReserve() is a hint, which the driver rounds and may move
 * upward. Aligned windows with room on both sides come back reliably. */
#define WINDOW_UNIT (32 * KT_MIB)
#define WINDOW_GAP (256 * KT_MIB) /* spans that are closer than this share a window */

struct kt_arena_piece {
    uint64_t start; /* it ends where the next piece starts */
    CUmemGenericAllocationHandle memory;
    uint64_t last_case; /* the number of the last case that wanted it */
    bool backed, mapped;
};

static bool reserve_window(uint64_t start, uint64_t end)
{
    static const struct {
        uint64_t unit, below, above;
    } attempts[] = { { WINDOW_UNIT, 2 * WINDOW_UNIT, WINDOW_UNIT },
                     { WINDOW_UNIT, 0, 0 },
                     { 1, 0, 0 } };
    for (size_t i = 0; i < KT_COUNT(attempts); i++) {
        uint64_t low = kt_round_down(start, attempts[i].unit);
        if (low > attempts[i].below)
            low -= attempts[i].below;
        uint64_t size = kt_round_up(end, attempts[i].unit) + attempts[i].above - low;
        CUdeviceptr got;
        if (kt_cu.cuMemAddressReserve(&got, size, 0, low, 0) != CUDA_SUCCESS)
            continue;
        if (got <= start && end <= got + size)
            return true;
        kt_cu.cuMemAddressFree(got, size);
    }
    return false;
}

/* Returns whether all the spans were reserved. */
static bool reserve_windows(struct kt_spans *merged)
{
    struct kt_span *spans = merged->items;
    bool complete = true;
    for (size_t first = 0, end; first < merged->count; first = end) {
        for (end = first + 1;
             end < merged->count && spans[end].start - spans[end - 1].end < WINDOW_GAP;)
            end++;
        if (!reserve_window(spans[first].start, spans[end - 1].end)) {
            complete = false;
            continue;
        }
        for (size_t i = first; i < end; i++)
            spans[i].now = spans[i].start;
    }
    return complete;
}

static int by_start(const void *a, const void *b)
{
    return kt_order(((const struct kt_arena_piece *)a)->start,
                    ((const struct kt_arena_piece *)b)->start);
}

static int cut_pieces(struct kt_arena *arena, const struct kt_spans *spans, struct kt_error *err)
{
    size_t edges = 2 * spans->count;
    struct kt_arena_piece *pieces = KT_EXTEND(arena->pieces, edges);
    if (!pieces)
        return kt_no_memory(err);
    for (size_t i = 0; i < spans->count; i++) {
        pieces[2 * i].start = spans->items[i].start;
        pieces[2 * i + 1].start = spans->items[i].end;
    }
    qsort(pieces, edges, sizeof(*pieces), by_start);
    arena->pieces.count = 0;
    for (size_t i = 0; i < edges; i++)
        if (!i || pieces[i].start != pieces[arena->pieces.count - 1].start)
            pieces[arena->pieces.count++] = pieces[i];
    return 0;
}

int kt_arena_reserve(struct kt_arena *arena, const struct kt_spans *spans, CUdevice device,
                     bool *complete, struct kt_error *err)
{
    arena->device = device;
    KT_EACH (span, *spans)
        if (!kt_spans_add(&arena->reserved, *span))
            return kt_no_memory(err);
    kt_spans_merge(&arena->reserved);
    *complete = reserve_windows(&arena->reserved);
    return cut_pieces(arena, spans, err);
}

static struct kt_arena_piece *piece_at(const struct kt_arena *arena, uint64_t start)
{
    return bsearch(&(struct kt_arena_piece){ .start = start }, arena->pieces.items,
                   arena->pieces.count, sizeof(*arena->pieces.items), by_start);
}

/* Adds a region's pieces to those of the current case, if its addresses were reserved. */
static int want(struct kt_arena *arena, const struct kt_region *region, CUdeviceptr *address,
                struct kt_error *err)
{
    struct kt_span granules = kt_span_of_granules(region->address, region->size);
    const struct kt_span *reserved = kt_spans_below(&arena->reserved, granules.start);
    struct kt_arena_piece *piece = piece_at(arena, granules.start);
    const struct kt_arena_piece *end = piece_at(arena, granules.end);
    if (!piece || !end || !reserved || !reserved->now || granules.end > reserved->end)
        return 0;
    *address = region->address;
    for (; piece < end; piece++) {
        if (piece->last_case == arena->case_number)
            continue;
        size_t *slot = KT_PUSH(arena->wanted);
        if (!slot)
            return kt_no_memory(err);
        *slot = (size_t)(piece - arena->pieces.items);
        piece->last_case = arena->case_number;
    }
    return 0;
}

static void release_unmapped(struct kt_arena *arena)
{
    KT_EACH (piece, arena->pieces)
        if (piece->backed && !piece->mapped && kt_cu.cuMemRelease(piece->memory) == CUDA_SUCCESS)
            piece->backed = false;
}

static int map(struct kt_arena *arena, struct kt_arena_piece *piece, struct kt_error *err)
{
    CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = { .type = CU_MEM_LOCATION_TYPE_DEVICE,
                                                     .id = arena->device } };
    CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    size_t size = piece[1].start - piece->start;
    if (!piece->backed && KT_CU(err, cuMemCreate, &piece->memory, size, &properties, 0) < 0) {
        release_unmapped(arena);
        CUresult result = kt_cu.cuMemCreate(&piece->memory, size, &properties, 0);
        if (result == CUDA_ERROR_NOT_SUPPORTED)
            return kt_fail_unavailable(
                err, "this GPU cannot map memory at the recorded addresses; replay with --move");
        if (kt_driver_check(result, "cuMemCreate", err) < 0)
            return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
    }
    piece->backed = true;
    if (KT_CU(err, cuMemMap, piece->start, size, 0, piece->memory, 0) < 0)
        return -1;
    piece->mapped = true;
    return KT_CU(err, cuMemSetAccess, piece->start, size, &access, 1);
}

/* The first `earlier` entries of `wanted` are the pieces of the case before this one. */
static int remap(struct kt_arena *arena, size_t earlier, struct kt_error *err)
{
    for (size_t i = 0; i < earlier; i++) {
        struct kt_arena_piece *piece = &arena->pieces.items[arena->wanted.items[i]];
        if (piece->last_case == arena->case_number || !piece->mapped)
            continue;
        if (KT_CU(err, cuMemUnmap, piece->start, piece[1].start - piece->start) < 0)
            return -1;
        piece->mapped = false;
    }
    if (earlier)
        KT_DROP_FIRST(arena->wanted, earlier);
    KT_EACH (index, arena->wanted) {
        struct kt_arena_piece *piece = &arena->pieces.items[*index];
        if (!piece->mapped && map(arena, piece, err) < 0)
            return -1;
    }
    return 0;
}

static int clear(uint64_t start, uint64_t end, CUstream stream, struct kt_error *err)
{
    return start < end ? KT_CU(err, cuMemsetD8Async, start, 0, end - start, stream) : 0;
}

/* Zeroes what shares a granule with the allocations, so that a kernel that reads between them does
 * the same in every replay. */
static int clear_gaps(struct kt_spans *allocations, CUstream stream, struct kt_error *err)
{
    uint64_t done = 0;
    kt_spans_merge(allocations);
    KT_EACH (span, *allocations) {
        uint64_t tail_end = kt_min(kt_round_up(done, KT_GRANULE), span->start);
        uint64_t head_start = kt_max(tail_end, kt_round_down(span->start, KT_GRANULE));
        if (clear(done, tail_end, stream, err) < 0 ||
            clear(head_start, span->start, stream, err) < 0)
            return -1;
        done = span->end;
    }
    return clear(done, kt_round_up(done, KT_GRANULE), stream, err);
}

int kt_arena_place(struct kt_arena *arena, const struct kt_replay *replay, CUdeviceptr *addresses,
                   CUstream stream, struct kt_error *err)
{
    struct kt_spans allocations = { 0 };
    size_t earlier = arena->wanted.count;
    int status = 0;
    arena->case_number++;
    for (size_t i = 0; status == 0 && i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        struct kt_span bytes = { .start = region->address, .end = region->address + region->size };
        if (kt_region_is_allocation(region))
            status = want(arena, region, &addresses[i], err);
        if (addresses[i] && !kt_spans_add(&allocations, bytes))
            status = kt_no_memory(err);
    }
    if (status == 0 &&
        (remap(arena, earlier, err) < 0 || clear_gaps(&allocations, stream, err) < 0))
        status = -1;
    free(allocations.items);
    return status;
}

void kt_arena_free(struct kt_arena *arena)
{
    free(arena->reserved.items);
    free(arena->pieces.items);
    free(arena->wanted.items);
}
