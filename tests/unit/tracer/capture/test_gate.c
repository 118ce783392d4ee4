#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "tracer/capture/gate.h"

static atomic_bool passed, could_close, waiting;

/* The gate's one call of this shows that a thread has joined its queue. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *until)
{
    (void)condition, (void)until;
    waiting = true;
    pthread_mutex_unlock(mutex);
    usleep(1000); /* a wait may end at any time */
    return pthread_mutex_lock(mutex);
}

static void *pass_through(void *unused)
{
    (void)unused;
    kt_gate_enter();
    passed = true;
    could_close = kt_gate_close();
    if (could_close)
        kt_gate_open();
    kt_gate_leave();
    return NULL;
}

static pthread_t close_on_a_thread(void)
{
    pthread_t thread = 0;
    passed = could_close = waiting = false;
    kt_gate_enter();
    CU_ASSERT(kt_gate_close() && kt_gate_drain(KT_SECOND));
    CU_ASSERT(pthread_create(&thread, NULL, pass_through, NULL) == 0);
    return thread;
}

static void test_gate_holds_other_threads_until_it_opens(void)
{
    pthread_t thread = close_on_a_thread();
    kt_gate_begin_launch(3600 * KT_SECOND);
    usleep(120000);
    CU_ASSERT(kt_gate_end_launch() && !passed);
    kt_gate_open();
    kt_gate_leave();
    pthread_join(thread, NULL);
    CU_ASSERT(passed && could_close);
}

static void test_gate_gives_way_to_a_launch_that_waits_for_another_thread(void)
{
    pthread_t thread = close_on_a_thread();
    kt_gate_begin_launch(KT_MILLISECOND);
    pthread_join(thread, NULL);
    CU_ASSERT(passed && !could_close);
    CU_ASSERT_FALSE(kt_gate_end_launch());
    kt_gate_open();
    kt_gate_leave();
}

static void test_gate_lets_a_waiting_thread_in_before_one_that_comes_straight_back(void)
{
    pthread_t thread = close_on_a_thread();
    while (!waiting)
        usleep(1000);
    kt_gate_open();
    CU_ASSERT(kt_gate_close() && kt_gate_drain(10 * KT_SECOND));
    CU_ASSERT(passed);
    kt_gate_open();
    kt_gate_leave();
    pthread_join(thread, NULL);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_gate_holds_other_threads_until_it_opens),
    TEST(test_gate_gives_way_to_a_launch_that_waits_for_another_thread),
    TEST(test_gate_lets_a_waiting_thread_in_before_one_that_comes_straight_back),
    CU_TEST_INFO_NULL,
};
