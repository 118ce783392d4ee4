/* All that the launch path keeps for a thread. It is in one place because in a library that is
 * loaded at run time, each use of a thread-local variable is a call into the dynamic loader.
 *
 * The driver evicts ktrace's code from the caches between launches, so that path must be compact:
 * its entries are KT_HOT, which inlines all that they call but what is KT_RARE. */
#ifndef KT_THREAD_H
#define KT_THREAD_H

#include "tracer/core/hooks.h"
#include "tracer/core/locks.h"

#define KT_HOT __attribute__((hot, flatten))
#define KT_RARE __attribute__((cold, noinline))

struct kt_thread {
    /* hooks.c */
    unsigned depth;
    uint32_t id;
    int cancel_state;
    struct kt_api_call call;
    /* locks.c */
    volatile int lock_depths[KT_LOCK_COUNT];
    /* clock.c */
    struct kt_cycle_clock {
        uint64_t cycles, time, latest;
        uint64_t rate; /* nanoseconds in 2^32 cycles; 0 until it is known */
        uint64_t first_cycles, first_time;
    } clock;
    /* streams.c */
    struct kt_cached_device {
        CUcontext context;
        uint32_t context_id, device;
    } device;
    struct kt_cached_stream {
        CUcontext context;
        CUstream stream;
        uint32_t id, generation;
    } streams[16];
    /* kernels.c: so that a launch takes no lock to find its kernel */
    struct kt_cached_kernel {
        CUfunction handle;
        CUcontext context;
        unsigned generation;
        struct kt_kernel *kernel;
    } kernels[128];
};

/* Declared as errno's function is, so that a function asks only once. */
__attribute__((const, noinline)) struct kt_thread *kt_this_thread(void);

#endif
