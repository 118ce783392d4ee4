#include "tracer/locks.h"

#include <pthread.h>
#include <stdalign.h>

static struct {
    alignas(64) pthread_mutex_t mutex;
} locks[KT_LOCK_COUNT] = { { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP },
                           { PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP } };

static _Thread_local volatile int depths[KT_LOCK_COUNT];

bool kt_lock(enum kt_lock lock)
{
    if (depths[lock]++)
        return false;
    pthread_mutex_lock(&locks[lock].mutex);
    return true;
}

void kt_unlock(enum kt_lock lock)
{
    if (depths[lock] == 1)
        pthread_mutex_unlock(&locks[lock].mutex);
    depths[lock]--;
}

bool kt_lock_is_mine(enum kt_lock lock)
{
    return depths[lock] > 0;
}
