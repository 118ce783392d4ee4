#include "tracer/capture/shutdown.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tracer/capture/gate.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

/* The capture in progress may use up --wait several times, and then has its memory to store. */
#define CAPTURE_WAITS 3
#define STORING_LIMIT (10 * KT_SECOND)
/* A call that the gate has just let through gets this long to reach the driver and return. One that
 * takes longer is blocked in the driver, as it would be without ktrace. */
#define DRAIN_LIMIT (100 * KT_MILLISECOND)

static _Atomic(const struct kt_thread *) exiting_thread;

void kt_shutdown_register(void)
{
    static atomic_bool registered;
    if (!atomic_exchange(&registered, true))
        atexit(kt_shutdown_begin);
}

void kt_shutdown_begin(void)
{
    const struct kt_thread *thread = kt_this_thread();
    if (!kt_tracer.prepared || getpid() != kt_tracer.pid ||
        !atomic_compare_exchange_strong(&exiting_thread, &(const struct kt_thread *){ NULL },
                                        thread))
        return;
    int saved_errno = errno;
    if (kt_thread_is_inside_call()) {
        /* A signal handler has called exit(). This thread may hold the gate, or a lock that another
         * thread's capture needs, so the wait is short. */
        kt_gate_abandon();
        kt_gate_await_open(KT_SECOND);
    } else {
        kt_gate_await_open(CAPTURE_WAITS * kt_tracer.options.wait + STORING_LIMIT);
    }
    kt_gate_drain(DRAIN_LIMIT);
    errno = saved_errno;
}

bool kt_shutdown_bars_captures(void)
{
    const struct kt_thread *exiting = exiting_thread;
    CUcontext current;
    return exiting && (exiting != kt_this_thread() ||
                       kt_cu.cuCtxGetCurrent(&current) == CUDA_ERROR_DEINITIALIZED);
}
