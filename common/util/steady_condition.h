/* A condition variable whose deadlines are times of kt_steady_clock(). */
#ifndef KT_STEADY_CONDITION_H
#define KT_STEADY_CONDITION_H

#include <pthread.h>
#include <time.h>

#include "common/util/base.h"

static inline void kt_steady_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* Waits for at most `limit` nanoseconds, and returns as pthread_cond_timedwait() does. */
static inline int kt_steady_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                           uint64_t limit)
{
    uint64_t end = kt_steady_clock() + limit;
    struct timespec deadline = { (time_t)(end / KT_SECOND), (long)(end % KT_SECOND) };
    return pthread_cond_timedwait(condition, mutex, &deadline);
}

#endif
