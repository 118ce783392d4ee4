#include "tracer/core/locks.h"

#include <pthread.h>
#include <stdalign.h>

#include "tracer/core/thread.h"

static struct {
    alignas(64) pthread_mutex_t mutex;
} locks[KT_LOCK_COUNT] = { { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP } };

bool kt_lock(enum kt_lock lock)
{
    if (kt_this_thread()->lock_depths[lock]++)
        return false;
    pthread_mutex_lock(&locks[lock].mutex);
    return true;
}

void kt_unlock(enum kt_lock lock)
{
    volatile int *depth = &kt_this_thread()->lock_depths[lock];
    if (*depth == 1)
        pthread_mutex_unlock(&locks[lock].mutex);
    --*depth;
}

bool kt_lock_is_mine(enum kt_lock lock)
{
    return kt_this_thread()->lock_depths[lock] > 0;
}
