#include "replay/check/owners.h"

#include <stdlib.h>

static size_t first_past(const struct kt_owner_list *list, uint64_t address)
{
    return KT_UPPER_BOUND(*list, end, address);
}

/* Cuts a range out of the list, and puts `owner` there if it is given. */
static void replace(struct kt_owners *o, struct kt_owner_list *list, uint64_t start, uint64_t end,
                    const struct kt_owner *owner)
{
    size_t first = first_past(list, start), last = first, count = 0, old_count = list->count;
    struct kt_owner parts[3];
    if (!KT_EXTEND(*list, KT_COUNT(parts))) {
        o->out_of_memory = true;
        return;
    }
    while (last < old_count && list->items[last].start < end)
        last++;
    if (first < last && list->items[first].start < start) {
        parts[count] = list->items[first];
        parts[count++].end = start;
    }
    if (owner)
        parts[count++] = *owner;
    if (first < last && list->items[last - 1].end > end) {
        parts[count] = list->items[last - 1];
        parts[count++].start = end;
    }
    if (first + count != last)
        memmove(&list->items[first + count], &list->items[last],
                (old_count - last) * sizeof(*parts));
    memcpy(&list->items[first], parts, count * sizeof(*parts));
    list->count = old_count - (last - first) + count;
}

static void mark_freed(struct kt_owner_list *list, uint64_t start, uint64_t end, size_t row,
                       bool frees_shared)
{
    for (size_t i = first_past(list, start); i < list->count && list->items[i].start < end; i++) {
        struct kt_owner *owner = &list->items[i];
        if (owner->state == KT_OWNED || (owner->state == KT_SHARED && frees_shared)) {
            owner->state = KT_FREED;
            owner->freed = row;
        }
    }
}

/* Only the replay's memory can be read, and a lifetime may be far larger than that. */
static void put_unwritten(struct kt_owners *o, uint64_t start, uint64_t end, bool is_unwritten)
{
    if (end - start <= KT_GIB) {
        kt_byte_set_put_range(&o->unwritten, start, end, is_unwritten);
        return;
    }
    KT_EACH (buffer, o->capture->buffers)
        if (buffer->address < end && start < buffer->address + buffer->size)
            kt_byte_set_put_range(&o->unwritten, kt_max(start, buffer->address),
                                  kt_min(end, buffer->address + buffer->size), is_unwritten);
}

static void free_allocations(struct kt_owners *o, uint64_t start, uint64_t end, size_t row)
{
    mark_freed(&o->allocations, start, end, row, true);
    mark_freed(&o->blocks, start, end, row, true);
    put_unwritten(o, start, end, false);
}

static void add_allocation(struct kt_owners *o, struct kt_owner owner, enum kt_memory memory)
{
    owner.state = memory == KT_MEMORY_VMM || memory == KT_MEMORY_GRAPH ? KT_SHARED : KT_OWNED;
    replace(o, &o->allocations, owner.start, owner.end, &owner);
}

static void follow_lifetime(struct kt_owners *o, size_t index)
{
    const struct kt_lifetime_row *row = &o->capture->lifetimes.items[index];
    struct kt_owner owner = {
        row->address, row->address + row->size, row->time, index, KT_NEVER, KT_OWNED, false
    };
    bool is_unwritten = !row->may_be_written;
    o->has_ended |= row->kind == KT_LIFETIME_END;
    if (!row->size || o->has_ended)
        return;
    if (row->kind == KT_LIFETIME_ALLOC) {
        add_allocation(o, owner, row->memory);
        replace(o, &o->blocks, owner.start, owner.end, NULL);
        is_unwritten &= row->memory == KT_MEMORY_DEVICE || row->memory == KT_MEMORY_PITCHED ||
                        row->memory == KT_MEMORY_POOL;
    } else if (row->kind == KT_LIFETIME_FREE) {
        free_allocations(o, owner.start, owner.end, index);
        return;
    } else if (row->kind == KT_LIFETIME_BLOCK_FREE) {
        mark_freed(&o->blocks, owner.start, owner.start + 1, index, false);
        return;
    } else {
        /* A framework may make a block of a graph's pool anew around what the graph has written. */
        is_unwritten &= row->kind == KT_LIFETIME_BLOCK;
        owner.state = row->kind == KT_LIFETIME_BLOCK ? KT_OWNED : KT_SHARED;
        owner.is_block = true;
        replace(o, &o->blocks, owner.start, owner.end, &owner);
    }
    put_unwritten(o, owner.start, owner.end, is_unwritten);
}

/* The lifetimes lack a graph's memory, and are missing from all but the recordings of --check. */
static void follow_buffer(struct kt_owners *o, const struct kt_buffer *buffer)
{
    size_t i = first_past(&o->allocations, buffer->address);
    const struct kt_owner *known = i < o->allocations.count ? &o->allocations.items[i] : NULL;
    bool is_known = known && known->start <= buffer->address && known->state != KT_FREED &&
                    known->made != KT_NEVER;
    if (!is_known && buffer->size && buffer->memory != KT_MEMORY_VARIABLE &&
        buffer->memory != KT_MEMORY_ARRAY)
        add_allocation(o,
                       (struct kt_owner){ buffer->address, buffer->address + buffer->size, 0,
                                          KT_NEVER, KT_NEVER, KT_OWNED, false },
                       buffer->memory);
}

static void follow_tensors(struct kt_owners *o, size_t operation)
{
    struct kt_operation launch = kt_capture_operation(o->capture, operation);
    o->blocks.count = 0;
    KT_EACH (tensor, launch.tensors) {
        struct kt_owner block = { tensor->storage,
                                  tensor->storage + tensor->storage_size,
                                  0,
                                  KT_NEVER,
                                  KT_NEVER,
                                  KT_OWNED,
                                  true };
        replace(o, &o->blocks, block.start, block.end, &block);
    }
}

bool kt_owners_advance(struct kt_owners *o, size_t operation)
{
    const struct kt_capture *capture = o->capture;
    const struct kt_operation_row *row = kt_capture_operation(capture, operation).row;
    if (!o->has_begun) {
        o->has_begun = o->knows_few_blocks = true;
        KT_EACH (lifetime, capture->lifetimes)
            o->knows_few_blocks &= lifetime->kind < KT_LIFETIME_BLOCK;
    }
    while (o->next_lifetime < capture->lifetimes.count &&
           capture->lifetimes.items[o->next_lifetime].operation <= operation)
        follow_lifetime(o, o->next_lifetime++);
    while (o->next_buffer < (row ? row->buffers : capture->buffers.count))
        follow_buffer(o, &capture->buffers.items[o->next_buffer++]);
    if (row && row->kind == KT_OPERATION_FREE && !row->graph_node && !capture->lifetimes.count)
        mark_freed(&o->allocations, row->transfer.address,
                   row->transfer.address + row->transfer.width, KT_NEVER, true);
    if (o->knows_few_blocks)
        follow_tensors(o, operation);
    return !o->out_of_memory && !o->unwritten.out_of_memory;
}

/* Returns the owner of an address in one list, or the gap around it. */
static struct kt_owner find(const struct kt_owner_list *list, uint64_t address)
{
    size_t i = first_past(list, address);
    if (i < list->count && list->items[i].start <= address)
        return list->items[i];
    return (struct kt_owner){ i ? list->items[i - 1].end : 0,
                              i < list->count ? list->items[i].start : UINT64_MAX,
                              0,
                              KT_NEVER,
                              KT_NEVER,
                              KT_UNOWNED,
                              false };
}

struct kt_owner kt_owners_at(const struct kt_owners *o, uint64_t address)
{
    struct kt_owner block = find(&o->blocks, address);
    if (block.state != KT_UNOWNED)
        return block;
    struct kt_owner allocation = find(&o->allocations, address);
    bool has_blocks = block.start > allocation.start || block.end < allocation.end;
    allocation.start = kt_max(allocation.start, block.start);
    allocation.end = kt_min(allocation.end, block.end);
    if (has_blocks && allocation.state != KT_FREED && allocation.state != KT_UNOWNED) {
        allocation.state = KT_UNOWNED;
        allocation.is_block = true;
    }
    return allocation;
}

void kt_owners_free(struct kt_owners *o)
{
    free(o->allocations.items);
    free(o->blocks.items);
    kt_byte_set_free(&o->unwritten);
}
