#include "tools/analysis/freed.h"

#include "tools/analysis/cuda_errors.h"

#define RANGE_LIMIT 16384

/* The index of the first range that ends after the address. */
static size_t first_after(const struct kt_freed *freed, uint64_t address)
{
    return KT_UPPER_BOUND(freed->ranges, end, address);
}

static void forget_old_ranges(struct kt_freed *freed)
{
    for (uint64_t age = RANGE_LIMIT / 2; freed->ranges.count > RANGE_LIMIT * 3 / 4; age /= 2) {
        size_t kept = 0;
        KT_EACH (range, freed->ranges)
            if (freed->frees - range->serial < age)
                freed->ranges.items[kept++] = *range;
        freed->ranges.count = kept;
    }
}

struct kt_free kt_free_of(const struct kt_event_row *event)
{
    return (struct kt_free){ .address = event->address,
                             .bytes = event->bytes,
                             .after_launch = event->after_launch,
                             .call = event->call.call,
                             .stream = event->call.stream };
}

bool kt_changes_allocations(const struct kt_event_row *event)
{
    const struct kt_call *call = &event->call;
    return (event->kind == KT_EVENT_ALLOC || event->kind == KT_EVENT_FREE) &&
           (!call->status || (call->graph_node && kt_status_severity(call->status) == KT_FAULT));
}

int kt_freed_follow(struct kt_freed *freed, const struct kt_event_row *event, struct kt_error *err)
{
    uint64_t start = event->address, end = start + event->bytes;
    if (!kt_changes_allocations(event) || end <= start)
        return 0;
    if (freed->ranges.count >= RANGE_LIMIT)
        forget_old_ranges(freed);
    size_t count = freed->ranges.count, first = first_after(freed, start), last = first, made = 0;
    while (last < count && freed->ranges.items[last].start < end)
        last++;

    /* The ranges from `first` up to `last` overlap the event. They are replaced by what sticks out
     * below it, the event itself if it is a free, and what sticks out above it. */
    struct kt_freed_range pieces[3];
    if (first < last && freed->ranges.items[first].start < start) {
        pieces[made] = freed->ranges.items[first];
        pieces[made++].end = start;
    }
    if (event->kind == KT_EVENT_FREE)
        pieces[made++] = (struct kt_freed_range){
            .start = start,
            .end = end,
            .serial = ++freed->frees,
            .free = kt_free_of(event),
        };
    if (first < last && freed->ranges.items[last - 1].end > end) {
        pieces[made] = freed->ranges.items[last - 1];
        pieces[made++].start = end;
    }
    if (!made && first == last)
        return 0;
    if (!KT_EXTEND(freed->ranges, KT_COUNT(pieces)))
        return kt_no_memory(err);
    struct kt_freed_range *ranges = freed->ranges.items;
    memmove(ranges + first + made, ranges + last, (count - last) * sizeof(*ranges));
    memcpy(ranges + first, pieces, made * sizeof(*ranges));
    freed->ranges.count = count - (last - first) + made;
    return 0;
}

const struct kt_free *kt_freed_find(const struct kt_freed *freed, uint64_t address)
{
    size_t i = first_after(freed, address);
    return i < freed->ranges.count && freed->ranges.items[i].start <= address
               ? &freed->ranges.items[i].free
               : NULL;
}
