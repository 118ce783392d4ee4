#include "tracer/capture/gate.h"

#include <pthread.h>
#include <stdatomic.h>

/* A capture holds this from close to open. */
static pthread_mutex_t keeper = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool closed;
static atomic_int inside;

void kt_gate_enter(void)
{
    inside++;
    if (!closed)
        return;
    inside--;
    pthread_mutex_lock(&keeper);
    inside++;
    pthread_mutex_unlock(&keeper);
}

void kt_gate_leave(void)
{
    inside--;
}

void kt_gate_close(void)
{
    inside--;
    pthread_mutex_lock(&keeper);
    closed = true;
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

void kt_gate_open(void)
{
    closed = false;
    inside++;
    pthread_mutex_unlock(&keeper);
}
