/* Each thread reads the system's clock once in SPAN cycles, and counts cycles in between. However
 * the cycle counter behaves, a time is therefore wrong by at most one such span. */
#include "tracer/core/clock.h"

#include "tracer/core/thread.h"

#ifdef __x86_64__
#include <x86intrin.h>

#define SPAN (1U << 19)        /* about 0.2 ms */
#define CALIBRATION (1U << 24) /* cycles over which the rate is measured */

KT_RARE static uint64_t resynchronise(struct kt_cycle_clock *c)
{
    /* The counter is read first. If the thread is preempted between the two readings, the next call
     * then sees a long span and reads the clock again. */
    c->cycles = __rdtsc();
    c->time = kt_wall_clock();
    uint64_t cycles = c->cycles - c->first_cycles, nanoseconds = c->time - c->first_time;
    if (cycles >= CALIBRATION) {
        c->rate =
            nanoseconds < cycles ? (uint64_t)(0x1p32 * (double)nanoseconds / (double)cycles) : 0;
        c->rate = c->first_time ? c->rate : 0;
        c->first_cycles = c->cycles;
        c->first_time = c->time;
    }
    /* The counted time may have run a little ahead of the clock. Stepping back would make a call
     * end before it began, and standing still would lose the order of a mark and a launch. */
    return c->latest = c->latest - c->time < SPAN ? c->latest + 1 : c->time;
}

uint64_t kt_quick_clock(void)
{
    struct kt_cycle_clock *c = &kt_this_thread()->clock;
    uint64_t elapsed = __rdtsc() - c->cycles;
    if (elapsed >= SPAN || !c->rate)
        return resynchronise(c);
    return c->latest = kt_max(c->time + (elapsed * c->rate >> 32), c->latest + 1);
}
#else
uint64_t kt_quick_clock(void)
{
    return kt_wall_clock();
}
#endif
