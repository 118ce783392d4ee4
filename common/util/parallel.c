#include "common/util/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "common/util/base.h"

#define THREAD_LIMIT 8

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static struct job {
    void (*work)(void *opaque, size_t index);
    void *opaque;
    size_t count, taken, done;
} job;

/* Under the lock. */
static void take_pieces(void)
{
    while (job.taken < job.count) {
        struct job mine = job;
        job.taken++;
        pthread_mutex_unlock(&lock);
        mine.work(mine.opaque, mine.taken);
        pthread_mutex_lock(&lock);
        if (++job.done == job.count)
            pthread_cond_signal(&finished);
    }
}

static void *help(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        take_pieces();
        pthread_cond_wait(&offered, &lock);
    }
    return unused;
}

/* One that cannot be started only costs speed. */
static void start_helpers(void)
{
    cpu_set_t cores = { 0 };
    sigset_t all, before;
    sched_getaffinity(0, sizeof(cores), &cores);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 1; i < THREAD_LIMIT && i < CPU_COUNT(&cores); i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, help, NULL) == 0)
            pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void kt_parallel_for(size_t count, void (*work)(void *opaque, size_t index), void *opaque)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (count < 2 || pthread_mutex_trylock(&turn) != 0) {
        for (size_t i = 0; i < count; i++)
            work(opaque, i);
        return;
    }
    pthread_once(&once, start_helpers);
    pthread_mutex_lock(&lock);
    job = (struct job){ .work = work, .opaque = opaque, .count = count };
    pthread_cond_broadcast(&offered);
    take_pieces();
    while (job.done < job.count)
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&turn);
}
