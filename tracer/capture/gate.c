#include "tracer/capture/gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/util/steady_condition.h"
#include "tracer/core/thread.h"

#define BREACHED 1

/* A thread that waits for its turn. It lives on that thread's stack. */
struct waiter {
    TAILQ_ENTRY(waiter) link;
    pthread_cond_t wake;
    bool has_turn;
};

/* One thread at a time has the turn. A capture keeps it for as long as the gate is closed. It is
 * handed on in order of arrival, because a plain mutex would go straight back to a thread that
 * launches without a pause, and starve the others. The lock guards the queue and `turn_taken`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, waiter) queue = TAILQ_HEAD_INITIALIZER(queue);
static atomic_bool turn_taken, closed, abandoned;
static atomic_int inside;
/* During a capture's launch this is the time at which the gate gives way, or BREACHED once it has.
 * At other times it is 0. */
static atomic_uint_fast64_t gives_way_at;

static bool gives_way(void)
{
    uint64_t at = gives_way_at;
    return abandoned || (at && kt_steady_clock() >= at &&
                         atomic_compare_exchange_strong(&gives_way_at, &at, BREACHED));
}

KT_RARE static bool await_turn(void)
{
    struct waiter self;
    kt_steady_condition_init(&self.wake);
    self.has_turn = false;
    TAILQ_INSERT_TAIL(&queue, &self, link);
    while (!self.has_turn && !gives_way())
        kt_steady_condition_wait(&self.wake, &lock, 50 * KT_MILLISECOND);
    if (!self.has_turn)
        TAILQ_REMOVE(&queue, &self, link);
    pthread_cond_destroy(&self.wake);
    return self.has_turn;
}

/* Returns false if the gate gave way first. */
static bool take_turn(void)
{
    if (abandoned)
        return false;
    pthread_mutex_lock(&lock);
    bool has_turn = !atomic_exchange(&turn_taken, true) || await_turn();
    pthread_mutex_unlock(&lock);
    return has_turn;
}

static void pass_turn(void)
{
    pthread_mutex_lock(&lock);
    struct waiter *next = TAILQ_FIRST(&queue);
    if (next) {
        TAILQ_REMOVE(&queue, next, link);
        next->has_turn = true;
        pthread_cond_signal(&next->wake);
    } else {
        turn_taken = false;
    }
    pthread_mutex_unlock(&lock);
}

void kt_gate_enter(void)
{
    inside++;
    if (!closed)
        return;
    inside--;
    bool has_turn = take_turn();
    inside++;
    if (has_turn)
        pass_turn();
}

void kt_gate_leave(void)
{
    inside--;
}

bool kt_gate_close(void)
{
    inside--;
    if (!take_turn()) {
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
    /* A full barrier would wait here for the records that have just been sent. */
    atomic_store_explicit(&gives_way_at, kt_steady_clock() + limit, memory_order_release);
}

bool kt_gate_end_launch(void)
{
    return atomic_exchange(&gives_way_at, 0) != BREACHED;
}

void kt_gate_open(void)
{
    closed = false;
    inside++;
    pass_turn();
}

bool kt_gate_await_open(uint64_t limit)
{
    uint64_t start = kt_steady_clock();
    /* An abandoned turn is never passed on, so then only a closed gate shows a capture. */
    const atomic_bool *busy = abandoned ? &closed : &turn_taken;
    while (*busy) {
        if (kt_steady_clock() - start >= limit || (!abandoned && gives_way()))
            return false;
        kt_poll_pause(start);
    }
    return true;
}

void kt_gate_abandon(void)
{
    abandoned = true;
}
