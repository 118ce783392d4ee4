#include "tracer/recorder/live_allocations.h"

#include <stdlib.h>
#include <string.h>

int kt_live_allocations_follow(struct kt_live_allocations *live, const struct kt_event_row *event,
                               struct kt_error *err)
{
    struct kt_map_entry *entry;
    if (event->kind == KT_EVENT_ALLOC && !event->call.status) {
        if (!(entry = kt_map_put(&live->rows, event->address, 0)))
            return kt_no_memory(err);
        if (!entry->pointer && !(entry->pointer = malloc(sizeof(*event)))) {
            kt_map_remove(&live->rows, entry);
            return kt_no_memory(err);
        }
        memcpy(entry->pointer, event, sizeof(*event));
    }
    /* One call may unmap several neighbours. */
    for (uint64_t at = event->address; event->kind == KT_EVENT_FREE &&
                                       at - event->address < kt_max(event->bytes, 1) &&
                                       (entry = kt_map_find(&live->rows, at, 0));) {
        at += ((const struct kt_event_row *)entry->pointer)->bytes;
        free(entry->pointer);
        kt_map_remove(&live->rows, entry);
    }
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct kt_event_row *a = left, *b = right;
    return a->after_launch != b->after_launch ? kt_order(a->after_launch, b->after_launch)
                                              : kt_order(a->call.call_start, b->call.call_start);
}

struct kt_event_row *kt_live_allocations_list(const struct kt_live_allocations *live)
{
    size_t count = 0;
    struct kt_event_row *rows = calloc(live->rows.count + 1, sizeof(*rows));
    if (!rows)
        return NULL;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&live->rows, e));)
        memcpy(&rows[count++], e->pointer, sizeof(*rows));
    qsort(rows, count, sizeof(*rows), by_time);
    return rows;
}

void kt_live_allocations_clear(struct kt_live_allocations *live)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&live->rows, e));)
        free(e->pointer);
    kt_map_clear(&live->rows);
}
