#include "tracer/watch/shadow_plan.h"

#include <stdlib.h>

#include "tracer/capture/reach.h"

#define SHADOW_ALIGNMENT 256
/* Summing reads the arenas twice for each launch, so it is given up for arenas of more than this
 * many times the shadow's size. Windows are then kept to a fraction of the shadow, for speed too.
 */
#define SUMMED_SHADOWS 3
#define WINDOWS_IN_SHADOW 8

static bool holds(const struct kt_listed_allocation *arena, uint64_t address)
{
    return address - arena->address < arena->size;
}

static bool can_join(const struct kt_allocation *lower, const struct kt_allocation *upper)
{
    return lower->memory == KT_MEMORY_VMM && upper->memory == KT_MEMORY_VMM &&
           lower->address + lower->size == upper->address;
}

/* Joins mappings as capture/reach.c does, so that an arena is one buffer of a capture. */
static struct kt_listed_allocation join_mappings(const struct kt_allocation_list *live,
                                                 const struct kt_context *context, size_t index)
{
    const struct kt_allocation *first = &live->items[index], *last = first;
    while (first > live->items && can_join(first - 1, first) &&
           kt_reach_can_read(context, first - 1))
        first--;
    while (last + 1 < live->items + live->count && can_join(last, last + 1) &&
           kt_reach_can_read(context, last + 1))
        last++;
    return (struct kt_listed_allocation){ .address = first->address,
                                          .size = last->address + last->size - first->address };
}

/* Joining asks the driver about each mapping, so its result is kept until allocations change. */
static bool find_arena(struct kt_shadow_plan *plan, const struct kt_allocation_list *live,
                       const struct kt_context *context, uint64_t address,
                       struct kt_listed_allocation *arena)
{
    size_t index = (size_t)kt_allocations_find(live, address);
    const struct kt_allocation *allocation = &live->items[index];
    *arena =
        (struct kt_listed_allocation){ .address = allocation->address, .size = allocation->size };
    if (allocation->memory != KT_MEMORY_VMM)
        return true;
    if (plan->joined_version != live->version)
        plan->joined.count = 0;
    plan->joined_version = live->version;
    KT_EACH (known, plan->joined)
        if (holds(known, address)) {
            *arena = *known;
            return true;
        }
    struct kt_listed_allocation *joined = KT_PUSH(plan->joined);
    if (joined)
        *arena = *joined = join_mappings(live, context, index);
    return joined != NULL;
}

static bool list_arenas(struct kt_shadow_plan *plan, const struct kt_pointer_list *list,
                        const struct kt_context *context)
{
    plan->addresses.count = plan->arenas.count = 0;
    if (!KT_EXTEND(plan->addresses, list->pointers.count))
        return false;
    for (size_t i = 0; i < list->pointers.count; i++)
        plan->addresses.items[i] = list->pointers.items[i].address;
    qsort(plan->addresses.items, plan->addresses.count, sizeof(uint64_t), kt_by_number);
    struct kt_listed_allocation *arena = NULL;
    KT_EACH (address, plan->addresses) {
        if (arena && holds(arena, *address))
            continue;
        arena = KT_PUSH(plan->arenas);
        if (!arena || !find_arena(plan, &list->live, context, *address, arena))
            return false;
    }
    return true;
}

/* Lays out windows of plan->window_size, and returns the room that they need. An arena that is no
 * larger than a window is copied whole. The array has room for a window for each pointer. */
static uint64_t lay_out_windows(struct kt_shadow_plan *plan)
{
    const struct kt_listed_allocation *arena = plan->arenas.items;
    struct kt_watch_range *window = NULL;
    uint64_t used = 0;
    plan->windows.count = 0;
    KT_EACH (address, plan->addresses) {
        for (; !holds(arena, *address); arena++)
            window = NULL;
        uint64_t offset = *address - arena->address;
        uint64_t start =
            arena->size <= plan->window_size ? 0 : kt_round_down(offset, KT_CHUNK_SIZE);
        uint64_t end = kt_min(kt_round_up(offset + plan->window_size, KT_CHUNK_SIZE), arena->size);
        if (!window || window->address + window->size < arena->address + start) {
            window = &plan->windows.items[plan->windows.count++];
            *window = (struct kt_watch_range){ .address = arena->address + start };
        }
        window->size = arena->address + end - window->address;
    }
    KT_EACH (placed, plan->windows) {
        placed->other = plan->shadow + used;
        used += kt_round_up(placed->size, SHADOW_ALIGNMENT);
    }
    return used;
}

static bool add_rest(struct kt_shadow_plan *plan, uint64_t start, uint64_t end)
{
    if (start >= end)
        return true;
    struct kt_watch_range *range = KT_PUSH(plan->rest);
    if (range)
        *range = (struct kt_watch_range){ .address = start, .size = end - start };
    return range != NULL;
}

static bool list_rest(struct kt_shadow_plan *plan)
{
    size_t next = 0;
    KT_EACH (arena, plan->arenas) {
        uint64_t start = arena->address;
        for (; next < plan->windows.count && holds(arena, plan->windows.items[next].address);
             next++) {
            const struct kt_watch_range *window = &plan->windows.items[next];
            if (!add_rest(plan, start, window->address))
                return false;
            start = window->address + window->size;
        }
        if (!add_rest(plan, start, arena->address + arena->size))
            return false;
    }
    return true;
}

int kt_shadow_plan_make(struct kt_shadow_plan *plan, const struct kt_pointer_list *list,
                        const struct kt_context *context, struct kt_error *err)
{
    uint64_t total = 0;
    plan->windows.count = plan->rest.count = 0;
    if (!list_arenas(plan, list, context) || !KT_EXTEND(plan->windows, list->pointers.count))
        return kt_no_memory(err);
    KT_EACH (arena, plan->arenas)
        total += kt_round_up(arena->size, SHADOW_ALIGNMENT);
    plan->window_size = plan->shadow_size;
    plan->coverage = total <= plan->shadow_size ? KT_COVERAGE_WHOLE : KT_COVERAGE_SUMMED;
    if (total > SUMMED_SHADOWS * plan->shadow_size) {
        plan->coverage = KT_COVERAGE_WINDOWS;
        plan->window_size = plan->shadow_size / WINDOWS_IN_SHADOW;
    }
    while (plan->window_size >= KT_CHUNK_SIZE && lay_out_windows(plan) > plan->shadow_size)
        plan->window_size -= plan->window_size / 8;
    if (plan->window_size < KT_CHUNK_SIZE)
        plan->coverage = KT_COVERAGE_NONE;
    if (plan->coverage == KT_COVERAGE_SUMMED && !list_rest(plan))
        return kt_no_memory(err);
    return 0;
}

const struct kt_watch_range *kt_shadow_plan_window(const struct kt_shadow_plan *plan,
                                                   uint64_t address)
{
    KT_EACH (window, plan->windows)
        if (address - window->address < window->size)
            return window;
    return NULL;
}
