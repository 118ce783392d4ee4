/* Ranges of the application's addresses, and where they lie in a replay. */
#ifndef KT_SPANS_H
#define KT_SPANS_H

#include <stdlib.h>

#include "common/util/base.h"

/* GPU memory is mapped in multiples of this size. */
#define KT_GRANULE (2 * KT_MIB)

struct kt_span {
    uint64_t start, end;
    uint64_t now; /* where `start` is in the replay; 0 when it has no place */
};

struct kt_spans {
    struct kt_span *items;
    size_t count, capacity;
};

/* The whole granules that hold some bytes. */
static inline struct kt_span kt_span_of_granules(uint64_t address, uint64_t size)
{
    struct kt_span span = { kt_round_down(address, KT_GRANULE),
                            kt_round_up(address + size, KT_GRANULE), 0 };
    return span;
}

/* Returns false when memory runs out. */
bool kt_spans_add(struct kt_spans *spans, struct kt_span span);
void kt_spans_sort(struct kt_spans *spans);
/* Sorts the spans, and joins those that overlap or touch. */
void kt_spans_merge(struct kt_spans *spans);
/* Among sorted spans, the last one that starts at or below an address; or NULL. */
const struct kt_span *kt_spans_below(const struct kt_spans *spans, uint64_t address);

static inline bool kt_spans_hold(const struct kt_spans *spans, uint64_t address)
{
    const struct kt_span *span = kt_spans_below(spans, address);
    return span && address < span->end;
}

#endif
