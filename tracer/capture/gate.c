#include "tracer/capture/gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define BREACHED 1

/* A capture holds this mutex for as long as the gate is closed, and other threads wait on it. */
static pthread_mutex_t keeper = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool closed;
static atomic_int inside;
/* During a capture's launch this is the time at which the gate gives way, or BREACHED once it has.
 * At other times it is 0. */
static atomic_uint_fast64_t gives_way_at;

static bool take_keeper(void)
{
    for (;;) {
        uint64_t now = kt_steady_clock(), wake = now + 50 * KT_MILLISECOND, at = gives_way_at;
        struct timespec until = { (time_t)(wake / KT_SECOND), (long)(wake % KT_SECOND) };
        if (at && now >= at && atomic_compare_exchange_strong(&gives_way_at, &at, BREACHED))
            return false;
        if (pthread_mutex_clocklock(&keeper, CLOCK_MONOTONIC, &until) == 0)
            return true;
    }
}

void kt_gate_enter(void)
{
    inside++;
    if (!closed)
        return;
    inside--;
    bool kept = take_keeper();
    inside++;
    if (kept)
        pthread_mutex_unlock(&keeper);
}

void kt_gate_leave(void)
{
    inside--;
}

bool kt_gate_close(void)
{
    inside--;
    if (!take_keeper()) {
        inside++;
        return false;
    }
    closed = true;
    return true;
}

bool kt_gate_drain(uint64_t limit)
{
    uint64_t start = kt_steady_clock();
    while (inside) {
        if (kt_steady_clock() - start >= limit)
            return false;
        kt_poll_pause(start);
    }
    return true;
}

void kt_gate_begin_launch(uint64_t limit)
{
    gives_way_at = kt_steady_clock() + limit;
}

bool kt_gate_end_launch(void)
{
    return atomic_exchange(&gives_way_at, 0) != BREACHED;
}

void kt_gate_open(void)
{
    closed = false;
    inside++;
    pthread_mutex_unlock(&keeper);
}
