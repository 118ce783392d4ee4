#include "tracer/recorder/recorded_events.h"

#include <stdlib.h>

#include "common/format/ordering.h"
#include "common/util/map.h"
#include "tracer/recorder/growing_recording.h"

static struct kt_map alive; /* by an address and whether it is a block's: a kt_lifetime_record */
static uint64_t work_count;

static bool is_block(const struct kt_lifetime_row *row)
{
    return row->kind >= KT_LIFETIME_BLOCK;
}

/* The recording's first operation has been counted. A block needs its allocation to come first. */
static void begin_lifetimes(void)
{
    for (uint64_t blocks = 0; blocks < 2; blocks++)
        for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&alive, e));) {
            struct kt_lifetime_record *record = e->pointer;
            if (e->b != blocks || !record)
                continue;
            record->row.may_be_written |= work_count > 1;
            kt_growing_recording_add_lifetime(record);
        }
}

/* A graph's pool stays as it is, even when its blocks are freed, until the driver frees it. */
static void forget(const struct kt_lifetime_row *freed)
{
    for (struct kt_map_entry *e = kt_map_find(&alive, freed->address, is_block(freed)); e;) {
        const struct kt_lifetime_record *record = e->pointer;
        uint64_t next = e->a + (record ? record->row.size : freed->size);
        if (record && record->row.kind == KT_LIFETIME_GRAPH_BLOCK)
            return;
        free(e->pointer);
        kt_map_remove(&alive, e);
        /* One call may end several mappings. */
        e = next < freed->address + freed->size ? kt_map_find(&alive, next, is_block(freed)) : NULL;
    }
}

static void forget_blocks_in(const struct kt_lifetime_row *freed)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&alive, e));)
        if (e->b && e->a - freed->address < freed->size) {
            free(e->pointer);
            e->pointer = NULL;
        }
}

static void follow_lifetime(const struct kt_lifetime_record *record)
{
    const struct kt_lifetime_row *row = &record->row;
    if (kt_growing_recording_is_open()) {
        kt_growing_recording_add_lifetime(record);
        return;
    }
    kt_growing_recording_on_begin(begin_lifetimes);
    if (row->kind == KT_LIFETIME_FREE)
        forget_blocks_in(row);
    if (row->kind == KT_LIFETIME_FREE || row->kind == KT_LIFETIME_BLOCK_FREE) {
        forget(row);
        return;
    }
    struct kt_map_entry *entry = kt_map_put(&alive, row->address, is_block(row));
    if (entry && (entry->pointer || (entry->pointer = malloc(sizeof(*record)))))
        memcpy(entry->pointer, record, sizeof(*record));
}

static uint32_t order_of(const struct kt_event_row *event, enum kt_operation_kind kind)
{
    if (kind == KT_OPERATION_SYNC)
        return event->call.stream || event->value ? KT_ORDER_HOST_WAITS : KT_ORDER_ALL_STREAMS;
    bool waits =
        kind == KT_OPERATION_FREE && !event->call.graph_node && !kt_frees_without_waiting(event);
    return waits ? KT_ORDER_ALL_STREAMS : 0;
}

static void follow_event(const struct kt_event_row *event)
{
    /* Kind 0 is a launch, and so stands for none. */
    static const enum kt_operation_kind kinds[] = {
        [KT_EVENT_ALLOC] = KT_OPERATION_ALLOC,
        [KT_EVENT_FREE] = KT_OPERATION_FREE,
        [KT_EVENT_SYNC] = KT_OPERATION_SYNC,
        [KT_EVENT_QUERY] = KT_OPERATION_SYNC,
        [KT_EVENT_WAIT] = KT_OPERATION_WAIT,
        [KT_EVENT_RECORD] = KT_OPERATION_RECORD,
        [KT_EVENT_HOST_FUNCTION] = KT_OPERATION_HOST_FUNCTION,
    };
    enum kt_operation_kind kind = event->kind < KT_COUNT(kinds) ? kinds[event->kind] : 0;
    work_count += event->kind == KT_EVENT_COPY || event->kind == KT_EVENT_MEMSET;
    if (!kind || !kt_growing_recording_is_open())
        return;
    kt_growing_recording_add_event((struct kt_operation_row){
        .kind = kind,
        .time = event->call.call_start,
        .stream = event->call.stream,
        .graph_node = event->call.graph_node,
        .status = event->call.status,
        .order = order_of(event, kind),
        .transfer = { .address = event->address,
                      .source =
                          kind == KT_OPERATION_RECORD ? event->call.correlation : event->source,
                      .width = event->bytes,
                      .value = event->value },
    });
}

static void follow_edge(const struct kt_order_record *edge)
{
    if (kt_growing_recording_is_open())
        kt_growing_recording_add_event((struct kt_operation_row){
            .kind = edge->kind,
            .stream = edge->stream,
            .branch = edge->branch,
            .transfer = { .source = edge->source, .value = edge->value } });
}

bool kt_recorded_events_follow(const struct kt_record *record)
{
    const void *payload = record + 1;
    work_count += record->type == KT_RECORD_LAUNCH;
    if (record->type == KT_RECORD_EVENT)
        follow_event(payload);
    else if (record->type == KT_RECORD_STREAM)
        kt_growing_recording_add_stream(payload);
    else if (record->type == KT_RECORD_ORDER)
        follow_edge(payload);
    else if (record->type == KT_RECORD_LIFETIME)
        follow_lifetime(payload);
    return record->type >= KT_RECORD_STREAM && record->type <= KT_RECORD_LIFETIME;
}
