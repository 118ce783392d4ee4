#include "common/util/map.h"
#include "tests/unit/unit.h"

static void test_empty_map_holds_nothing(void)
{
    struct kt_map map = { 0 };
    CU_ASSERT_PTR_NULL(kt_map_find(&map, 0, 0));
    CU_ASSERT_PTR_NULL(kt_map_next(&map, NULL));
    REQUIRE(kt_map_put(&map, 0, 0));
    kt_map_clear(&map);
    CU_ASSERT_PTR_NULL(kt_map_find(&map, 0, 0));
}

/* model[key] is 0 for a key that is absent. Keys look like addresses: their low bits are equal. */
static void compare_with_model(size_t keys)
{
    uint64_t model[1024] = { 0 };
    struct kt_map map = { 0 };
    size_t count = 0, visited = 0;
    for (uint64_t step = 1; step <= 50000; step++) {
        uint64_t key = unit_below(keys), a = key / 4 << 21, b = key % 4;
        struct kt_map_entry *entry = kt_map_find(&map, a, b);
        REQUIRE(entry ? model[key] && entry->number == model[key] : !model[key]);
        if (entry && unit_below(2)) {
            kt_map_remove(&map, entry);
            model[key] = 0;
            count--;
        } else {
            REQUIRE((entry = kt_map_put(&map, a, b)) && entry->number == model[key]);
            count += !model[key];
            entry->number = model[key] = step;
        }
        REQUIRE(map.count == count);
    }
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&map, e)); visited++)
        CU_ASSERT_EQUAL(e->number, model[(e->a >> 21) * 4 + e->b]);
    CU_ASSERT_EQUAL(visited, count);
    kt_map_clear(&map);
}

static void test_puts_and_removals_agree_with_a_model(void)
{
    for (size_t keys = 4; keys <= 1024; keys *= 2)
        compare_with_model(keys);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_empty_map_holds_nothing),
    TEST(test_puts_and_removals_agree_with_a_model),
    CU_TEST_INFO_NULL,
};
