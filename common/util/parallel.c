#include "common/util/parallel.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "common/util/base.h"
#include "common/util/steady_condition.h"

#define THREAD_LIMIT 8 /* including the caller's */
#define IDLE_TIMEOUT (250 * KT_MILLISECOND)

struct loop {
    void (*work)(void *opaque, size_t index);
    void *opaque;
    size_t count, started, done;
};

static struct pool {
    pthread_mutex_t in_use; /* held by the caller whose loop the helpers work on */
    pthread_mutex_t lock;   /* guards the members below */
    pthread_cond_t has_work, finished;
    struct loop loop;
    int helpers;
} pool;

/* The caller holds the lock, which is released while each piece runs. */
static void run_pieces(void)
{
    while (pool.loop.started < pool.loop.count) {
        struct loop loop = pool.loop;
        pool.loop.started++;
        pthread_mutex_unlock(&pool.lock);
        loop.work(loop.opaque, loop.started);
        pthread_mutex_lock(&pool.lock);
        if (++pool.loop.done == pool.loop.count)
            pthread_cond_signal(&pool.finished);
    }
}

/* Returns false if no work came in time. */
static bool wait_for_work(void)
{
    int result = kt_steady_condition_wait(&pool.has_work, &pool.lock, IDLE_TIMEOUT);
    return result != ETIMEDOUT || pool.loop.started < pool.loop.count;
}

static void *helper_main(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    do
        run_pieces();
    while (wait_for_work());
    pool.helpers--;
    pthread_mutex_unlock(&pool.lock);
    return unused;
}

/* The caller holds the lock. A helper that cannot be started only costs speed. */
static void start_missing_helpers(void)
{
    cpu_set_t cores = { 0 };
    sigset_t all, previous;
    sched_getaffinity(0, sizeof(cores), &cores);
    int wanted = (int)kt_min(THREAD_LIMIT, (uint64_t)CPU_COUNT(&cores)) - 1;
    if (pool.helpers >= wanted)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pthread_t thread;
         pool.helpers < wanted && pthread_create(&thread, NULL, helper_main, NULL) == 0;
         pool.helpers++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void reset_pool(void)
{
    pool = (struct pool){ .in_use = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .finished = PTHREAD_COND_INITIALIZER };
    kt_steady_condition_init(&pool.has_work);
}

static void set_up_pool(void)
{
    reset_pool();
    /* A child has none of the helpers, but may have inherited a lock that one of them held. */
    pthread_atfork(NULL, NULL, reset_pool);
}

void kt_parallel_for(size_t count, void (*work)(void *opaque, size_t index), void *opaque)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_pool);
    if (count < 2 || pthread_mutex_trylock(&pool.in_use) != 0) {
        for (size_t i = 0; i < count; i++)
            work(opaque, i);
        return;
    }
    pthread_mutex_lock(&pool.lock);
    start_missing_helpers();
    pool.loop = (struct loop){ .work = work, .opaque = opaque, .count = count };
    pthread_cond_broadcast(&pool.has_work);
    run_pieces();
    while (pool.loop.done < pool.loop.count)
        pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_mutex_unlock(&pool.in_use);
}
