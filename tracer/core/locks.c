/* A launch takes a lock twice, so these are cheaper than libc's mutexes: they are inlined, and a
 * release is a plain store, which does not wait for the record's bytes to reach the cache. Without
 * that barrier a release can miss a thread that is just going to sleep, so each sleep is short. */
#include "tracer/core/locks.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tracer/core/thread.h"

/* Most holders are done within this many nanoseconds, which is less than a sleep costs. */
#define SPIN_TIME 2000
#define SLEEP_TIME KT_MILLISECOND

KT_HOT_DATA static struct lock {
    alignas(64) atomic_uint is_held;
    atomic_bool has_sleepers; /* each thread that wakes sets it again, for the others */
} locks[KT_LOCK_COUNT];

static bool try_lock(struct lock *lock)
{
    return !atomic_exchange_explicit(&lock->is_held, 1, memory_order_acquire);
}

static void futex(struct lock *lock, int operation, const struct timespec *timeout)
{
    int saved_errno = errno;
    syscall(SYS_futex, &lock->is_held, operation, 1, timeout, NULL, 0);
    errno = saved_errno;
}

KT_RARE static void await_lock(struct lock *lock)
{
    for (uint64_t start = kt_steady_clock(); kt_steady_clock() - start < SPIN_TIME;)
        if (!lock->is_held && try_lock(lock))
            return;
    for (lock->has_sleepers = true; !try_lock(lock); lock->has_sleepers = true)
        futex(lock, FUTEX_WAIT_PRIVATE, &(struct timespec){ .tv_nsec = SLEEP_TIME });
}

KT_RARE static void wake_sleeper(struct lock *lock)
{
    lock->has_sleepers = false;
    futex(lock, FUTEX_WAKE_PRIVATE, NULL);
}

static void release(struct lock *lock)
{
    atomic_store_explicit(&lock->is_held, 0, memory_order_release);
    if (lock->has_sleepers)
        wake_sleeper(lock);
}

/* The fences keep the depth true for a signal handler, for as long as the lock is held. */
bool kt_lock(enum kt_lock lock)
{
    if (KT_UNLIKELY(kt_this_thread()->lock_depths[lock]++))
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    if (!try_lock(&locks[lock]))
        await_lock(&locks[lock]);
    return true;
}

void kt_unlock(enum kt_lock lock)
{
    volatile int *depth = &kt_this_thread()->lock_depths[lock];
    if (KT_LIKELY(*depth == 1))
        release(&locks[lock]);
    atomic_signal_fence(memory_order_seq_cst);
    --*depth;
}

bool kt_lock_is_mine(enum kt_lock lock)
{
    return kt_this_thread()->lock_depths[lock] > 0;
}
