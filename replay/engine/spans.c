#include "replay/engine/spans.h"

bool kt_spans_add(struct kt_spans *spans, struct kt_span span)
{
    struct kt_span *slot = KT_PUSH(*spans);
    if (slot)
        *slot = span;
    return slot != NULL;
}

static int by_start(const void *a, const void *b)
{
    return kt_order(((const struct kt_span *)a)->start, ((const struct kt_span *)b)->start);
}

void kt_spans_sort(struct kt_spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof(*spans->items), by_start);
}

void kt_spans_merge(struct kt_spans *spans)
{
    if (!spans->count)
        return;
    kt_spans_sort(spans);
    struct kt_span *last = spans->items;
    KT_EACH (span, *spans) {
        if (span->start <= last->end)
            last->end = kt_max(last->end, span->end);
        else
            *++last = *span;
    }
    spans->count = (size_t)(last - spans->items) + 1;
}

const struct kt_span *kt_spans_below(const struct kt_spans *spans, uint64_t address)
{
    size_t above = KT_UPPER_BOUND(*spans, start, address);
    return above ? &spans->items[above - 1] : NULL;
}
