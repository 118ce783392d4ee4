/* Everything that the launch path keeps for a thread. It is one struct because, in a library that
 * is loaded at run time, each use of a thread-local variable is a call into the dynamic loader.
 *
 * The driver evicts ktrace's code from the CPU's caches between launches, so the launch path must
 * be compact. Its entry points are marked KT_HOT, which inlines every function that they call
 * except those marked KT_RARE or KT_APART. Link-time optimisation extends that across files. The
 * variables that it reads are marked KT_HOT_DATA, which puts them side by side. KT_LIKELY and
 * KT_UNLIKELY keep the path of a plain trace straight, so that it takes few cache lines. */
#ifndef KT_THREAD_H
#define KT_THREAD_H

#include "tracer/core/hooks.h"
#include "tracer/core/lock_order.h"

#define KT_HOT __attribute__((hot, flatten))
#define KT_HOT_DATA __attribute__((section(".data.launch_path")))
#define KT_RARE __attribute__((cold, noinline))
/* Stays out of a KT_HOT caller too, but is compiled for speed, since some runs call it often. */
#define KT_APART __attribute__((noinline))

struct kt_thread {
    /* The driver call in progress, for trace/dispatch.c. */
    unsigned depth; /* how many calls with hooks are nested */
    uint32_t id;
    int cancel_state;
    unsigned work_count; /* how many of its calls have given a stream work */
    struct kt_api_call call;
    /* How often the thread has entered each lock, for core/locks.c. */
    volatile int lock_depths[KT_LOCK_COUNT];
    /* The last reading of the system's clock, for core/clock.c. */
    struct kt_cycle_clock {
        uint64_t cycles, time, latest;
        uint64_t rate; /* nanoseconds in 2^32 cycles; 0 until it is known */
        uint64_t first_cycles, first_time;
    } clock;
    /* The caches of registry/streams.c, which save a launch its calls to CUPTI. */
    struct kt_cached_device {
        CUcontext context;
        uint32_t context_id, device;
    } device;
    struct kt_cached_stream {
        CUcontext context;
        CUstream stream;
        uint32_t id, generation;
    } streams[16];
    /* The cache of registry/kernels.c, which lets a launch find its kernel without a lock. */
    struct kt_cached_kernel {
        CUfunction handle;
        CUcontext context;
        unsigned generation;
        struct kt_kernel *kernel;
        const void *parameters, *launches; /* what else a launch reads of it, to prefetch */
    } kernels[128];
    /* The node of a graph that the call is running by itself, for a recording; or zeros. */
    struct kt_running_node {
        uint64_t since; /* when it got its arguments */
        uint32_t branch;
        bool starts_early;
    } node;
};

/* This is declared `const`, like the function behind errno, so that the compiler calls it only once
 * in each function. */
__attribute__((const, noinline, hot)) struct kt_thread *kt_this_thread(void);

/* Returns whether this is one of the threads on which PyTorch runs a backward pass. */
bool kt_thread_is_autograds(void);

/* Returns whether this thread is inside a driver call that has a hook. */
static inline bool kt_thread_is_inside_call(void)
{
    return kt_this_thread()->depth > 0;
}

#endif
