#include "tools/analysis/stale_pointers.h"

#include <search.h>
#include <stdlib.h>

/* Arguments are slow to read, so only the newest so many launches are checked, and the newest so
 * many unfinished ones. A GPU's queues hold far fewer launches than this. */
#define CHECKED_LAUNCHES 100000
/* The GPU's times are converted to the host's clock, and may be wrong by a little. */
#define CLOCK_MARGIN (100 * KT_MILLISECOND / 1000)
#define USE_LIMIT 64

struct use {
    struct kt_launch_row launch;
    struct kt_traced_pointer pointer;
    uint32_t stream; /* the application's; a graph node's own row names one of the driver's */
};

/* A live allocation. Launches on one stream finish in order, so only the latest use of each stream
 * is kept. An undeclared pointer may mean nothing, so it never replaces a declared one. */
struct allocation {
    uint64_t start, end;
    KT_ARRAY(struct use) uses;
};

/* One pass over the launches and events, in order. */
struct pass {
    struct kt_stale_pointers *stale;
    struct kt_trace *trace;
    const struct kt_pending_launches *pending;
    struct kt_ordering *ordering;
    struct kt_freed freed;
    void *live; /* a tsearch() tree of allocations */
    uint64_t event_row;
    uint32_t graph_stream; /* of the latest graph launch */
    uint32_t stream;       /* of the launch whose pointers are being visited */
    bool is_pending;       /* the same launch */
};

static bool is_stronger(const struct kt_stale_pointer *a, const struct kt_stale_pointer *b)
{
    if (a->pointer.declared != b->pointer.declared)
        return a->pointer.declared;
    return a->pending && !b->pending;
}

static int add_stale(struct kt_stale_pointers *list, const struct kt_stale_pointer *stale,
                     struct kt_error *err)
{
    size_t place = list->count;
    list->total++;
    while (place && is_stronger(stale, &list->items[place - 1]))
        place--;
    if (place == KT_STALE_LIMIT)
        return 0;
    if (list->count < KT_STALE_LIMIT && !KT_PUSH(*list))
        return kt_no_memory(err);
    memmove(list->items + place + 1, list->items + place,
            (list->count - place - 1) * sizeof(*stale));
    list->items[place] = *stale;
    return 0;
}

/* Ranges that overlap count as equal. */
static int by_address(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    if (a->end <= b->start)
        return -1;
    return b->end <= a->start ? 1 : 0;
}

static struct allocation *find_allocation(const struct pass *p, uint64_t start, uint64_t end)
{
    struct allocation key = { .start = start, .end = end };
    struct allocation **found = start < end ? tfind(&key, &p->live, by_address) : NULL;
    return found ? *found : NULL;
}

static void free_allocation(void *allocation)
{
    free(((struct allocation *)allocation)->uses.items);
    free(allocation);
}

/* A launch that finished in the end counts only if its times show that it outlasted the call, and
 * the pointer is a declared one. Healthy programs would otherwise be accused. */
static int check_use(struct pass *p, const struct use *use, const struct kt_event_row *event,
                     struct kt_error *err)
{
    struct kt_call work = use->launch.call;
    bool pending = kt_pending_launches_contains(p->pending, &use->launch);
    bool outlasted = use->pointer.declared && event->call.call_end &&
                     work.gpu_end > event->call.call_end + CLOCK_MARGIN;
    /* A row that was lost may be the wait that ordered the two. */
    if (kt_trace_index(p->trace)->process.dropped)
        return 0;
    /* A program that has heard of the fault is only cleaning up. */
    if (p->pending->fault.status && event->call.call_start >= p->pending->fault.call_end)
        return 0;
    work.stream = use->stream;
    if ((!pending && !outlasted) ||
        !kt_ordering_may_overlap(p->ordering, &work, use->launch.id, &event->call))
        return 0;
    struct kt_stale_pointer stale = { .launch = use->launch,
                                      .pointer = use->pointer,
                                      .free = kt_free_of(event),
                                      .pending = pending };
    return add_stale(p->stale, &stale, err);
}

/* An allocation also ends any that it overlaps, since a destroyed context frees memory unseen. */
static int follow_memory(struct pass *p, const struct kt_event_row *event, struct kt_error *err)
{
    uint64_t start = event->address, end = start + event->bytes;
    struct allocation *allocation;
    if (!kt_changes_allocations(event) || end <= start)
        return 0;
    while ((allocation = find_allocation(p, start, end))) {
        KT_EACH (use, allocation->uses)
            if (kt_frees_without_waiting(event) && check_use(p, use, event, err) < 0)
                return -1;
        tdelete(allocation, &p->live, by_address);
        free_allocation(allocation);
    }
    if (event->kind == KT_EVENT_FREE)
        return 0;
    if (!(allocation = malloc(sizeof(*allocation))))
        return kt_no_memory(err);
    *allocation = (struct allocation){ .start = start, .end = end };
    if (tsearch(allocation, &p->live, by_address))
        return 0;
    free(allocation);
    return kt_no_memory(err);
}

static int follow_ordering(struct pass *p, const struct kt_event_row *event, struct kt_error *err)
{
    const struct kt_call *call = &event->call;
    if (call->graph_node)
        return 0;
    if (event->kind != KT_EVENT_STREAM_CREATE)
        kt_ordering_assume_default_stream(p->ordering, call, event->after_launch);
    if (event->kind == KT_EVENT_GRAPH_LAUNCH)
        p->graph_stream = call->stream;
    /* These may wait for other streams: a graph by its nodes, and the others by values in memory.
     */
    if (event->kind == KT_EVENT_GRAPH_LAUNCH || event->kind == KT_EVENT_MEMORY_OP ||
        event->kind == KT_EVENT_HOST_FUNCTION)
        kt_ordering_assume_wait(p->ordering, call, event->after_launch);
    if (kt_ordering_follow(p->ordering, event, kt_trace_call_name(p->trace, call->call)) < 0)
        return kt_no_memory(err);
    return 0;
}

/* Applies the events that came before a launch, or all that are left for UINT64_MAX. */
static int follow_events(struct pass *p, uint64_t before_launch, struct kt_error *err)
{
    for (; p->event_row < kt_trace_event_count(p->trace); p->event_row++) {
        const struct kt_event_row *event = kt_trace_event(p->trace, p->event_row, err);
        if (event && event->after_launch >= before_launch)
            break;
        if (!event || follow_ordering(p, event, err) < 0 || follow_memory(p, event, err) < 0 ||
            kt_freed_follow(&p->freed, event, err) < 0)
            return -1;
    }
    return 0;
}

static int add_use(struct allocation *allocation, const struct use *use, struct kt_error *err)
{
    KT_EACH (known, allocation->uses)
        if (known->stream == use->stream && known->pointer.declared == use->pointer.declared) {
            if (known->launch.id != use->launch.id)
                *known = *use;
            return 0;
        }
    if (allocation->uses.count == USE_LIMIT)
        KT_DROP_FIRST(allocation->uses, 1);
    struct use *slot = KT_PUSH(allocation->uses);
    if (!slot)
        return kt_no_memory(err);
    *slot = *use;
    return 0;
}

static int visit_pointer(void *opaque, const struct kt_launch_row *launch,
                         const struct kt_traced_pointer *pointer, struct kt_error *err)
{
    struct pass *p = opaque;
    struct allocation *allocation = find_allocation(p, pointer->address, pointer->address + 1);
    if (allocation)
        return add_use(allocation,
                       &(struct use){ .launch = *launch, .pointer = *pointer, .stream = p->stream },
                       err);
    const struct kt_free *call = p->is_pending ? kt_freed_find(&p->freed, pointer->address) : NULL;
    if (!call)
        return 0;
    struct kt_stale_pointer stale = {
        .launch = *launch, .pointer = *pointer, .free = *call, .pending = true
    };
    return add_stale(p->stale, &stale, err);
}

static int check_launch(struct pass *p, const struct kt_launch_row *launch, struct kt_error *err)
{
    struct kt_call call = launch->call;
    if (follow_events(p, launch->id, err) < 0)
        return -1;
    if (call.graph_node)
        call.stream = p->graph_stream;
    kt_ordering_assume_default_stream(p->ordering, &call, launch->id);
    p->stream = call.stream;
    return kt_traced_pointers(p->trace, launch, visit_pointer, p, err);
}

static int check_launches(struct pass *p, struct kt_error *err)
{
    uint64_t count = kt_trace_launch_count(p->trace), pending_left = p->pending->count;
    /* Launches that finished matter only if a free may have overtaken them. */
    uint64_t newest = p->pending->frees_early ? count - kt_min(count, CHECKED_LAUNCHES) : count;
    uint64_t row = newest;
    if (row == count && !p->pending->count)
        return 0;
    if (p->pending->streams.count)
        row = kt_min(row, p->pending->streams.items[0].first_row);
    for (; row < count; row++) {
        const struct kt_launch_row *launch = kt_trace_launch(p->trace, row, err);
        if (!launch)
            return -1;
        p->is_pending = kt_pending_launches_contains(p->pending, launch);
        if (p->is_pending && pending_left-- > CHECKED_LAUNCHES)
            p->stale->unchecked++;
        else if ((p->is_pending || row >= newest) && launch->id && check_launch(p, launch, err) < 0)
            return -1;
    }
    return follow_events(p, UINT64_MAX, err);
}

int kt_stale_pointers_find(struct kt_stale_pointers *stale, struct kt_trace *trace,
                           const struct kt_pending_launches *pending, struct kt_error *err)
{
    struct pass p = {
        .stale = stale, .trace = trace, .pending = pending, .ordering = kt_ordering_new()
    };
    int status = p.ordering ? check_launches(&p, err) : kt_no_memory(err);
    tdestroy(p.live, free_allocation);
    free(p.freed.ranges.items);
    kt_ordering_free(p.ordering);
    return status;
}
