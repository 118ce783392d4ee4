#include "tools/analysis/profile/walk.h"

#include "common/util/progress.h"

#define STRIDE 4096 /* rows between updates of the progress line */

/* Visits the events from index *next on that came before launch `id`. Sets *due to the id of the
 * launch that the next unvisited event follows. */
static int visit_events(struct kt_trace *trace, const struct kt_trace_visitor *visitor,
                        void *opaque, uint64_t id, uint64_t *next, uint64_t *due,
                        struct kt_error *err)
{
    for (*due = UINT64_MAX; *next < kt_trace_event_count(trace); ++*next) {
        const struct kt_event_row *event = kt_trace_event(trace, *next, err);
        if (!event)
            return -1;
        if (event->after_launch >= id && id != UINT64_MAX) {
            *due = event->after_launch;
            break;
        }
        if (visitor->event(opaque, event, err) < 0)
            return -1;
    }
    return 0;
}

int kt_trace_walk(struct kt_trace *trace, const struct kt_trace_visitor *visitor, void *opaque,
                  struct kt_error *err)
{
    uint64_t count = kt_trace_launch_count(trace), next = 0, due = 0;
    struct kt_progress progress = kt_progress_begin(visitor->progress_label, count);
    int status = 0;
    progress.counts = true;
    for (uint64_t i = 0; status == 0 && i < count; i++) {
        const struct kt_launch_row *launch = kt_trace_launch(trace, i, err);
        if (!launch ||
            (launch->id > due &&
             visit_events(trace, visitor, opaque, launch->id, &next, &due, err) < 0) ||
            visitor->launch(opaque, launch, err) < 0)
            status = -1;
        if (i % STRIDE == STRIDE - 1)
            kt_progress_add(&progress, STRIDE);
    }
    if (status == 0)
        status = visit_events(trace, visitor, opaque, UINT64_MAX, &next, &due, err);
    kt_progress_end(&progress);
    return status;
}

enum kt_direction kt_direction_of(const struct kt_event_row *event)
{
    bool to_host = kt_is_host_memory(event->memory),
         from_host = kt_is_host_memory(event->source_memory);
    if (event->kind == KT_EVENT_MEMSET)
        return KT_DIRECTION_MEMSET;
    if (event->memory == KT_MEMORY_NONE || event->source_memory == KT_MEMORY_NONE)
        return KT_DIRECTION_UNKNOWN;
    if (to_host == from_host)
        return to_host ? KT_HOST_TO_HOST : KT_DEVICE_TO_DEVICE;
    if (to_host)
        return event->memory == KT_MEMORY_PAGEABLE ? KT_DEVICE_TO_PAGEABLE : KT_DEVICE_TO_PINNED;
    return event->source_memory == KT_MEMORY_PAGEABLE ? KT_PAGEABLE_TO_DEVICE : KT_PINNED_TO_DEVICE;
}

const char *kt_direction_name(enum kt_direction direction)
{
    static const char *const names[KT_DIRECTION_COUNT] = {
        [KT_PAGEABLE_TO_DEVICE] = "pageable host to device",
        [KT_PINNED_TO_DEVICE] = "pinned host to device",
        [KT_DEVICE_TO_PAGEABLE] = "device to pageable host",
        [KT_DEVICE_TO_PINNED] = "device to pinned host",
        [KT_DEVICE_TO_DEVICE] = "device to device",
        [KT_HOST_TO_HOST] = "host to host",
        [KT_DIRECTION_UNKNOWN] = "unknown direction",
        [KT_DIRECTION_MEMSET] = "memset",
    };
    return names[direction];
}
