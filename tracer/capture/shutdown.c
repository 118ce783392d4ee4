#include "tracer/capture/shutdown.h"

#include "tracer/capture/gate.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

/* The capture in progress may use up --wait several times, and then has its memory to store. */
#define CAPTURE_WAITS 6
#define STORING_LIMIT (10 * KT_SECOND)
/* A thread that is between two calls gets this long to reach the next, at whose end it is held. */
#define NEXT_CALL_TIME (10 * KT_MILLISECOND)
/* A call that takes longer than this is blocked in the driver, as it would be without ktrace. */
#define RETURN_LIMIT (250 * KT_MILLISECOND)
/* An exit that takes longer than this is probably waiting for a held thread. */
#define STALL_LIMIT KT_SECOND

static const struct kt_thread *exiting_thread;
static atomic_uint_fast64_t release_at;
static atomic_bool released;

void kt_shutdown_pause_timer(void)
{
    release_at = UINT64_MAX;
}

void kt_shutdown_restart_timer(void)
{
    release_at = kt_steady_clock() + STALL_LIMIT;
}

static void await_other_threads(const struct kt_thread *thread)
{
    uint64_t start = kt_steady_clock();
    unsigned own_calls = thread->call.hook && kt_tracer.prepared ? 1 : 0;
    if (kt_tracer.calling_threads == (thread->id ? 1 : 0))
        return;
    while (kt_steady_clock() - start <
           (kt_tracer.calls_in_progress > own_calls ? RETURN_LIMIT : NEXT_CALL_TIME))
        kt_poll_pause(start);
}

bool kt_shutdown_begin(void)
{
    exiting_thread = kt_this_thread();
    kt_shutdown_pause_timer();
    kt_tracer.exiting = true;
    /* If a signal handler has called exit() during a driver call, this thread may hold the gate, or
     * a lock that another thread's capture needs, so the wait is short. */
    bool interrupted = kt_thread_is_inside_call();
    if (interrupted)
        kt_gate_abandon();
    bool idle = kt_gate_await_open(
        interrupted ? KT_SECOND : CAPTURE_WAITS * kt_tracer.options.wait + STORING_LIMIT);
    await_other_threads(exiting_thread);
    kt_shutdown_restart_timer();
    return idle && !interrupted;
}

void kt_shutdown_hold_thread(void)
{
    uint64_t start = kt_steady_clock();
    if (kt_this_thread() == exiting_thread)
        return;
    while (!released && kt_steady_clock() < release_at)
        kt_poll_pause(start);
    released = true;
}

bool kt_shutdown_bars_captures(void)
{
    CUcontext current;
    return kt_tracer.exiting && (kt_this_thread() != exiting_thread ||
                                 kt_cu.cuCtxGetCurrent(&current) == CUDA_ERROR_DEINITIALIZED);
}
