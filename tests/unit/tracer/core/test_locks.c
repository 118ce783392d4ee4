#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "tracer/core/locks.h"

#define THREADS 8
#define TURNS 20000

static volatile uint64_t turns;
static atomic_bool changed_errno;

/* A holder sometimes sleeps, so that the others go to sleep too. */
static void *take_turns(void *unused)
{
    (void)unused;
    for (int i = 0; i < TURNS; i++) {
        errno = EDOM;
        kt_lock(KT_LOCK_LINK);
        if (errno != EDOM)
            changed_errno = true;
        uint64_t before = turns;
        if (i % 2000 == 0)
            usleep(2000);
        turns = before + 1;
        kt_unlock(KT_LOCK_LINK);
    }
    return NULL;
}

static void test_lock_admits_one_thread_at_a_time_and_keeps_errno(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, take_turns, NULL) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CU_ASSERT_EQUAL(turns, (uint64_t)THREADS * TURNS);
    CU_ASSERT_FALSE(changed_errno);
}

static void test_lock_lets_its_holder_pass_and_stays_held(void)
{
    CU_ASSERT(kt_lock(KT_LOCK_LINK));
    CU_ASSERT_FALSE(kt_lock(KT_LOCK_LINK));
    kt_unlock(KT_LOCK_LINK);
    CU_ASSERT(kt_lock_is_mine(KT_LOCK_LINK));
    kt_unlock(KT_LOCK_LINK);
    CU_ASSERT_FALSE(kt_lock_is_mine(KT_LOCK_LINK));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_lock_admits_one_thread_at_a_time_and_keeps_errno),
    TEST(test_lock_lets_its_holder_pass_and_stays_held),
    CU_TEST_INFO_NULL,
};
