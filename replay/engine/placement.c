#include "replay/engine/placement.h"

#include <stdlib.h>
#include <string.h>

#include "common/cuda/symbols.h"

/* Moved memory keeps its alignment up to this size, because kernels choose their paths by it. */
#define KEPT_ALIGNMENT 256

int kt_placement_allocate_like(struct kt_placement *p, uint64_t address, uint64_t size,
                               CUdeviceptr *now, struct kt_error *err)
{
    size_t skew = address % KEPT_ALIGNMENT;
    CUdeviceptr *allocation = KT_PUSH(p->allocations);
    if (!allocation)
        return kt_no_memory(err);
    if (KT_CU(err, cuMemAlloc, allocation, size + skew) < 0)
        return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
    *now = *allocation + skew;
    return 0;
}

int kt_placement_allocate(struct kt_placement *p, const struct kt_replay *replay,
                          struct kt_error *err)
{
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        if (region->variable || p->addresses[i])
            continue;
        if (kt_placement_allocate_like(p, region->address, region->size, &p->addresses[i], err) < 0)
            return -1;
        if (kt_region_is_allocation(region))
            p->moved_allocations++;
    }
    return 0;
}

static int add_move(struct kt_placement *p, uint64_t start, uint64_t size, uint64_t now,
                    struct kt_error *err)
{
    struct kt_span move = { .start = start, .end = start + size, .now = now };
    return kt_spans_add(&p->moves, move) ? 0 : kt_no_memory(err);
}

bool kt_placement_find_variable(CUmodule module, const struct kt_code *code, const char *variable,
                                CUdeviceptr *address, size_t *size)
{
    bool found = kt_cu.cuModuleGetGlobal(address, size, module, variable) == CUDA_SUCCESS;
    for (const char *name = NULL;
         !found && (name = kt_symbol_respelled(code->names, code->names_size, variable, name));)
        found = kt_cu.cuModuleGetGlobal(address, size, module, name) == CUDA_SUCCESS;
    return found;
}

static int bind_variable(CUdeviceptr *address, const struct kt_region *region, CUmodule module,
                         const struct kt_code *code, bool other_code, struct kt_error *err)
{
    size_t size = 0;
    bool found = kt_placement_find_variable(module, code, region->variable, address, &size);
    if (found && size == region->size)
        return 0;
    *address = 0;
    /* The recorded module may have had variables for its other kernels. */
    if (other_code && !(region->flags & KT_REGION_CHANGED) &&
        (!found || (region->flags & KT_REGION_AS_LOADED)))
        return 0;
    return kt_fail(err, "the code has no variable '%s' of %s, which the launch uses",
                   region->variable, kt_size_text(region->size).text);
}

int kt_placement_bind(struct kt_placement *p, const struct kt_replay *replay,
                      const struct kt_code *code, const CUmodule *modules, CUstream stream,
                      struct kt_error *err)
{
    bool other_code = code->image != replay->cubin;
    p->moves.count = 0;
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        if (region->variable && bind_variable(&p->addresses[i], region, modules[region->module],
                                              code, other_code, err) < 0)
            return -1;
        /* Regions that stayed are listed too. The start of one may be the end of a region that
         * moved, and a pointer to that address must not be translated. */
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
    kt_spans_sort(&p->moves);
    return 0;
}

/* A pointer to a storage's end belongs to it where no other block can start. */
const struct kt_span *kt_placement_storage(const struct kt_placement *p, uint64_t address)
{
    const struct kt_span *storage = kt_spans_below(&p->storages, address);
    if (!storage || address > storage->end)
        return NULL;
    return address < storage->end || address % KT_BLOCK_ALIGNMENT ? storage : NULL;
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
        const struct kt_span *move = word - lowest <= span ? kt_spans_below(&p->moves, word) : NULL;
        const struct kt_span *storage = move ? kt_placement_storage(p, word) : NULL;
        if (storage)
            move = storage;
        if (!move || word > move->end || move->now == move->start)
            continue;
        word += move->now - move->start;
        memcpy((char *)data + at, &word, sizeof(word));
        at += sizeof(word) - step;
        patches++;
    }
    return patches;
}

void kt_placement_release(const struct kt_placement *p)
{
    KT_EACH (allocation, p->allocations)
        kt_cu.cuMemFree(*allocation);
}

void kt_placement_clear(struct kt_placement *p)
{
    free(p->addresses);
    free(p->allocations.items);
    free(p->moves.items);
    free(p->storages.items);
    *p = (struct kt_placement){ 0 };
}
