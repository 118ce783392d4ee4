#include "replay/check/happens_before.h"

#include <stdlib.h>

struct kt_timeline {
    struct kt_clock clock; /* of its latest operation, without what the host has waited for */
    size_t last_launch;    /* plus 1, if nothing but that has come since; otherwise 0 */
    bool is_blocking;
};

struct record {
    uint64_t number; /* 0 if it is not known what it covers */
    struct kt_clock clock;
};

static uint32_t reading(const struct kt_clock *clock, uint32_t timeline)
{
    return timeline < clock->count ? clock->items[timeline] : 0;
}

static bool widen(struct kt_happens_before *o, struct kt_clock *clock, size_t count)
{
    bool fits = clock->count >= count || KT_EXTEND(*clock, count - clock->count);
    o->out_of_memory |= !fits;
    return fits;
}

static void merge(struct kt_happens_before *o, struct kt_clock *into, const struct kt_clock *from)
{
    if (!widen(o, into, from->count))
        return;
    for (size_t i = 0; i < from->count; i++)
        into->items[i] = (uint32_t)kt_max(into->items[i], from->items[i]);
}

static void merge_all(struct kt_happens_before *o, struct kt_clock *into)
{
    if (!widen(o, into, o->timelines.count))
        return;
    for (uint32_t i = 0; i < o->timelines.count; i++)
        into->items[i] = reading(&o->timelines.items[i].clock, i);
}

static int find_timeline(struct kt_happens_before *o, const struct kt_operation_row *row,
                         struct kt_error *err)
{
    struct kt_map_entry *entry = kt_map_put(&o->numbers, row->stream, row->branch);
    if (entry && !entry->number && o->timelines.count == KT_TIMELINE_LIMIT)
        return kt_fail_unavailable(err, "it uses more than %d streams and branches of graphs",
                                   KT_TIMELINE_LIMIT);
    if (entry && !entry->number && KT_PUSH(o->timelines))
        entry->number = o->timelines.count;
    if (!entry || !entry->number)
        return kt_no_memory(err);
    o->timeline = (uint32_t)entry->number - 1;
    return widen(o, &o->timelines.items[o->timeline].clock, entry->number) ? 0 : kt_no_memory(err);
}

static void wait_for_default_streams(struct kt_happens_before *o, struct kt_timeline *own,
                                     unsigned flags)
{
    own->is_blocking = flags & KT_ORDER_BLOCKING_STREAM;
    if (flags & KT_ORDER_BLOCKING_STREAM && reading(&o->legacy, o->timeline) >= o->primary)
        o->primary = 0;
    if (flags & (KT_ORDER_BLOCKING_STREAM | KT_ORDER_LEGACY_STREAM))
        merge(o, &own->clock, &o->legacy);
    for (size_t i = 0; flags & KT_ORDER_LEGACY_STREAM && i < o->timelines.count; i++)
        if (o->timelines.items[i].is_blocking) {
            if (reading(&o->timelines.items[i].clock, o->timeline) >= o->primary)
                o->primary = 0;
            merge(o, &own->clock, &o->timelines.items[i].clock);
        }
}

/* An event that was never recorded, or only before the recording began, orders nothing. */
static void wait_for_event(struct kt_happens_before *o, struct kt_timeline *own,
                           const struct kt_operation_row *row)
{
    const struct kt_transfer *wait = &row->transfer;
    const struct record *record = kt_map_get(&o->records, wait->value, 0);
    if (record && record->number && record->number == wait->source && !wait->address)
        merge(o, &own->clock, &record->clock);
    else if (record || wait->address || wait->value & KT_GRAPH_EVENT)
        merge_all(o, &own->clock);
}

/* The row of a graph's own node comes before all of the graph's work. */
static void record_event(struct kt_happens_before *o, const struct kt_timeline *own,
                         const struct kt_operation_row *row)
{
    struct kt_map_entry *entry = kt_map_put(&o->records, row->transfer.value, 0);
    if (entry && !entry->pointer)
        entry->pointer = calloc(1, sizeof(struct record));
    struct record *record = entry ? entry->pointer : NULL;
    o->out_of_memory |= !record;
    if (!record)
        return;
    record->number = row->graph_node ? 0 : row->transfer.source;
    record->clock.count = 0;
    merge(o, &record->clock, &own->clock);
}

int kt_happens_before_follow(struct kt_happens_before *o, const struct kt_operation_row *row,
                             size_t operation, struct kt_error *err)
{
    if (find_timeline(o, row, err) < 0)
        return -1;
    struct kt_timeline *own = &o->timelines.items[o->timeline];
    o->primary = 0;
    if (row->status)
        return 0;
    if (row->order & KT_ORDER_STARTS_EARLY && own->last_launch &&
        !kt_happens_before_host(o, o->timeline, own->last_launch - 1))
        o->primary = own->last_launch;
    if (row->kind != KT_OPERATION_RECORD || !(row->transfer.value & KT_GRAPH_EVENT))
        own->last_launch = row->kind == KT_OPERATION_LAUNCH ? operation + 1 : 0;
    if (row->order & KT_ORDER_ALL_STREAMS)
        merge_all(o, &o->finished);
    wait_for_default_streams(o, own, row->order);
    if (row->kind == KT_OPERATION_WAIT || (row->kind == KT_OPERATION_SYNC && row->transfer.value))
        wait_for_event(o, own, row);
    if (row->order & KT_ORDER_HOST_WAITS_FIRST)
        merge(o, &o->finished, &own->clock);
    own->clock.items[o->timeline] = (uint32_t)operation + 1;
    if (row->kind == KT_OPERATION_RECORD)
        record_event(o, own, row);
    if (row->order & KT_ORDER_LEGACY_STREAM)
        merge(o, &o->legacy, &own->clock);
    /* A call with no stream takes effect at once. */
    if (row->order & KT_ORDER_HOST_WAITS || !row->stream)
        kt_happens_before_finish(o);
    return o->out_of_memory ? kt_no_memory(err) : 0;
}

bool kt_happens_before_host(const struct kt_happens_before *o, uint32_t timeline, size_t operation)
{
    return operation < reading(&o->finished, timeline);
}

bool kt_happens_before_latest(const struct kt_happens_before *o, uint32_t timeline,
                              size_t operation)
{
    return operation < reading(&o->timelines.items[o->timeline].clock, timeline) ||
           kt_happens_before_host(o, timeline, operation);
}

void kt_happens_before_link(struct kt_happens_before *o, uint32_t timeline)
{
    struct kt_clock *own = &o->timelines.items[o->timeline].clock,
                    *other = &o->timelines.items[timeline].clock;
    merge(o, own, other);
    merge(o, other, own);
}

void kt_happens_before_finish(struct kt_happens_before *o)
{
    merge(o, &o->finished, &o->timelines.items[o->timeline].clock);
}

void kt_happens_before_free(struct kt_happens_before *o)
{
    KT_EACH (timeline, o->timelines)
        free(timeline->clock.items);
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&o->records, e));) {
        struct record *record = e->pointer;
        if (record)
            free(record->clock.items);
        free(record);
    }
    free(o->timelines.items);
    free(o->finished.items);
    free(o->legacy.items);
    kt_map_clear(&o->numbers);
    kt_map_clear(&o->records);
    *o = (struct kt_happens_before){ 0 };
}
