/* A call that waits for the GPU costs nothing while the GPU works, nor in the gaps between queued
 * kernels. Its cost is the idle time that it causes, which has two parts: from when the queue runs
 * empty to the end of the call, and from then until the thread has queued more work. A thread that
 * had not waited would be ahead by only the length of the wait, so that length bounds the second
 * part.
 *
 * Work that ran during a call may appear later in the trace than the call, so events are queued and
 * evaluated some time after they are added. */
#include "tools/analysis/profile/advice.h"

#include <stdlib.h>

#include "common/util/utf8.h"
#include "tools/analysis/profile/busy.h"
#include "tools/analysis/profile/cache_config.h"
#include "tools/analysis/profile/leaks.h"

/* How much later than its GPU work a row may appear in the trace. Kernels that the GPU launches
 * itself get their rows only when their times arrive. */
#define LATENESS KT_SECOND
#define STRIDE 1024    /* rows between two rounds of evaluation */
#define MIN_WAIT 20000 /* nanoseconds; a shorter wait may be jitter between clocks */
#define POOL_ALIGNMENT 256

/* A call site gets advice only if it reaches all three of these minimums. */
#define MIN_COUNT 8
#define MIN_COST KT_MILLISECOND
#define MIN_SHARE 100 /* the cost must be 1/100 of the time from the first call to the last */

/* Loading a model copies tensors, and may launch a few kernels to convert each. */
#define LOAD_LAUNCHES 4
#define LOAD_BYTES 4096  /* the least for the average tensor */
#define LOAD_SHRINKAGE 8 /* from 32 bits to 4 */

/* The totals for one call stack. They are kept by stack and not by call site, because a function
 * that wraps an allocator serves many purposes. */
struct tally {
    struct kt_advice advice;
    uint32_t stack;
    uint64_t greatest_part; /* after merging, the cost of the stack whose callers are shown */
    uint64_t first, last;
    uint64_t after_launch; /* of the latest call */
    uint64_t rounds;       /* the calls that had a launch since the one before */
    struct uploads {
        uint64_t count, bytes;
        uint64_t first_launch, first_held, last_held; /* `held` is the device's allocated memory */
    } uploads;                                        /* that waits on a stream were for */
    uint64_t allocations, live, most_live, live_bytes;
};

/* A bubble is the GPU's idle time just after a call that waited. */
struct bubble {
    size_t tally;
    uint64_t from, to, waited;
    uint64_t taken; /* the part that was charged to later calls */
};

struct queued {
    struct kt_event_row event;
    enum kt_direction direction;
    uint64_t copied; /* the bytes of the copy that a wait is for */
    struct kt_interval
        delay; /* after a change of cache configuration, from the next launch to its start */
};

struct kt_adviser {
    const struct kt_trace *trace;
    struct kt_sites *sites;
    uint64_t now, rows;
    struct kt_event_row previous_event;
    struct kt_cache_config *cache_config;
    KT_ARRAY(struct queued) queue;
    size_t head;
    struct kt_ledger ledger;
    KT_ARRAY(struct tally) tallies;
    struct kt_map tally_indexes; /* a stack, a call and a kind -> an index in `tallies`, plus 1 */
    struct device {
        bool used;
        struct kt_busy busy;
        struct kt_loops loops;
        struct bubble bubble;
        uint64_t charged; /* idle time before this has been charged to calls already */
    } devices[KT_DEVICE_LIMIT];
};

struct kt_adviser *kt_adviser_new(const struct kt_trace *trace, struct kt_sites *sites)
{
    struct kt_adviser *adviser = calloc(1, sizeof(*adviser));
    if (!adviser || !(adviser->cache_config = kt_cache_config_new(kt_trace_index(trace)))) {
        free(adviser);
        return NULL;
    }
    adviser->trace = trace;
    adviser->sites = sites;
    return adviser;
}

void kt_adviser_free(struct kt_adviser *adviser)
{
    if (!adviser)
        return;
    for (size_t i = 0; i < KT_DEVICE_LIMIT; i++)
        kt_busy_free(&adviser->devices[i].busy);
    kt_cache_config_free(adviser->cache_config);
    kt_ledger_clear(&adviser->ledger);
    kt_map_clear(&adviser->tally_indexes);
    free(adviser->tallies.items);
    free(adviser->queue.items);
    free(adviser);
}

static struct tally *tally_of(struct kt_adviser *a, enum kt_advice_kind kind,
                              const struct kt_event_row *event, enum kt_direction direction)
{
    struct kt_map_entry *index = kt_map_put(
        &a->tally_indexes, event->stack, (uint64_t)event->call.call << 16 | direction << 8 | kind);
    if (index && !index->number) {
        struct tally *tally = KT_PUSH(a->tallies);
        if (!tally)
            return NULL;
        tally->advice = (struct kt_advice){ .kind = kind,
                                            .direction = direction,
                                            .memory = event->memory,
                                            .device = event->call.device };
        snprintf(tally->advice.call.name, sizeof(tally->advice.call.name), "%s",
                 kt_trace_call_name(a->trace, event->call.call));
        tally->stack = event->stack;
        tally->first = event->call.call_start;
        index->number = a->tallies.count;
    }
    return index ? &a->tallies.items[index->number - 1] : NULL;
}

static void close_bubble(struct kt_adviser *a, struct bubble *bubble)
{
    uint64_t idle = bubble->to - bubble->from;
    if (bubble->waited)
        a->tallies.items[bubble->tally].advice.cost +=
            kt_min(bubble->waited, idle - kt_min(bubble->taken, idle));
    *bubble = (struct bubble){ 0 };
}

/* Claims the idle time that ends at `to`, starts no earlier than `from`, and has not been charged
 * to another thread's call. Returns its length. */
static uint64_t claim_idle(struct device *device, uint64_t from, uint64_t to)
{
    struct bubble *bubble = &device->bubble;
    uint64_t idle = kt_busy_idle_before(&device->busy, kt_max(from, device->charged), to);
    uint64_t start = kt_max(to - idle, bubble->from), end = kt_min(to, bubble->to);
    bubble->taken += end - kt_min(start, end);
    device->charged = idle ? to : device->charged;
    return idle;
}

static void charge(struct kt_adviser *a, struct tally *tally, const struct kt_call *call)
{
    struct device *device = &a->devices[call->device];
    if (!kt_returned(call))
        return;
    uint64_t length = call->call_end - call->call_start,
             waited = length - kt_busy_idle_before(&device->busy, call->call_start, call->call_end),
             next = kt_busy_next(&device->busy, call->call_end);
    tally->advice.host += length;
    tally->advice.cost += claim_idle(device, call->call_start, call->call_end);
    tally->last = kt_max(tally->last, call->call_end);
    if (!waited || call->call_end < device->bubble.to)
        return;
    close_bubble(a, &device->bubble);
    /* Work that is not settled yet starts too late to change the cost, so the bubble may end where
     * the settled time does. At the end of the trace there is no more work, and so no bubble. */
    if (next == UINT64_MAX && a->now != UINT64_MAX)
        next = a->now - LATENESS;
    uint64_t from = kt_max(call->call_end, device->charged);
    if (next != UINT64_MAX && next > from)
        device->bubble =
            (struct bubble){ (size_t)(tally - a->tallies.items), from, next, waited, 0 };
}

static int evaluate_memory(struct kt_adviser *a, const struct kt_event_row *event)
{
    struct kt_ledger_entry *allocation;
    if (kt_ledger_follow(&a->ledger, event, &allocation) < 0)
        return -1;
    /* Memory pools and VMM mappings are the remedy for churn and never wait, so they are
     * ignored. */
    if (!allocation ||
        !(allocation->account == KT_PINNED || allocation->memory == KT_MEMORY_DEVICE ||
          allocation->memory == KT_MEMORY_PITCHED || allocation->memory == KT_MEMORY_MANAGED))
        return 0;
    uint64_t bytes = kt_round_up(allocation->bytes, POOL_ALIGNMENT);
    struct tally *tally =
        event->kind == KT_EVENT_FREE
            ? &a->tallies.items[allocation->tag]
            : tally_of(a, allocation->account == KT_PINNED ? KT_PINNED_CHURN : KT_ALLOC_CHURN,
                       event, 0);
    if (!tally)
        return -1;
    if (event->kind == KT_EVENT_FREE) {
        tally->advice.count++;
        tally->live--;
        tally->live_bytes -= bytes;
    } else {
        allocation->tag = (uint32_t)(tally - a->tallies.items);
        tally->allocations++;
        tally->most_live = kt_max(tally->most_live, ++tally->live);
        tally->live_bytes += bytes;
        tally->advice.pool_bytes = kt_max(tally->advice.pool_bytes, tally->live_bytes);
    }
    charge(a, tally, &event->call);
    return 0;
}

/* Tells whether a copy blocked its thread until the copy began, while other work ran on the GPU. */
static bool copy_waited(const struct kt_adviser *a, const struct kt_call *call)
{
    return kt_ran_on_gpu(call) && kt_returned(call) && !call->graph_node &&
           call->gpu_start <= call->call_end + MIN_WAIT &&
           kt_busy_between(&a->devices[call->device].busy, call->call_start,
                           kt_min(call->gpu_start, call->call_end)) >= MIN_WAIT;
}

static bool may_block(const struct kt_adviser *a, const struct kt_event_row *event)
{
    return event->memory == KT_MEMORY_PAGEABLE || event->source_memory == KT_MEMORY_PAGEABLE ||
           !strstr(kt_trace_call_name(a->trace, event->call.call), "Async");
}

static bool is_call(const struct kt_adviser *a, const struct kt_event_row *event, const char *name)
{
    return kt_starts_with(kt_trace_call_name(a->trace, event->call.call), name);
}

static enum kt_advice_kind kind_of(const struct kt_adviser *a, const struct kt_event_row *event)
{
    if (event->kind == KT_EVENT_SYNC)
        return is_call(a, event, "cuCtxSynchronize") ? KT_DEVICE_SYNC : KT_STREAM_SYNC;
    return event->kind == KT_EVENT_CONFIG ? KT_CONFIG_SYNC : KT_BLOCKING_COPY;
}

static void count_upload(const struct kt_adviser *a, struct uploads *uploads,
                         const struct queued *wait)
{
    uploads->last_held = a->ledger.bytes[wait->event.call.device];
    if (!uploads->count++) {
        uploads->first_launch = wait->event.after_launch;
        uploads->first_held = uploads->last_held;
    }
    uploads->bytes += wait->copied;
}

/* A loop reuses the memory for its inputs. A load keeps what it copies, so the memory grows. */
static bool is_load(const struct tally *tally)
{
    const struct uploads *uploads = &tally->uploads;
    return uploads->count && uploads->bytes / uploads->count >= LOAD_BYTES &&
           tally->after_launch - uploads->first_launch <= LOAD_LAUNCHES * uploads->count &&
           uploads->last_held >= uploads->first_held + uploads->bytes / LOAD_SHRINKAGE;
}

static int evaluate(struct kt_adviser *a, const struct queued *queued)
{
    const struct kt_event_row *event = &queued->event;
    enum kt_advice_kind kind = kind_of(a, event);
    if (event->kind == KT_EVENT_ALLOC || event->kind == KT_EVENT_FREE)
        return evaluate_memory(a, event);
    if (kind == KT_BLOCKING_COPY && !(copy_waited(a, &event->call) && may_block(a, event)))
        return 0;
    struct tally *tally = tally_of(a, kind, event, queued->direction);
    if (!tally)
        return -1;
    if (kind == KT_STREAM_SYNC && kt_is_to_device(queued->direction)) {
        count_upload(a, &tally->uploads, queued);
        /* With no launch since the last such wait, this one has nothing to hold up. */
        if (event->after_launch == tally->after_launch)
            return 0;
    }
    tally->rounds += event->after_launch != tally->after_launch;
    tally->after_launch = event->after_launch;
    tally->advice.count++;
    charge(a, tally, &event->call);
    if (kind == KT_CONFIG_SYNC) {
        tally->advice.cost +=
            claim_idle(&a->devices[event->call.device], queued->delay.start, queued->delay.end);
        tally->last = kt_max(tally->last, queued->delay.end);
    }
    return 0;
}

/* Gives the latest time that evaluating this event will ask about. */
static uint64_t horizon(const struct queued *queued)
{
    const struct kt_call *call = &queued->event.call;
    return kt_max(kt_returned(call) ? 2 * call->call_end - call->call_start : 0, queued->delay.end);
}

static int evaluate_due_events(struct kt_adviser *a)
{
    uint64_t until = a->now == UINT64_MAX ? a->now : a->now - kt_min(a->now, LATENESS),
             since = until;
    /* An allocation's row is written when its call ends, which may be long after it began, so the
     * timeline must be kept back to the start of the oldest queued call. */
    if (a->head < a->queue.count)
        since = kt_min(since, a->queue.items[a->head].event.call.call_start);
    for (struct device *d = a->devices; d < a->devices + KT_DEVICE_LIMIT; d++)
        if (d->used && kt_busy_settle(&d->busy, until, since - kt_min(since, LATENESS)) < 0)
            return -1;
    for (; a->head < a->queue.count && horizon(&a->queue.items[a->head]) <= until; a->head++)
        if (evaluate(a, &a->queue.items[a->head]) < 0)
            return -1;
    if (a->head > a->queue.count / 2) {
        KT_DROP_FIRST(a->queue, a->head);
        a->head = 0;
    }
    return 0;
}

static int add_call(struct kt_adviser *a, const struct kt_call *call)
{
    struct device *device = &a->devices[call->device];
    device->used = true;
    if (kt_ran_on_gpu(call) && kt_busy_add(&device->busy, call->gpu_start, call->gpu_end) < 0)
        return -1;
    a->now = kt_max(a->now, kt_min(call->call_start, UINT64_MAX - 1));
    return ++a->rows % STRIDE ? 0 : evaluate_due_events(a);
}

/* Gives the direction of a copy, or of the one that a wait is for: a framework waits on the stream
 * at once after a copy that the script takes to be complete. */
static enum kt_direction direction_of(const struct kt_adviser *a, const struct kt_event_row *event)
{
    const struct kt_event_row *copy = &a->previous_event;
    if (event->kind == KT_EVENT_COPY || event->kind == KT_EVENT_MEMSET)
        return kt_direction_of(event);
    bool follows_copy = kind_of(a, event) == KT_STREAM_SYNC && copy->kind == KT_EVENT_COPY &&
                        copy->call.thread == event->call.thread &&
                        copy->after_launch == event->after_launch;
    return follows_copy ? kt_direction_of(copy) : KT_DIRECTION_UNKNOWN;
}

static int enqueue(struct kt_adviser *a, const struct kt_event_row *event, struct kt_interval delay)
{
    struct queued *queued = KT_PUSH(a->queue);
    if (!queued)
        return -1;
    *queued = (struct queued){ *event, direction_of(a, event), a->previous_event.bytes, delay };
    return 0;
}

int kt_adviser_add_launch(struct kt_adviser *a, const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    if (call->device >= KT_DEVICE_LIMIT)
        return 0;
    struct kt_event_row change;
    kt_loops_add_launch(&a->devices[call->device].loops, launch);
    if (kt_returned(call) && kt_cache_config_launch(a->cache_config, launch, &change) &&
        enqueue(a, &change, (struct kt_interval){ call->call_end, call->gpu_start }) < 0)
        return -1;
    return add_call(a, call);
}

static bool is_of_interest(const struct kt_adviser *a, const struct kt_event_row *event)
{
    const struct kt_call *call = &event->call;
    if (event->kind == KT_EVENT_COPY || event->kind == KT_EVENT_MEMSET)
        return call->call_end >= call->call_start + MIN_WAIT;
    /* A wait on a stream has a stack only in Python. In C it is the remedy for the other waits. */
    if (event->kind == KT_EVENT_SYNC)
        return is_call(a, event, "cuCtxSynchronize") ||
               (event->stack && is_call(a, event, "cuStreamSynchronize"));
    return event->kind == KT_EVENT_ALLOC || event->kind == KT_EVENT_FREE;
}

int kt_adviser_add_event(struct kt_adviser *a, const struct kt_event_row *event)
{
    if (event->call.device >= KT_DEVICE_LIMIT || event->call.status)
        return 0;
    if (event->kind == KT_EVENT_CONFIG)
        kt_cache_config_set(a->cache_config, event);
    bool is_weighed = is_of_interest(a, event);
    if (is_weighed && enqueue(a, event, (struct kt_interval){ 0 }) < 0)
        return -1;
    kt_loops_add_event(&a->devices[event->call.device].loops, event,
                       is_weighed || event->kind == KT_EVENT_SYNC ||
                           event->kind == KT_EVENT_CONFIG);
    a->previous_event = *event;
    return add_call(a, &event->call);
}

/* For a stack that allocates, scales the cost to the share that was freed. Returns false if the
 * stack never allocated again after a free, which is no churn. */
static bool keep_only_churn(struct tally *tally)
{
    struct kt_advice *advice = &tally->advice;
    if (!tally->allocations)
        return true;
    double freed = (double)advice->count / (double)tally->allocations;
    advice->cost = (uint64_t)((double)advice->cost * freed);
    advice->host = (uint64_t)((double)advice->host * freed);
    return tally->allocations > tally->most_live;
}

static void merge(struct tally *into, struct tally *part)
{
    if (part->advice.cost > into->greatest_part) {
        into->greatest_part = part->advice.cost;
        into->advice.site = part->advice.site;
    }
    into->advice.count += part->advice.count;
    into->advice.cost += part->advice.cost;
    into->advice.host += part->advice.host;
    into->advice.pool_bytes += part->advice.pool_bytes;
    into->rounds += part->rounds;
    into->allocations += part->allocations;
    into->most_live += part->most_live;
    into->first = kt_min(into->first, part->first);
    into->last = kt_max(into->last, part->last);
    part->advice.count = 0;
}

/* Merges the tallies of each call site into one. The others are left with a count of 0. */
static int merge_stacks(struct kt_adviser *a)
{
    kt_map_clear(&a->tally_indexes);
    KT_EACH (tally, a->tallies) {
        struct kt_advice *advice = &tally->advice;
        if (!keep_only_churn(tally) || is_load(tally)) {
            advice->count = 0;
            continue;
        }
        advice->site = kt_sites_find(a->sites, tally->stack);
        const char *text = advice->site ? advice->site->text : "";
        struct kt_map_entry *entry =
            kt_map_put(&a->tally_indexes, kt_hash(text, strlen(text)),
                       kt_hash(&advice->call, sizeof(advice->call)) + advice->direction);
        if (!entry)
            return -1;
        tally->greatest_part = advice->cost;
        if (entry->pointer)
            merge(entry->pointer, tally);
        else
            entry->pointer = tally;
    }
    return 0;
}

static bool is_worth_reporting(const struct kt_adviser *a, const struct tally *tally)
{
    const struct kt_advice *advice = &tally->advice;
    if (!advice->count)
        return false;
    if (advice->kind == KT_STREAM_SYNC && kt_trace_launch_count(a->trace) < KT_LOOP_LAUNCHES)
        return false;
    /* In a launch-bound loop the GPU has nothing queued, so a wait costs little. It is still what
     * keeps the loop from becoming a graph. */
    const struct kt_loops *loops = &a->devices[advice->device].loops;
    if (advice->kind == KT_STREAM_SYNC && tally->rounds >= MIN_COUNT &&
        tally->first < loops->last && tally->last > loops->first)
        return true;
    /* Buffers that are all alive at the same time are not churn, however many there are. */
    if (tally->allocations && tally->allocations - tally->most_live + 1 < MIN_COUNT)
        return false;
    return advice->count >= MIN_COUNT && advice->cost >= MIN_COST &&
           advice->cost >= (tally->last - kt_min(tally->first, tally->last)) / MIN_SHARE;
}

/* Captures and watching hold up each launch, which would pass for the application's own pace. */
static int report_loops(struct kt_adviser *a, const struct kt_process_view *process,
                        struct kt_profile *profile)
{
    bool was_held_up = kt_process_was_captured(process) ||
                       kt_trace_index(a->trace)->watch.mode != KT_WATCH_NOTHING;
    for (uint32_t i = 0; i < KT_DEVICE_LIMIT; i++) {
        if (was_held_up)
            a->devices[i].loops = (struct kt_loops){ 0 };
        struct kt_loop_totals loops = kt_loops_finish(&a->devices[i].loops);
        if (!loops.launches)
            continue;
        struct kt_advice *advice = KT_PUSH(profile->advice);
        if (!advice)
            return -1;
        *advice = (struct kt_advice){ .kind = KT_LAUNCH_BOUND,
                                      .process = process->name,
                                      .count = loops.launches,
                                      .cost = loops.starved,
                                      .host = loops.host,
                                      .device = i,
                                      .loops = loops };
        if (loops.pauses.count)
            snprintf(advice->paused_kernel, sizeof(advice->paused_kernel), "%s",
                     kt_trace_kernel_name(a->trace, loops.pauses.kernel)->label);
        kt_sanitize(advice->paused_kernel);
    }
    return 0;
}

int kt_adviser_report(struct kt_adviser *a, const struct kt_process_view *view,
                      struct kt_profile *profile)
{
    const char *process = view->name;
    a->now = UINT64_MAX;
    if (evaluate_due_events(a) < 0)
        return -1;
    for (uint32_t i = 0; i < KT_DEVICE_LIMIT; i++) {
        const struct kt_busy *busy = &a->devices[i].busy;
        struct kt_device_use *use = a->devices[i].used ? KT_PUSH(profile->devices) : NULL;
        if (a->devices[i].used && !use)
            return -1;
        uint64_t span = busy->last - busy->first;
        if (use)
            *use = (struct kt_device_use){ .process = process,
                                           .device = i,
                                           .span = span,
                                           .busy = busy->total,
                                           .peak_bytes = a->ledger.peak[i],
                                           .warm_up = kt_min(a->devices[i].loops.warm_up,
                                                             span - busy->total) };
        close_bubble(a, &a->devices[i].bubble);
    }
    profile->peak_pinned_bytes = kt_max(profile->peak_pinned_bytes, a->ledger.peak[KT_PINNED]);
    if (report_loops(a, view, profile) < 0 || merge_stacks(a) < 0)
        return -1;
    KT_EACH (tally, a->tallies) {
        if (!is_worth_reporting(a, tally))
            continue;
        struct kt_advice *advice = KT_PUSH(profile->advice);
        if (!advice)
            return -1;
        *advice = tally->advice;
        advice->process = process;
    }
    /* A process that did not exit normally had no chance to free its memory, so it has no leaks. */
    return kt_trace_index(a->trace)->process.ending == KT_ENDING_EXITED
               ? kt_leaks_report(&a->ledger, a->sites, process, profile)
               : 0;
}
