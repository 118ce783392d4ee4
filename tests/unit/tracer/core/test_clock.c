#include "tests/unit/unit.h"
#include "tracer/core/clock.h"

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

const CU_TestInfo unit_tests[] = {
    TEST(test_quick_clock_follows_the_system_clock_and_never_runs_backwards),
    CU_TEST_INFO_NULL,
};
