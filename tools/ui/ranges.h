/* Pairs NVTX marks into ranges, and assigns nested ranges to lanes for the timeline. */
#ifndef KT_UI_RANGES_H
#define KT_UI_RANGES_H

#include "common/format/schema.h"
#include "common/util/map.h"
#include "common/util/strlist.h"

#define KT_OPEN_RANGE_LIMIT 256 /* past this, the oldest open range is forgotten */
#define KT_LABEL_LIMIT 65536

struct kt_nvtx_range {
    uint64_t start, row; /* the time and row of the mark that opened it */
    uint64_t key;        /* the range id or domain hash that its closing mark has too */
    uint32_t thread;     /* 0 for a range that any thread may end */
    uint32_t lane, label;
};

struct kt_nvtx_ranges {
    struct kt_nvtx_range open[KT_OPEN_RANGE_LIMIT]; /* the oldest first */
    size_t open_count;
    struct kt_strlist labels;
    struct kt_map label_indexes; /* a hash of a label -> its index in `labels`, plus 1 */
};

/* Returns whether the mark ends a range, or is an instant, and if so fills in *ended. */
bool kt_nvtx_ranges_add(struct kt_nvtx_ranges *ranges, const struct kt_mark *mark, uint64_t row,
                        struct kt_nvtx_range *ended);
/* Gives NULL for a label that was past KT_LABEL_LIMIT. */
const char *kt_nvtx_ranges_label(const struct kt_nvtx_ranges *ranges, uint32_t label);
void kt_nvtx_ranges_clear(struct kt_nvtx_ranges *ranges);

#endif
