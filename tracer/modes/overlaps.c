/* Copies have no ids, so positions in the ordering are numbers of this file's own. The link's lock
 * guards everything here.
 *
 * A fill is a memset, or a copy from the host, into memory that was allocated since the latest
 * launch. No earlier launch can know that memory, so a fill can race only with a later launch, and
 * is taken to do so only if that launch's arguments point there. Libraries fill their own buffers
 * on streams of their own, and never wait for those. */
#include "tracer/modes/overlaps.h"

#include <string.h>

#include "common/format/ordering.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/arguments.h"

#define STREAM_LIMIT 16
#define FRESH_LIMIT 16
#define FILL_LIMIT 4 /* for each stream; a further one counts as ordinary work */

struct allocation {
    uint64_t address, size;
};

struct fill {
    struct kt_call call;
    uint64_t position; /* 0 for an unused entry */
    struct allocation target;
};

/* The latest work of one of the streams that were used last. */
static struct stream {
    struct kt_call call;
    uint64_t position; /* of work other than `fills` */
    uint64_t used_at;  /* the position of any work */
    struct fill fills[FILL_LIMIT];
    uint64_t launch;       /* 0 for a copy, a memset or a free */
    uint64_t starts_early; /* the launch that `launch` may overlap as a dependent launch, or 0 */
    /* The latest launch that ran alone and has not been reported with a free since, or 0. */
    uint64_t isolated, isolated_position;
    bool reported; /* `isolated` has been reported with work other than a free */
} streams[STREAM_LIMIT];

/* The stream of the latest work, unless an event has come since. */
static struct stream *current;
static struct kt_ordering *ordering;
static uint64_t position;
/* A ring of the latest allocations, and how many there have been since the latest launch. */
static struct allocation fresh[FRESH_LIMIT];
static size_t fresh_count;

/* `noted` is whether an overlap of the same sort has had its note. */
KT_RARE static void report_row(struct kt_overlap_row row, bool *noted)
{
    if (!*noted || kt_options_watch(&kt_tracer.options) == KT_WATCH_NOTHING)
        kt_link_put(KT_RECORD_OVERLAP, &row, sizeof(row));
    if (!*noted)
        kt_note_under_link_lock("%s", kt_overlap_text(&row).text);
    *noted = true;
}

KT_RARE static void report(enum kt_overlap_kind kind, uint64_t launch, uint64_t other_launch)
{
    static bool noted[KT_OVERLAP_KIND_COUNT];
    struct kt_overlap_row row = { .launch = launch, .other_launch = other_launch, .kind = kind };
    report_row(row, &noted[kind]);
}

/* Frees have a note of their own, so that an earlier and harmless overlap does not hide them. */
KT_RARE static void report_free(uint64_t launch)
{
    static bool noted;
    report_row((struct kt_overlap_row){ .launch = launch, .kind = KT_OVERLAP_STREAMS }, &noted);
}

static bool is_stream_of(const struct stream *stream, const struct kt_call *call)
{
    return stream->call.stream == call->stream && stream->call.context == call->context;
}

/* A new stream takes the place of the one that has been idle for longest. */
static struct stream *stream_of(const struct kt_call *call)
{
    struct stream *oldest = streams;
    for (struct stream *stream = streams; stream < streams + STREAM_LIMIT; stream++) {
        if (is_stream_of(stream, call))
            return stream;
        if (stream->used_at < oldest->used_at)
            oldest = stream;
    }
    *oldest = (struct stream){ .call = *call };
    return oldest;
}

static bool has_ordering(void)
{
    if (!ordering)
        ordering = kt_ordering_new();
    return ordering != NULL;
}

/* Reports the launches that ran alone, but that nothing orders before the call's work. */
static void check_isolated(const struct kt_call *call, uint64_t launch)
{
    for (struct stream *other = streams; other < streams + STREAM_LIMIT; other++)
        if (other->isolated && !other->reported &&
            kt_ordering_may_overlap(ordering, &other->call, other->isolated_position, call)) {
            report(KT_OVERLAP_STREAMS, other->isolated, launch);
            other->reported = true;
        }
}

/* Does the same for a free. */
static void check_isolated_before_free(const struct kt_call *call)
{
    for (struct stream *other = streams; other < streams + STREAM_LIMIT; other++)
        if (other->isolated &&
            kt_ordering_may_overlap(ordering, &other->call, other->isolated_position, call)) {
            report_free(other->isolated);
            other->isolated = 0;
        }
}

/* Makes the call's stream the current one, for work that is `launch` or else has no id. */
KT_RARE static void switch_stream(const struct kt_call *call, uint64_t launch, bool frees)
{
    current = stream_of(call);
    if (!has_ordering())
        return;
    if (kt_ordering_has_finished(ordering, &current->call, current->position))
        current->launch = 0;
    current->call = *call;
    current->call.call_end = call->call_start;
    current->position = current->used_at = ++position;
    kt_ordering_assume_default_stream(ordering, call, position);
    if (frees)
        check_isolated_before_free(call);
    else
        check_isolated(call, launch);
}

/* Launches that follow each other on one stream share a position, so most cost only a few stores.
 */
void kt_overlaps_add_launch(const struct kt_call *call, const struct kt_launch *launch)
{
    if (!current || !is_stream_of(current, call))
        switch_stream(call, launch->id, false);
    current->starts_early = kt_launch_is_dependent(launch) ? current->launch : 0;
    if (current->starts_early && current->starts_early == current->isolated)
        report(KT_OVERLAP_PROGRAMMATIC, current->isolated, launch->id);
    current->launch = launch->id;
    fresh_count = 0;
}

static bool holds(struct allocation allocation, uint64_t address)
{
    return address - allocation.address < allocation.size;
}

/* Memory from a pool or a mapping does not count, because it is freed without a wait, and so an
 * unfinished launch may still be using its address. */
static void follow_allocation(const struct kt_event_row *event)
{
    if (event->memory == KT_MEMORY_DEVICE || event->memory == KT_MEMORY_PITCHED ||
        event->memory == KT_MEMORY_MANAGED || event->memory == KT_MEMORY_PINNED)
        fresh[fresh_count++ % FRESH_LIMIT] = (struct allocation){ event->address, event->bytes };
}

/* The address may be given to another allocation, which has nothing to do with this one. */
static void forget_allocation(uint64_t address)
{
    for (struct allocation *allocation = fresh; allocation < fresh + FRESH_LIMIT; allocation++)
        if (allocation->address == address)
            allocation->size = 0;
    for (struct stream *stream = streams; stream < streams + STREAM_LIMIT; stream++)
        for (struct fill *fill = stream->fills; fill < stream->fills + FILL_LIMIT; fill++)
            if (fill->target.address == address)
                fill->position = 0;
}

static const struct allocation *fresh_allocation_at(uint64_t address)
{
    for (size_t i = 0; i < kt_min(fresh_count, FRESH_LIMIT); i++)
        if (holds(fresh[i], address))
            return &fresh[i];
    return NULL;
}

/* Returns false if the transfer is no fill, or if its stream has no room for another. */
static bool add_fill(const struct kt_event_row *event, const char *name)
{
    const struct allocation *target = fresh_allocation_at(event->address);
    if (!target || (event->kind != KT_EVENT_MEMSET && !strstr(name, "HtoD")))
        return false;
    struct stream *stream = stream_of(&event->call);
    for (struct fill *fill = stream->fills; fill < stream->fills + FILL_LIMIT; fill++) {
        if (fill->position && fill->target.address != target->address &&
            !kt_ordering_has_finished(ordering, &fill->call, fill->position))
            continue;
        *fill = (struct fill){ .call = event->call, .position = ++position, .target = *target };
        fill->call.call_end = fill->call.call_start;
        kt_ordering_assume_default_stream(ordering, &event->call, position);
        stream->used_at = position;
        stream->launch = stream->starts_early = 0;
        current = NULL;
        return true;
    }
    return false;
}

void kt_overlaps_add_event(const struct kt_event_row *event, const char *name)
{
    bool transfer =
        (event->kind == KT_EVENT_COPY || event->kind == KT_EVENT_MEMSET) && strstr(name, "Async");
    struct kt_event_row row = *event;
    if (event->call.graph_node || !has_ordering())
        return;
    if (event->kind == KT_EVENT_ALLOC && !event->call.status)
        follow_allocation(event);
    if (event->kind == KT_EVENT_FREE)
        forget_allocation(event->address);
    if (transfer && add_fill(event, name))
        return;
    bool frees = kt_frees_without_waiting(event);
    if (frees && !event->call.stream) {
        check_isolated_before_free(&event->call);
        return;
    }
    if (frees || transfer) {
        switch_stream(&event->call, 0, frees);
        current->launch = current->starts_early = 0;
        return;
    }
    /* Many rows are made as their calls begin, and those calls are taken to succeed. */
    row.call.call_end = row.call.call_start;
    row.after_launch = position;
    if (event->kind != KT_EVENT_STREAM_CREATE)
        kt_ordering_assume_default_stream(ordering, &row.call, position);
    kt_ordering_follow(ordering, &row, name);
    current = NULL;
}

static bool may_point_into(const struct kt_launch *launch, struct allocation allocation)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    const struct kt_kernel *kernel = launch->kernel;
    if (!kernel || !kernel->described)
        return true;
    kt_kernel_pack(kernel, launch->parameters, launch->extra, bytes);
    struct kt_argument_scan scan = { .parameters = kernel->parameters,
                                     .parameter_count = kernel->parameter_count,
                                     .bytes = bytes };
    while (kt_argument_scan_next(&scan))
        if (holds(allocation, scan.word))
            return true;
    return false;
}

static bool may_overlap_fill(const struct stream *other, const struct kt_call *call,
                             const struct kt_launch *launch)
{
    for (const struct fill *fill = other->fills; fill < other->fills + FILL_LIMIT; fill++)
        if (fill->position &&
            kt_ordering_may_overlap(ordering, &fill->call, fill->position, call) &&
            may_point_into(launch, fill->target))
            return true;
    return false;
}

/* Reports one stream with work that nothing orders before the launch. */
static void check_unfinished(const struct kt_call *call, const struct kt_launch *launch)
{
    for (const struct stream *other = streams; ordering && other < streams + STREAM_LIMIT; other++)
        if (kt_ordering_may_overlap(ordering, &other->call, other->position, call) ||
            may_overlap_fill(other, call, launch)) {
            report(KT_OVERLAP_STREAMS, launch->id, other->launch);
            break;
        }
}

KT_APART void kt_overlaps_delay(const struct kt_call *call, const struct kt_launch *launch)
{
    kt_link_lock();
    check_unfinished(call, launch);
    kt_link_unlock();
}

KT_APART void kt_overlaps_isolate(const struct kt_call *call, const struct kt_launch *launch)
{
    kt_link_lock();
    struct stream *own = stream_of(call);
    if (own->launch == launch->id && own->starts_early)
        report(KT_OVERLAP_PROGRAMMATIC, launch->id, own->starts_early);
    own->isolated = launch->id;
    own->reported = false;
    own->isolated_position = own->position;
    check_unfinished(call, launch);
    kt_link_unlock();
}

void kt_overlaps_report(enum kt_overlap_kind kind, uint64_t launch)
{
    kt_link_lock();
    report(kind, launch, 0);
    kt_link_unlock();
}
