#include <stdlib.h>

#include "tests/unit/unit.h"
#include "tracer/capture/zones.h"

static void test_zones_hold_exactly_what_was_added(void)
{
    for (int trial = 0; trial < 200; trial++) {
        bool is_added[256] = { false };
        struct kt_zones zones = { 0 };
        for (uint64_t last = unit_below(20); last < KT_COUNT(is_added); last += unit_below(20)) {
            uint64_t first = last - kt_min(last, unit_below(trial % 2 ? 8 : 40));
            REQUIRE(kt_zones_add(&zones, (struct kt_zone){ first, last }));
            memset(&is_added[first], true, last - first + 1);
        }
        for (uint64_t address = 0; address < KT_COUNT(is_added); address++)
            CU_ASSERT_EQUAL(kt_zones_hold(&zones, address), is_added[address]);
        for (size_t i = 1; i < zones.count; i++)
            CU_ASSERT(zones.items[i - 1].last + 1 < zones.items[i].first);
        free(zones.items);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_zones_hold_exactly_what_was_added),
    CU_TEST_INFO_NULL,
};
