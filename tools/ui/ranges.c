#include "tools/ui/ranges.h"

static uint32_t label_of(struct kt_nvtx_ranges *ranges, const char *text)
{
    struct kt_digest key = kt_hash_wide(text, strlen(text));
    struct kt_map_entry *index = ranges->labels.count < KT_LABEL_LIMIT
                                     ? kt_map_put(&ranges->label_indexes, key.low, key.high)
                                     : kt_map_find(&ranges->label_indexes, key.low, key.high);
    if (index && !index->number && kt_strlist_add(&ranges->labels, text, SIZE_MAX) >= 0)
        index->number = ranges->labels.count;
    return index && index->number ? (uint32_t)index->number - 1 : KT_LABEL_LIMIT;
}

/* Gives the first lane that none of the thread's open ranges occupies. */
static uint32_t free_lane(const struct kt_nvtx_ranges *ranges, uint32_t thread)
{
    bool taken[KT_OPEN_RANGE_LIMIT + 1] = { 0 };
    uint32_t lane = 0;
    for (size_t i = 0; i < ranges->open_count; i++)
        taken[ranges->open[i].lane] |= ranges->open[i].thread == thread;
    while (taken[lane])
        lane++;
    return lane;
}

static void drop(struct kt_nvtx_ranges *ranges, size_t index)
{
    memmove(ranges->open + index, ranges->open + index + 1,
            (--ranges->open_count - index) * sizeof(*ranges->open));
}

bool kt_nvtx_ranges_add(struct kt_nvtx_ranges *ranges, const struct kt_mark *mark, uint64_t row,
                        struct kt_nvtx_range *ended)
{
    bool any_thread = mark->kind == KT_MARK_START || mark->kind == KT_MARK_END;
    struct kt_nvtx_range range = { .start = mark->time,
                                   .row = row,
                                   .key = any_thread ? mark->range
                                                     : kt_hash(mark->domain, strlen(mark->domain)),
                                   .thread = any_thread ? 0 : mark->thread };
    if (mark->kind == KT_MARK_POP || mark->kind == KT_MARK_END) {
        for (size_t i = ranges->open_count; i--;)
            if (ranges->open[i].key == range.key && ranges->open[i].thread == range.thread) {
                *ended = ranges->open[i];
                drop(ranges, i);
                return true;
            }
        return false;
    }
    range.lane = free_lane(ranges, range.thread);
    range.label = label_of(ranges, mark->text);
    if (mark->kind == KT_MARK_INSTANT) {
        *ended = range;
        return true;
    }
    if (ranges->open_count == KT_OPEN_RANGE_LIMIT)
        drop(ranges, 0);
    ranges->open[ranges->open_count++] = range;
    return false;
}

const char *kt_nvtx_ranges_label(const struct kt_nvtx_ranges *ranges, uint32_t label)
{
    return label < ranges->labels.count ? ranges->labels.items[label] : NULL;
}

void kt_nvtx_ranges_clear(struct kt_nvtx_ranges *ranges)
{
    kt_strlist_free(&ranges->labels);
    kt_map_clear(&ranges->label_indexes);
}
