#include "tools/analysis/profile/busy.h"

#include <stdlib.h>

/* Work arrives nearly in order, so insertion is cheap: each interval is first sorted into the small
 * `fresh` array, and this merges that array into `pending` from the back. */
static int merge_fresh(struct kt_busy *busy)
{
    size_t old = busy->pending.count, fresh = busy->fresh_count;
    if (!KT_EXTEND(busy->pending, fresh))
        return -1;
    for (struct kt_interval *all = busy->pending.items; fresh;) {
        struct kt_interval *slot = &all[old + fresh - 1];
        *slot = old > busy->head && all[old - 1].start > busy->fresh[fresh - 1].start
                    ? all[--old]
                    : busy->fresh[--fresh];
    }
    busy->fresh_count = 0;
    return 0;
}

int kt_busy_add(struct kt_busy *busy, uint64_t start, uint64_t end)
{
    struct kt_interval *slot = &busy->fresh[busy->fresh_count++];
    for (; slot > busy->fresh && slot[-1].start > start; slot--)
        *slot = slot[-1];
    *slot = (struct kt_interval){ start, end };
    return busy->fresh_count < KT_COUNT(busy->fresh) ? 0 : merge_fresh(busy);
}

static int join(struct kt_busy *busy, struct kt_interval span)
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

/* Gives the index of the first span that ends after `time`. */
static size_t find(const struct kt_busy *busy, uint64_t time)
{
    return KT_UPPER_BOUND(busy->timeline, end, time);
}

int kt_busy_settle(struct kt_busy *busy, uint64_t until, uint64_t since)
{
    size_t old = find(busy, since);
    if (old > busy->timeline.count / 2)
        KT_DROP_FIRST(busy->timeline, old);
    if (merge_fresh(busy) < 0)
        return -1;
    if (busy->head > busy->pending.count / 2) {
        KT_DROP_FIRST(busy->pending, busy->head);
        busy->head = 0;
    }
    for (; busy->head < busy->pending.count && busy->pending.items[busy->head].start < until;
         busy->head++)
        if (join(busy, busy->pending.items[busy->head]) < 0)
            return -1;
    return 0;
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
    free(busy->pending.items);
    free(busy->timeline.items);
}
