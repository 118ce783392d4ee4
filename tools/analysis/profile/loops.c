#include "tools/analysis/profile/loops.h"

#include "tools/analysis/profile/walk.h"

#define PAUSE (100 * KT_MILLISECOND) /* idle time that ends a loop */
/* A framework takes tens of microseconds to prepare a launch. In a gap much longer than that, the
 * host had other work to do, which fewer launches would not save. */
#define LONGEST_GAP (KT_MILLISECOND / 2)

struct kt_loop_totals kt_loops_finish(struct kt_loops *loops)
{
    struct kt_loop_totals *loop = &loops->current, *all = &loops->launch_bound;
    uint64_t busy = loop->span - kt_min(loop->idle, loop->span);
    if (loop->launches >= KT_LOOP_LAUNCHES && loop->starved > kt_max(busy, loop->span / 4)) {
        loops->first = all->launches ? loops->first : loops->start;
        loops->last = loops->start + loop->span;
        all->launches += loop->launches;
        all->span += loop->span;
        all->kernels += loop->kernels;
        all->host += loop->host;
        all->idle += loop->idle;
        all->starved += loop->starved;
    }
    *loop = (struct kt_loop_totals){ 0 };
    return *all;
}

/* Accounts for the idle time before any work that ran, and returns its length. Once the call has
 * returned, its work waits for something other than the host. */
static uint64_t add_work(struct kt_loops *loops, const struct kt_call *call)
{
    uint64_t queued = kt_min(call->call_end, call->gpu_start);
    uint64_t gap = queued - kt_min(queued, loops->work_end);
    if (gap >= PAUSE)
        kt_loops_finish(loops);
    else if (loops->current.span)
        loops->current.idle += gap;
    loops->work_end = kt_max(loops->work_end, call->gpu_end);
    return gap;
}

void kt_loops_add_launch(struct kt_loops *loops, const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    struct kt_loop_totals *loop = &loops->current;
    if (!kt_ran_on_gpu(call))
        return;
    uint64_t gap = add_work(loops, call);
    if (!loop->span)
        loops->start = call->gpu_start;
    /* The host makes no call of its own for a graph's node, or for a kernel that the GPU starts. */
    if (launch->id && !call->graph_node && kt_returned(call)) {
        if (loop->span && gap <= LONGEST_GAP && !loops->host_blocked)
            loop->starved += gap;
        loop->launches++;
        loop->kernels += call->gpu_end - call->gpu_start;
        loop->host += call->call_end - call->call_start;
    }
    loops->host_blocked = false;
    loop->span = loops->work_end - loops->start;
}

void kt_loops_add_event(struct kt_loops *loops, const struct kt_call *call, bool blocks)
{
    if (kt_ran_on_gpu(call))
        add_work(loops, call);
    loops->host_blocked |= blocks;
}
