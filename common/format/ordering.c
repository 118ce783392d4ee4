/* Each stream that takes part in an event has a vector clock, which says how much of every other
 * such stream comes before its own next work. A record copies the clock, and a wait merges the
 * copy. */
#include "common/format/ordering.h"

#include <stdlib.h>

#include "common/util/map.h"

#define CLOCK_STREAMS 64
#define RECORD_LIMIT 4096
#define STREAM_LIMIT (1u << 18)
#define NON_BLOCKING 1 /* CU_STREAM_NON_BLOCKING */

/* The work of a stream or a context that came before some call. */
struct point {
    uint64_t position, time;
    uint32_t thread;
};

struct clock {
    struct point points[CLOCK_STREAMS]; /* indexed like the ordering's `streams` */
    uint64_t assumed;                   /* all work up to this position may come before, too */
};

struct stream {
    uint32_t context, id;
    bool blocking;
    bool waited; /* its clock has changed since the default stream last took it over */
    struct clock clock;
};

struct record {
    uint32_t correlation;
    struct clock clock;
};

struct kt_ordering {
    struct kt_map finished_streams, finished_contexts; /* to a struct point */
    struct kt_map records;                             /* from an event's handle to its latest */
    struct kt_map stream_flags; /* by id, for the streams that were created */
    struct stream streams[CLOCK_STREAMS];
    size_t stream_count;
    struct clock default_stream; /* what comes before the next work of any blocking stream */
    /* Work up to this position may come before all later work: its clocks were forgotten, or the
     * host has waited for something that the trace does not show. */
    uint64_t assumed;
};

static void clear_map(struct kt_map *map)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(map, e));)
        free(e->pointer);
    kt_map_clear(map);
}

/* Returns the value under a key, which is all zeros if it is new. A full map is emptied first. */
static void *value_of(struct kt_map *map, uint64_t a, uint64_t b, size_t size, size_t limit)
{
    if (map->count >= limit)
        clear_map(map);
    struct kt_map_entry *entry = kt_map_put(map, a, b);
    if (entry && !entry->pointer)
        entry->pointer = calloc(1, size);
    return entry ? entry->pointer : NULL;
}

struct kt_ordering *kt_ordering_new(void)
{
    return calloc(1, sizeof(struct kt_ordering));
}

void kt_ordering_free(struct kt_ordering *o)
{
    if (!o)
        return;
    clear_map(&o->finished_streams);
    clear_map(&o->finished_contexts);
    clear_map(&o->records);
    kt_map_clear(&o->stream_flags);
    free(o);
}

static struct point point_of(const struct kt_call *call, uint64_t position)
{
    return (struct point){ .position = position, .time = call->call_start, .thread = call->thread };
}

/* The time never goes back, because only that tells apart two points with no launch between them.
 */
static void advance(struct point *point, struct point to)
{
    uint64_t time = kt_max(point->time, to.time);
    if (to.position >= point->position)
        *point = to;
    point->time = time;
}

static int finish(struct kt_map *map, uint32_t context, uint32_t stream, struct point to)
{
    struct point *point = value_of(map, context, stream, sizeof(*point), STREAM_LIMIT);
    if (!point)
        return -1;
    advance(point, to);
    return 0;
}

static void merge(const struct kt_ordering *o, struct clock *into, const struct clock *from)
{
    for (size_t i = 0; i < o->stream_count; i++)
        advance(&into->points[i], from->points[i]);
    into->assumed = kt_max(into->assumed, from->assumed);
}

/* Returns stream_count for a stream that has no clock. */
static size_t find_stream(const struct kt_ordering *o, const struct kt_call *call)
{
    size_t i = 0;
    while (i < o->stream_count &&
           (o->streams[i].id != call->stream || o->streams[i].context != call->context))
        i++;
    return i;
}

static bool is_blocking(const struct kt_ordering *o, uint32_t stream)
{
    const struct kt_map_entry *flags = kt_map_find(&o->stream_flags, stream, 0);
    return !flags || !(flags->number & NON_BLOCKING);
}

/* When there is no room for another stream, all clocks and records are forgotten. */
static struct stream *stream_of(struct kt_ordering *o, const struct kt_call *call,
                                uint64_t position)
{
    size_t i = find_stream(o, call);
    if (i < o->stream_count)
        return &o->streams[i];
    if (i == CLOCK_STREAMS) {
        clear_map(&o->records);
        o->default_stream = (struct clock){ 0 };
        o->stream_count = 0;
        o->assumed = position;
    }
    struct stream *stream = &o->streams[o->stream_count++];
    *stream = (struct stream){ .context = call->context,
                               .id = call->stream,
                               .blocking = is_blocking(o, call->stream) };
    return stream;
}

static struct clock clock_of(const struct kt_ordering *o, const struct stream *stream)
{
    struct clock clock = stream->clock;
    if (stream->blocking)
        merge(o, &clock, &o->default_stream);
    return clock;
}

static int finish_clock(struct kt_ordering *o, const struct clock *clock)
{
    o->assumed = kt_max(o->assumed, clock->assumed);
    for (size_t i = 0; i < o->stream_count; i++) {
        struct point point = clock->points[i];
        if ((point.position || point.time) &&
            finish(&o->finished_streams, o->streams[i].context, o->streams[i].id, point) < 0)
            return -1;
    }
    return 0;
}

int kt_ordering_finish_stream(struct kt_ordering *o, const struct kt_call *call, uint64_t position)
{
    return finish(&o->finished_streams, call->context, call->stream, point_of(call, position));
}

int kt_ordering_finish_context(struct kt_ordering *o, const struct kt_call *call, uint64_t position)
{
    return finish(&o->finished_contexts, call->context, 0, point_of(call, position));
}

/* The work that a stream has waited for has finished with it. */
static int follow_stream_sync(struct kt_ordering *o, const struct kt_event_row *event)
{
    size_t i = find_stream(o, &event->call);
    if (i < o->stream_count) {
        struct clock clock = clock_of(o, &o->streams[i]);
        if (finish_clock(o, &clock) < 0)
            return -1;
    }
    return kt_ordering_finish_stream(o, &event->call, event->after_launch);
}

static int follow_record(struct kt_ordering *o, const struct kt_event_row *event)
{
    const struct stream *stream = stream_of(o, &event->call, event->after_launch);
    struct record *record = value_of(&o->records, event->value, 0, sizeof(*record), RECORD_LIMIT);
    if (!record)
        return -1;
    *record =
        (struct record){ .correlation = event->call.correlation, .clock = clock_of(o, stream) };
    record->clock.points[stream - o->streams] = point_of(&event->call, event->after_launch);
    return 0;
}

/* Returns the record that a wait or a query is for, or NULL if that is not known. */
static const struct record *awaited_record(const struct kt_ordering *o,
                                           const struct kt_event_row *event)
{
    const struct record *record = event->source ? kt_map_get(&o->records, event->value, 0) : NULL;
    return record && record->correlation == event->source ? record : NULL;
}

static void follow_wait(struct kt_ordering *o, const struct kt_event_row *event)
{
    struct stream *stream = stream_of(o, &event->call, event->after_launch);
    const struct record *record = awaited_record(o, event);
    stream->waited = true;
    if (record)
        merge(o, &stream->clock, &record->clock);
    else
        stream->clock.assumed = event->after_launch;
}

static int follow_sync(struct kt_ordering *o, const struct kt_event_row *event, const char *name)
{
    if (kt_starts_with(name, "cuCtxSynchronize"))
        return kt_ordering_finish_context(o, &event->call, event->after_launch);
    if (kt_starts_with(name, "cuStream"))
        return follow_stream_sync(o, event);
    const struct record *record = awaited_record(o, event);
    if (record)
        return finish_clock(o, &record->clock);
    o->assumed = event->after_launch;
    return 0;
}

static int follow_stream_create(struct kt_ordering *o, const struct kt_event_row *event)
{
    if (o->stream_flags.count >= STREAM_LIMIT)
        kt_map_clear(&o->stream_flags);
    struct kt_map_entry *flags = kt_map_put(&o->stream_flags, event->call.stream, 0);
    if (!flags)
        return -1;
    flags->number = event->value;
    return 0;
}

int kt_ordering_follow(struct kt_ordering *o, const struct kt_event_row *event, const char *name)
{
    if (event->call.status || !event->call.call_end)
        return 0;
    switch (event->kind) {
    case KT_EVENT_STREAM_CREATE:
        return follow_stream_create(o, event);
    case KT_EVENT_RECORD:
        return follow_record(o, event);
    case KT_EVENT_WAIT:
        follow_wait(o, event);
        return 0;
    case KT_EVENT_SYNC:
    case KT_EVENT_QUERY:
        return follow_sync(o, event, name);
    case KT_EVENT_COPY:
        return event->bytes && kt_starts_with(name, "cuMemcpyDtoH_v2")
                   ? follow_stream_sync(o, event)
                   : 0;
    default:
        return 0;
    }
}

static bool has_passed(const struct point *point, const struct kt_call *work, uint64_t position)
{
    /* A launch gets its id when its call begins. One from another thread may therefore have a lower
     * id and yet not have been queued when the wait began, unless its call had returned by then. */
    return point && position <= point->position && work->call_end &&
           (work->thread == point->thread || work->call_end <= point->time);
}

bool kt_ordering_has_finished(const struct kt_ordering *o, const struct kt_call *work,
                              uint64_t position)
{
    return has_passed(kt_map_get(&o->finished_streams, work->context, work->stream), work,
                      position) ||
           has_passed(kt_map_get(&o->finished_contexts, work->context, 0), work, position);
}

/* An event has no position of its own, so only the times tell a wait just before it from one just
 * after it. */
static bool has_passed_event(const struct point *point, const struct kt_event_row *event)
{
    return point && event->after_launch <= point->position && event->call.call_end &&
           event->call.call_end <= point->time;
}

bool kt_ordering_event_has_finished(const struct kt_ordering *o, const struct kt_event_row *event)
{
    const struct kt_call *call = &event->call;
    return has_passed_event(kt_map_get(&o->finished_streams, call->context, call->stream), event) ||
           has_passed_event(kt_map_get(&o->finished_contexts, call->context, 0), event);
}

bool kt_frees_without_waiting(const struct kt_event_row *event)
{
    return event->kind == KT_EVENT_FREE && !event->call.graph_node &&
           (event->call.stream || event->memory == KT_MEMORY_POOL ||
            event->memory == KT_MEMORY_VMM);
}

void kt_ordering_assume_default_stream(struct kt_ordering *o, const struct kt_call *call,
                                       uint64_t position)
{
    if (!call->stream)
        return;
    stream_of(o, call, position ? position - 1 : 0);
    if (kt_map_find(&o->stream_flags, call->stream, 0))
        return;
    for (size_t i = 0; i < o->stream_count; i++) {
        struct stream *stream = &o->streams[i];
        if (!stream->blocking)
            continue;
        if (stream->waited)
            merge(o, &o->default_stream, &stream->clock);
        stream->waited = false;
        o->default_stream.points[i] = point_of(call, position);
    }
}

void kt_ordering_assume_wait(struct kt_ordering *o, const struct kt_call *call, uint64_t position)
{
    struct stream *stream = stream_of(o, call, position);
    stream->clock.assumed = position;
    stream->waited = true;
}

static bool includes(const struct clock *clock, size_t stream, uint64_t position)
{
    return position <= clock->assumed || position <= clock->points[stream].position;
}

bool kt_ordering_may_overlap(const struct kt_ordering *o, const struct kt_call *work,
                             uint64_t position, const struct kt_call *later)
{
    size_t from = find_stream(o, work), to = find_stream(o, later);
    if (position <= o->assumed || from == o->stream_count ||
        kt_ordering_has_finished(o, work, position))
        return false;
    /* A call with no stream, such as cuMemUnmap(), takes effect at once. */
    if (to == o->stream_count)
        return true;
    return from != to && !includes(&o->streams[to].clock, from, position) &&
           !(o->streams[to].blocking && includes(&o->default_stream, from, position));
}
