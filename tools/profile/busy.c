#include "tools/profile/busy.h"

#include <stdlib.h>

int kt_busy_add(struct kt_busy *busy, uint64_t start, uint64_t end)
{
    /* One stream's work comes in order, and is spared the heap. */
    size_t count = busy->in_order.count;
    bool follows = !count || busy->in_order.items[count - 1].start <= start;
    struct kt_span *slot = follows ? KT_PUSH(busy->in_order) : KT_PUSH(busy->heap);
    if (!slot)
        return -1;
    struct kt_span *heap = busy->heap.items;
    for (; !follows && slot > heap && heap[(slot - heap - 1) / 2].start > start;
         slot = &heap[(slot - heap - 1) / 2])
        *slot = heap[(slot - heap - 1) / 2];
    *slot = (struct kt_span){ start, end };
    return 0;
}

static struct kt_span pop_heap(struct kt_busy *busy)
{
    struct kt_span *heap = busy->heap.items, top = heap[0], moved = heap[--busy->heap.count];
    size_t at = 0;
    for (size_t child = 1; child < busy->heap.count; at = child, child = 2 * at + 1) {
        child += child + 1 < busy->heap.count && heap[child + 1].start < heap[child].start;
        if (heap[child].start >= moved.start)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return top;
}

static int join(struct kt_busy *busy, struct kt_span span)
{
    if (span.end <= busy->last)
        return 0;
    if (span.start > busy->last || !busy->timeline.count) {
        struct kt_busy_span *added = KT_PUSH(busy->timeline);
        if (!added)
            return -1;
        busy->last = kt_max(span.start, busy->last);
        busy->first = busy->first ? busy->first : span.start;
        *added = (struct kt_busy_span){ .start = busy->last, .before = busy->total };
    }
    busy->total += span.end - busy->last;
    busy->timeline.items[busy->timeline.count - 1].end = busy->last = span.end;
    return 0;
}

/* The index of the first span that ends after `time`. */
static size_t find(const struct kt_busy *busy, uint64_t time)
{
    size_t low = 0, high = busy->timeline.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (busy->timeline.items[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int kt_busy_settle(struct kt_busy *busy, uint64_t until, uint64_t since)
{
    size_t old = find(busy, since);
    if (old > busy->timeline.count / 2)
        KT_DROP_FIRST(busy->timeline, old);
    if (busy->in_order_head > busy->in_order.count / 2) {
        KT_DROP_FIRST(busy->in_order, busy->in_order_head);
        busy->in_order_head = 0;
    }
    for (;;) {
        uint64_t queued = busy->in_order_head < busy->in_order.count
                              ? busy->in_order.items[busy->in_order_head].start
                              : UINT64_MAX,
                 heaped = busy->heap.count ? busy->heap.items[0].start : UINT64_MAX;
        if (kt_min(queued, heaped) >= until)
            return 0;
        if (join(busy, heaped < queued ? pop_heap(busy)
                                       : busy->in_order.items[busy->in_order_head++]) < 0)
            return -1;
    }
}

static uint64_t total_before(const struct kt_busy *busy, uint64_t time)
{
    size_t index = find(busy, time);
    if (index == busy->timeline.count)
        return busy->total;
    const struct kt_busy_span *span = &busy->timeline.items[index];
    return span->before + (kt_max(time, span->start) - span->start);
}

uint64_t kt_busy_between(const struct kt_busy *busy, uint64_t from, uint64_t to)
{
    return to > from ? total_before(busy, to) - total_before(busy, from) : 0;
}

uint64_t kt_busy_idle_before(const struct kt_busy *busy, uint64_t from, uint64_t to)
{
    size_t index = find(busy, to);
    if (to <= from || (index < busy->timeline.count && busy->timeline.items[index].start < to))
        return 0;
    return to - kt_max(from, index ? busy->timeline.items[index - 1].end : 0);
}

uint64_t kt_busy_next(const struct kt_busy *busy, uint64_t time)
{
    size_t index = find(busy, time);
    return index < busy->timeline.count ? kt_max(time, busy->timeline.items[index].start)
                                        : UINT64_MAX;
}

void kt_busy_free(struct kt_busy *busy)
{
    free(busy->in_order.items);
    free(busy->heap.items);
    free(busy->timeline.items);
}
