#include "tests/unit/unit.h"
#include "tracer/core/clock.h"
#include "tracer/core/thread.h"

static void test_quick_clock_follows_the_system_clock_and_never_runs_backwards(void)
{
    const uint64_t slack = KT_MILLISECOND, start = kt_steady_clock();
    uint64_t previous = 0, strays = 0;
    while (kt_steady_clock() - start < 100 * KT_MILLISECOND) {
        uint64_t before = kt_wall_clock(), now = kt_quick_clock(), after = kt_wall_clock();
        strays += now < previous || now + slack < before || now > after + slack;
        previous = now;
    }
    CU_ASSERT_EQUAL(strays, 0);
}

/* Only there does ktrace count time by itself. */
#ifdef __x86_64__
static void test_quick_clock_never_repeats_a_time_even_after_it_ran_ahead(void)
{
    struct kt_cycle_clock *clock = &kt_this_thread()->clock;
    uint64_t previous = 0, repeats = 0;
    for (int i = 0; i < 1000000; i++) {
        /* A thread that is preempted while it calibrates gets such a rate. */
        clock->rate = UINT32_MAX;
        uint64_t now = kt_quick_clock();
        repeats += now == previous;
        previous = now;
    }
    CU_ASSERT_EQUAL(repeats, 0);
}
#endif

const CU_TestInfo unit_tests[] = {
    TEST(test_quick_clock_follows_the_system_clock_and_never_runs_backwards),
#ifdef __x86_64__
    TEST(test_quick_clock_never_repeats_a_time_even_after_it_ran_ahead),
#endif
    CU_TEST_INFO_NULL,
};
