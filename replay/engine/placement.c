#include "replay/engine/placement.h"

#include <stdlib.h>
#include <string.h>

#include "common/cuda/symbols.h"

/* The address given to cuMemAddressReserve() is a hint, which the driver rounds and may move
 * upward. Aligned windows with room on both sides come back reliably. */
#define WINDOW_UNIT (32 * KT_MIB)
#define WINDOW_GAP (256 * KT_MIB)

bool kt_region_is_allocation(const struct kt_region *region)
{
    return !region->variable && !(region->flags & KT_REGION_ARRAY);
}

CUmemAllocationProp kt_device_memory(CUdevice device)
{
    return (CUmemAllocationProp){ .type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = { CU_MEM_LOCATION_TYPE_DEVICE, device } };
}

static int by_start(const void *a, const void *b)
{
    return kt_order(((const struct kt_span *)a)->start, ((const struct kt_span *)b)->start);
}

/* The span that starts last at or below an address, or NULL. */
static const struct kt_span *span_below(const struct kt_span *spans, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (spans[middle].start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? &spans[low - 1] : NULL;
}

static int list_granules(struct kt_placement *p, const struct kt_replay *replay, uint64_t granule,
                         struct kt_error *err)
{
    for (const struct kt_region *r = replay->regions; r < replay->regions + replay->region_count;
         r++) {
        if (!kt_region_is_allocation(r))
            continue;
        struct kt_span *span = KT_PUSH(p->kept);
        if (!span)
            return kt_no_memory(err);
        span->start = kt_round_down(r->address, granule);
        span->end = kt_round_up(r->address + r->size, granule);
    }
    if (!p->kept.count)
        return 0;
    qsort(p->kept.items, p->kept.count, sizeof(*p->kept.items), by_start);
    struct kt_span *last = p->kept.items;
    KT_EACH (span, p->kept) {
        if (span->start <= last->end)
            last->end = kt_max(last->end, span->end);
        else
            *++last = *span;
    }
    p->kept.count = (size_t)(last - p->kept.items) + 1;
    return 0;
}

static bool reserve_window(uint64_t start, uint64_t end)
{
    static const struct {
        uint64_t unit, below, above;
    } attempts[] = { { WINDOW_UNIT, 2 * WINDOW_UNIT, WINDOW_UNIT },
                     { WINDOW_UNIT, 0, 0 },
                     { 1, 0, 0 } };
    for (size_t i = 0; i < KT_COUNT(attempts); i++) {
        uint64_t low = kt_round_down(start, attempts[i].unit);
        low -= low > attempts[i].below ? attempts[i].below : 0;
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

int kt_placement_reserve(struct kt_placement *p, const struct kt_replay *replay, CUdevice device,
                         struct kt_error *err)
{
    CUmemAllocationProp properties = kt_device_memory(device);
    size_t granule;
    if (!(p->addresses = calloc(replay->region_count + 1, sizeof(*p->addresses))))
        return kt_no_memory(err);
    if (replay->move)
        return 0;
    if (KT_CU(err, cuMemGetAllocationGranularity, &granule, &properties,
              CU_MEM_ALLOC_GRANULARITY_MINIMUM) < 0 ||
        list_granules(p, replay, granule, err) < 0)
        return -1;
    struct kt_span *spans = p->kept.items;
    for (size_t first = 0, end; first < p->kept.count; first = end) {
        for (end = first + 1;
             end < p->kept.count && spans[end].start - spans[end - 1].end < WINDOW_GAP;)
            end++;
        if (reserve_window(spans[first].start, spans[end - 1].end))
            for (size_t i = first; i < end; i++)
                spans[i].now = spans[i].start;
    }
    int missed = 0;
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        const struct kt_span *span = span_below(spans, p->kept.count, region->address);
        if (kt_region_is_allocation(region) && span && span->now)
            p->addresses[i] = region->address;
        else
            missed += kt_region_is_allocation(region);
    }
    return missed;
}

bool kt_placement_has(const struct kt_placement *p, uint64_t start, uint64_t end)
{
    const struct kt_span *span = span_below(p->kept.items, p->kept.count, start);
    return span && span->now && end <= span->end;
}

static int back(const struct kt_span *span, CUdevice device, CUstream stream, struct kt_error *err)
{
    CUmemAllocationProp properties = kt_device_memory(device);
    CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    CUmemGenericAllocationHandle memory;
    size_t size = span->end - span->start;
    if (KT_CU(err, cuMemCreate, &memory, size, &properties, 0) < 0 ||
        KT_CU(err, cuMemMap, span->start, size, 0, memory, 0) < 0 ||
        KT_CU(err, cuMemSetAccess, span->start, size, &access, 1) < 0)
        return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
    /* So that a kernel that reads between allocations does the same in every replay. */
    return KT_CU(err, cuMemsetD8Async, span->start, 0, size, stream);
}

int kt_placement_allocate(struct kt_placement *p, const struct kt_replay *replay, CUdevice device,
                          CUstream stream, struct kt_error *err)
{
    KT_EACH (span, p->kept)
        if (span->now && back(span, device, stream, err) < 0)
            return -1;
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        if (region->variable || p->addresses[i])
            continue;
        size_t skew = region->address % KT_SKEW_UNIT;
        if (KT_CU(err, cuMemAlloc, &p->addresses[i], region->size + skew) < 0)
            return kt_error_wrap(err, "cannot get %s of GPU memory",
                                 kt_size_text(region->size).text);
        p->addresses[i] += skew;
        p->moved_allocations += kt_region_is_allocation(region);
    }
    return 0;
}

static int add_move(struct kt_placement *p, uint64_t start, uint64_t size, uint64_t now,
                    struct kt_error *err)
{
    struct kt_span *move = KT_PUSH(p->moves);
    if (!move)
        return kt_no_memory(err);
    *move = (struct kt_span){ start, start + size, now };
    return 0;
}

static int bind_variable(CUdeviceptr *address, const struct kt_region *region, CUmodule module,
                         const struct kt_code *code, bool other_code, struct kt_error *err)
{
    size_t size = 0;
    bool found = kt_cu.cuModuleGetGlobal(address, &size, module, region->variable) == CUDA_SUCCESS;
    for (const char *name = NULL;
         !found &&
         (name = kt_symbol_respelled(code->names, code->names_size, region->variable, name));)
        found = kt_cu.cuModuleGetGlobal(address, &size, module, name) == CUDA_SUCCESS;
    if (found && size == region->size)
        return 0;
    *address = 0;
    /* The recorded module may have had variables for its other kernels. */
    if (other_code && !region->after && (!found || (region->flags & KT_REGION_AS_LOADED)))
        return 0;
    return kt_fail(err, "the code has no variable '%s' of %s, which the launch uses",
                   region->variable, kt_size_text(region->size).text);
}

int kt_placement_bind(struct kt_placement *p, const struct kt_replay *replay,
                      const struct kt_code *code, CUmodule module, CUstream stream,
                      struct kt_error *err)
{
    bool other_code = code->image != replay->cubin;
    p->moves.count = 0;
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        if (region->variable &&
            bind_variable(&p->addresses[i], region, module, code, other_code, err) < 0)
            return -1;
        /* Those that stayed are listed too: their starts may be the ends of ones that moved. */
        if (p->addresses[i] && !(region->flags & KT_REGION_ARRAY) &&
            add_move(p, region->address, region->size, p->addresses[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < replay->code_pointer_count; i++) {
        const struct kt_code_pointer *pointer = &replay->code_pointers[i];
        uint64_t now;
        if (!p->addresses[pointer->buffer])
            continue;
        if (KT_CU(err, cuMemcpyDtoHAsync, &now, p->addresses[pointer->buffer] + pointer->offset,
                  sizeof(now), stream) < 0 ||
            KT_CU(err, cuStreamSynchronize, stream) < 0 ||
            (pointer->loaded && now != pointer->loaded &&
             add_move(p, pointer->loaded, 0, now, err) < 0))
            return -1;
    }
    if (p->moves.count)
        qsort(p->moves.items, p->moves.count, sizeof(*p->moves.items), by_start);
    return 0;
}

uint64_t kt_placement_patch(const struct kt_placement *p, void *data, size_t size, size_t step)
{
    uint64_t patches = 0;
    if (!p->moves.count)
        return 0;
    uint64_t lowest = p->moves.items[0].start,
             span = p->moves.items[p->moves.count - 1].end - lowest;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += step) {
        uint64_t word;
        memcpy(&word, (char *)data + at, sizeof(word));
        const struct kt_span *move =
            word - lowest <= span ? span_below(p->moves.items, p->moves.count, word) : NULL;
        if (!move || word > move->end || move->now == move->start)
            continue;
        word += move->now - move->start;
        memcpy((char *)data + at, &word, sizeof(word));
        at += sizeof(word) - step;
        patches++;
    }
    return patches;
}

void kt_placement_free(struct kt_placement *p)
{
    free(p->addresses);
    free(p->kept.items);
    free(p->moves.items);
}
