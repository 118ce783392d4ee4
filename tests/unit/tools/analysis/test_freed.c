#include <stdlib.h>

#include "tests/unit/unit.h"
#include "tools/analysis/freed.h"

static void follow(struct kt_freed *freed, struct kt_event_row event)
{
    REQUIRE(kt_freed_follow(freed, &event, &(struct kt_error){ 0 }) == 0);
}

static void test_each_address_leads_to_its_latest_free_unless_it_was_allocated_again(void)
{
    enum { SPACE = 200 };
    uint64_t model[SPACE] = { 0 }; /* the step that freed each byte, or 0 */
    struct kt_freed freed = { 0 };
    for (uint64_t step = 1; step <= 2000; step++) {
        uint64_t address = unit_below(SPACE), bytes = kt_min(unit_below(40), SPACE - address);
        bool frees = unit_below(2), fails = !unit_below(8);
        follow(&freed, (struct kt_event_row){ .kind = frees ? KT_EVENT_FREE : KT_EVENT_ALLOC,
                                              .call.status = fails,
                                              .after_launch = step,
                                              .address = address,
                                              .bytes = bytes });
        for (uint64_t at = address; !fails && at < address + bytes; at++)
            model[at] = frees ? step : 0;
        for (uint64_t at = 0; at < SPACE; at++) {
            const struct kt_free *call = kt_freed_find(&freed, at);
            REQUIRE((call ? call->after_launch : 0) == model[at]);
        }
    }
    free(freed.ranges.items);
}

static void test_old_frees_are_forgotten_and_recent_ones_are_kept(void)
{
    const uint64_t count = 100000;
    struct kt_freed freed = { 0 };
    for (uint64_t i = 1; i <= count; i++)
        follow(&freed,
               (struct kt_event_row){ .kind = KT_EVENT_FREE, .address = 2 * i, .bytes = 1 });
    CU_ASSERT(freed.ranges.count < count / 4);
    CU_ASSERT_PTR_NULL(kt_freed_find(&freed, 2));
    CU_ASSERT_PTR_NOT_NULL(kt_freed_find(&freed, 2 * (count - 1000)));
    free(freed.ranges.items);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_each_address_leads_to_its_latest_free_unless_it_was_allocated_again),
    TEST(test_old_frees_are_forgotten_and_recent_ones_are_kept),
    CU_TEST_INFO_NULL,
};
