#include "tools/analysis/profile/loops.h"

#include "tools/analysis/profile/walk.h"

#define PAUSE (100 * KT_MILLISECOND) /* idle time that ends a loop */
/* A framework takes tens of microseconds to prepare a launch. In a gap much longer than that, the
 * host had other work to do, which fewer launches would not save. */
#define LONGEST_GAP (KT_MILLISECOND / 2)
#define RECURRING 8 /* so many pauses before one kernel are part of launching it */
/* Processes that share a GPU take turns of a few milliseconds. Queued work that starts late by so
 * much, with nothing of its own process to wait for, has waited for another process's turn. */
#define SHORTEST_TURN (KT_MILLISECOND / 10)
#define LONGEST_TURNS (20 * KT_MILLISECOND)

static void keep_longest(struct kt_pauses *longest, struct kt_pauses pauses)
{
    if (pauses.kernel == longest->kernel) {
        pauses.count += longest->count;
        pauses.total += longest->total;
    }
    if (pauses.total > longest->total)
        *longest = pauses;
}

static bool is_launch_bound(const struct kt_loop_totals *loop)
{
    uint64_t busy = loop->span - kt_min(loop->idle, loop->span),
             steady = loop->span - kt_min(loop->left_out, loop->span);
    return loop->launches >= KT_LOOP_LAUNCHES && loop->starved > busy &&
           loop->starved > steady / 4 && loop->starved > loop->span / 50;
}

struct kt_loop_totals kt_loops_finish(struct kt_loops *loops)
{
    struct kt_loop_totals *loop = &loops->current, *all = &loops->launch_bound;
    for (size_t i = 0; i < KT_COUNT(loops->paused); i++) {
        struct kt_pauses *pauses = &loops->paused[i].pauses;
        if (loops->paused[i].seen >= RECURRING) {
            loop->left_out += pauses->total;
            keep_longest(&loop->pauses, *pauses);
        }
        pauses->count = pauses->total = 0;
    }
    if (is_launch_bound(loop)) {
        loops->first = all->launches ? loops->first : loops->start;
        loops->last = loops->start + loop->span;
        all->launches += loop->launches;
        all->span += loop->span;
        all->kernels += loop->kernels;
        all->host += loop->host;
        all->idle += loop->idle;
        all->starved += loop->starved;
        all->left_out += loop->left_out;
        keep_longest(&all->pauses, loop->pauses);
    }
    *loop = (struct kt_loop_totals){ 0 };
    return *all;
}

/* A new kernel takes the place of the one with the fewest pauses. */
static struct kt_paused_kernel *count_pause(struct kt_loops *loops, uint32_t kernel)
{
    struct kt_paused_kernel *entry = loops->paused;
    for (size_t i = 0; i < KT_COUNT(loops->paused) && entry->pauses.kernel != kernel; i++)
        if (loops->paused[i].pauses.kernel == kernel || loops->paused[i].seen < entry->seen)
            entry = &loops->paused[i];
    if (entry->pauses.kernel != kernel)
        *entry = (struct kt_paused_kernel){ .pauses.kernel = kernel };
    entry->seen++;
    return entry;
}

/* Once the call has returned, its work waits for something other than the host. */
static uint64_t gap_before(const struct kt_loops *loops, const struct kt_call *call)
{
    uint64_t queued = kt_min(call->call_end, call->gpu_start);
    return loops->work_end ? queued - kt_min(queued, loops->work_end) : 0;
}

/* Accounts for work that ran, and for the idle time before it. Returns when the work would have
 * begun with the device to itself: while another process has its turn, launches pile up and then
 * run with no gaps, which would hide the host's pace. */
static uint64_t add_work(struct kt_loops *loops, const struct kt_call *call, bool is_part_of_loop)
{
    uint64_t gap = gap_before(loops, call), ready = kt_max(call->call_end, loops->work_end),
             delay = call->gpu_start - kt_min(ready, call->gpu_start);
    if (gap >= PAUSE && !is_part_of_loop)
        kt_loops_finish(loops);
    else if (loops->current.span)
        loops->current.idle += gap;
    loops->gap += gap;
    if (call->gpu_start < call->call_end + SHORTEST_TURN)
        loops->stream_waits = false;
    if (loops->stream_waits || delay < SHORTEST_TURN || delay > LONGEST_TURNS)
        delay = 0;
    loops->work_end = kt_max(loops->work_end, call->gpu_end - delay);
    return call->gpu_start - delay;
}

void kt_loops_add_launch(struct kt_loops *loops, const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    struct kt_loop_totals *loop = &loops->current;
    if (!kt_ran_on_gpu(call))
        return;
    /* The host makes no call of its own for a graph's node, or for a kernel that the GPU starts. */
    bool is_called = launch->id && !call->graph_node && kt_returned(call),
         is_new = launch->nth == 1;
    uint64_t gap = gap_before(loops, call);
    bool is_hosts_gap = is_called && !loops->host_blocked;
    struct kt_paused_kernel *paused =
        is_hosts_gap && gap > LONGEST_GAP && !is_new ? count_pause(loops, launch->kernel) : NULL;
    uint64_t start = add_work(loops, call, paused && paused->seen >= RECURRING);
    if (!loop->span) {
        loops->start = start;
    } else if (paused) {
        paused->pauses.count++;
        paused->pauses.total += gap;
        paused->pauses.launch = launch->id;
    } else if (is_new && gap > LONGEST_GAP) {
        loop->left_out += gap;
    } else if (is_hosts_gap) {
        loop->starved += gap;
    }
    if (is_called) {
        loop->launches++;
        loop->kernels += call->gpu_end - call->gpu_start;
        loop->host += call->call_end - call->call_start;
    }
    loops->warm_up += is_new ? loops->gap : 0;
    loops->gap = 0;
    loops->host_blocked = false;
    loop->span = loops->work_end - loops->start;
}

void kt_loops_add_event(struct kt_loops *loops, const struct kt_event_row *event, bool blocks)
{
    if (kt_ran_on_gpu(&event->call))
        add_work(loops, &event->call, false);
    loops->host_blocked |= blocks;
    loops->stream_waits |= event->kind == KT_EVENT_WAIT || event->kind == KT_EVENT_MEMORY_OP ||
                           event->kind == KT_EVENT_HOST_FUNCTION;
}
