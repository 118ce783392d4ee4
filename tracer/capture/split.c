#include "tracer/capture/split.h"

#include <stdlib.h>

#include "tracer/context/blocks.h"
#include "tracer/core/thread.h"
#include "tracer/registry/arguments.h"

struct split {
    struct kt_blocks blocks; /* in order of address */
    const struct kt_capture *capture;
    const struct kt_launch_tensors *tensors;
    struct kt_allocation_list result;
};

/* An allocation together with the VMM mappings that touch it, and the blocks that lie inside. */
struct arena {
    size_t first, end, first_block, end_block;
    uint64_t address, size;
};

static int by_address(const void *a, const void *b)
{
    return kt_order(((const struct kt_block *)a)->address, ((const struct kt_block *)b)->address);
}

static struct kt_block *block_at(const struct kt_blocks *blocks, uint64_t address)
{
    size_t above = KT_UPPER_BOUND(*blocks, address, address);
    struct kt_block *block = above ? &blocks->items[above - 1] : NULL;
    return block && address - block->address < block->size ? block : NULL;
}

/* A storage is a block too. That is all that is known of a graph's pool, whose allocator takes the
 * graph's memory to be free. */
static bool add_storages(struct kt_blocks *blocks, const struct kt_launch_tensors *tensors)
{
    for (size_t i = 0; tensors && i < tensors->rows.count; i++) {
        const struct kt_tensor_row *row = &tensors->rows.items[i];
        size_t place = KT_UPPER_BOUND(*blocks, address, row->storage + row->storage_size - 1);
        if (place &&
            blocks->items[place - 1].address + blocks->items[place - 1].size > row->storage)
            continue;
        if (!KT_PUSH(*blocks))
            return false;
        struct kt_block *slot = &blocks->items[place];
        memmove(slot + 1, slot, (blocks->count - 1 - place) * sizeof(*slot));
        *slot = (struct kt_block){ .address = row->storage, .size = row->storage_size };
    }
    return true;
}

static struct arena arena_at(const struct split *split, const struct kt_allocation_list *list,
                             size_t first)
{
    const struct kt_allocation *a = &list->items[first];
    struct arena arena = {
        .first = first, .end = first + 1, .address = a->address, .size = a->size
    };
    for (; arena.end < list->count && a->memory == KT_MEMORY_VMM && a[1].memory == KT_MEMORY_VMM &&
           a[1].address == arena.address + arena.size;
         arena.end++)
        arena.size += (++a)->size;
    arena.first_block = KT_UPPER_BOUND(split->blocks, address, arena.address - 1);
    arena.end_block = KT_UPPER_BOUND(split->blocks, address, arena.address + arena.size - 1);
    return arena;
}

/* Gives how many of the arena's bytes the blocks cover. Returns false if they do not fit in it. */
static bool measure_blocks(const struct split *split, const struct arena *arena, uint64_t *covered)
{
    uint64_t end = arena->address;
    for (size_t i = arena->first_block; i < arena->end_block; i++) {
        const struct kt_block *block = &split->blocks.items[i];
        if (!block->size || block->address < end)
            return false;
        end = block->address + block->size;
        *covered += block->size;
    }
    return *covered && end <= arena->address + arena->size;
}

static bool holds_tensors(const struct split *split, const struct arena *arena)
{
    for (size_t i = 0; split->tensors && i < split->tensors->rows.count; i++) {
        const struct kt_tensor_row *row = &split->tensors->rows.items[i];
        const struct kt_block *block = block_at(&split->blocks, row->storage);
        if (row->storage - arena->address < arena->size &&
            (!block || block->is_free ||
             row->storage + row->storage_size > block->address + block->size))
            return false;
    }
    return true;
}

/* A member of a struct that points into free memory is taken to be unused. A whole argument that
 * does so may be the program's bug, which the capture must then hold. */
static bool can_split(const struct split *split, const struct arena *arena)
{
    const struct kt_capture *capture = split->capture;
    struct kt_argument_scan scan = { .parameters = capture->parameters.items,
                                     .parameter_count = capture->parameters.count,
                                     .bytes = capture->arguments.items };
    uint64_t covered = 0;
    bool is_reached = false;
    if (!measure_blocks(split, arena, &covered) || !holds_tensors(split, arena))
        return false;
    while (kt_argument_scan_next(&scan)) {
        if (scan.word - arena->address >= arena->size)
            continue;
        const struct kt_block *block = block_at(&split->blocks, scan.word);
        bool is_whole = capture->parameters.items[scan.argument].size == sizeof(scan.word);
        if (!kt_launch_tensors_is_stale(split->tensors, scan.word) &&
            (!block || (block->is_free && is_whole)))
            return false;
        is_reached = true;
    }
    return is_reached || covered == arena->size;
}

static bool add_blocks(struct split *split, const struct kt_allocation_list *list,
                       const struct arena *arena)
{
    for (size_t i = arena->first_block; i < arena->end_block; i++) {
        const struct kt_block *block = &split->blocks.items[i];
        if (block->is_free)
            continue;
        struct kt_allocation *part = KT_PUSH(split->result);
        if (!part)
            return false;
        *part = list->items[kt_allocations_find(list, block->address)];
        part->whole = part->address;
        part->address = block->address;
        part->size = block->size;
    }
    return true;
}

static bool split_all(struct split *split, const struct kt_allocation_list *list)
{
    for (size_t next = 0; next < list->count;) {
        struct arena arena = arena_at(split, list, next);
        size_t count = arena.end - arena.first;
        next = arena.end;
        if (can_split(split, &arena)) {
            if (!add_blocks(split, list, &arena))
                return false;
            continue;
        }
        struct kt_allocation *copies = KT_EXTEND(split->result, count);
        if (!copies)
            return false;
        memcpy(copies, list->items + arena.first, count * sizeof(*copies));
    }
    return true;
}

KT_APART int kt_split_allocations(struct kt_allocation_list *list, const struct kt_capture *capture,
                                  const struct kt_launch_tensors *tensors, struct kt_error *err)
{
    struct split split = { .blocks = kt_blocks_list(), .capture = capture, .tensors = tensors };
    if (split.blocks.count)
        qsort(split.blocks.items, split.blocks.count, sizeof(*split.blocks.items), by_address);
    bool done =
        add_storages(&split.blocks, tensors) && (!split.blocks.count || split_all(&split, list));
    if (done && split.blocks.count) {
        free(list->items);
        *list = split.result; /* whose version is 0 */
    } else {
        free(split.result.items);
    }
    free(split.blocks.items);
    return done ? 0 : kt_no_memory(err);
}
