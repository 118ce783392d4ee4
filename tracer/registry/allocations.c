/* Allocations are kept unsorted, with a hash table as their index, so that allocating stays cheap.
 * Only a capture pays for sorting them. */
#include "tracer/registry/allocations.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/core/locks.h"
#include "tracer/core/thread.h"

static KT_ARRAY(struct kt_allocation) live;
static struct kt_map index_by_address;
static _Atomic uint64_t version = 1;
static atomic_bool missed_one;

static void add(const struct kt_allocation *allocation)
{
    struct kt_map_entry *entry = kt_map_find(&index_by_address, allocation->address, 0);
    if (!entry && KT_PUSH(live)) {
        entry = kt_map_put(&index_by_address, allocation->address, 0);
        if (entry)
            entry->number = live.count - 1;
        else
            live.count--;
    }
    if (entry) {
        struct kt_allocation *slot = &live.items[entry->number];
        unsigned before = slot->memory == KT_MEMORY_IPC && allocation->memory == KT_MEMORY_IPC
                              ? slot->references
                              : 0;
        *slot = *allocation;
        slot->references = before + 1;
        slot->serial = version;
    }
    if (!entry)
        missed_one = true;
    version++;
}

void kt_allocations_add(const struct kt_allocation *allocation)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    add(allocation);
    if (allocation->alias)
        add(&(struct kt_allocation){ .address = allocation->alias,
                                     .size = allocation->size,
                                     .memory = allocation->memory,
                                     .context = allocation->context,
                                     .is_alias = true });
    kt_unlock(KT_LOCK_ALLOCATIONS);
}

static void remove_at(size_t index)
{
    kt_map_remove(&index_by_address, kt_map_find(&index_by_address, live.items[index].address, 0));
    if (index < --live.count) {
        live.items[index] = live.items[live.count];
        kt_map_find(&index_by_address, live.items[index].address, 0)->number = index;
    }
    version++;
}

bool kt_allocations_remove(uint64_t address, struct kt_allocation *removed)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    const struct kt_map_entry *entry = kt_map_find(&index_by_address, address, 0);
    bool found = entry != NULL;
    if (found) {
        *removed = live.items[entry->number];
        if (--live.items[entry->number].references == 0)
            remove_at(entry->number);
        if (removed->alias && (entry = kt_map_find(&index_by_address, removed->alias, 0)))
            remove_at(entry->number);
    }
    kt_unlock(KT_LOCK_ALLOCATIONS);
    return found;
}

void kt_allocations_remove_context(CUcontext context)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    for (size_t i = live.count; i-- > 0;)
        if (live.items[i].context == context)
            remove_at(i);
    kt_unlock(KT_LOCK_ALLOCATIONS);
}

void kt_allocations_mark_multicast(CUmemGenericAllocationHandle handle)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    KT_EACH (allocation, live)
        if (allocation->memory == KT_MEMORY_VMM && allocation->handle == handle)
            allocation->multicast = true;
    version++;
    kt_unlock(KT_LOCK_ALLOCATIONS);
}

void kt_allocations_mark_attached(uint64_t address, bool is_attached)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    const struct kt_map_entry *entry = kt_map_find(&index_by_address, address, 0);
    if (entry && live.items[entry->number].memory == KT_MEMORY_MANAGED) {
        live.items[entry->number].is_attached = is_attached;
        version++;
    }
    kt_unlock(KT_LOCK_ALLOCATIONS);
}

static int by_address(const void *a, const void *b)
{
    return kt_order(((const struct kt_allocation *)a)->address,
                    ((const struct kt_allocation *)b)->address);
}

KT_RARE static bool copy_live(struct kt_allocation_list *list)
{
    kt_lock(KT_LOCK_ALLOCATIONS);
    list->count = 0;
    bool fits = kt_array_append(list, sizeof(*live.items), live.items, live.count);
    list->version = fits ? version : 0;
    kt_unlock(KT_LOCK_ALLOCATIONS);
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), by_address);
    return fits;
}

bool kt_allocations_refresh(struct kt_allocation_list *list)
{
    return (list->version == version || copy_live(list)) && !missed_one;
}

uint64_t kt_allocations_version(void)
{
    return version;
}

ptrdiff_t kt_allocations_floor(const struct kt_allocation_list *list, uint64_t address)
{
    return (ptrdiff_t)KT_UPPER_BOUND(*list, address, address) - 1;
}

ptrdiff_t kt_allocations_find(const struct kt_allocation_list *list, uint64_t address)
{
    ptrdiff_t i = kt_allocations_floor(list, address);
    return i >= 0 && address - list->items[i].address < list->items[i].size ? i : -1;
}
