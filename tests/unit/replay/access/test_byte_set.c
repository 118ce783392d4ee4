#include "replay/access/byte_set.h"
#include "tests/unit/replay/access/made_up_bytes.h"

/* The two tiles that the window lies in, and one more. */
#define START (EDGE - KT_TILE_SIZE)
#define SIZE (3 * KT_TILE_SIZE)

static struct twin {
    struct kt_byte_set set;
    bool has[SIZE];
} twins[2];
static struct kt_footprint footprint;

static uint64_t any_address(void)
{
    return unit_below(2) ? START + unit_below(4) * KT_TILE_SIZE : BASE + any_offset();
}

static void put_any_range(struct twin *twin)
{
    uint64_t a = any_address(), b = any_address(), start = kt_min(a, b), end = kt_max(a, b);
    bool is_in = unit_below(2);
    kt_byte_set_put_range(&twin->set, start, end, is_in);
    memset(twin->has + (start - START), is_in, end - start);
}

static void require_first(const struct twin *twin, const struct kt_access *access)
{
    uint64_t first = access->start;
    while (first < access->end && !(twin->has[first - START] && access_has(access, first)))
        first++;
    REQUIRE(kt_byte_set_first(&twin->set, access) == (first < access->end ? first : KT_NOWHERE));
}

static void change_by_accesses(struct twin *twin, const struct twin *other)
{
    enum { REMOVE, ADD, ADD_COMMON } change = unit_below(3);
    struct bytes bytes = any_bytes();
    kt_footprint_empty(&footprint);
    add_bytes(&footprint, &bytes, KT_ACCESS_READ);
    KT_EACH (access, footprint) {
        require_first(twin, access);
        if (change == ADD_COMMON)
            kt_byte_set_add_common(&twin->set, &other->set, access);
        else
            kt_byte_set_put(&twin->set, access, change == ADD);
    }
    for (size_t i = 0, at = BASE - START; i < WINDOW; i++, at++)
        if (bytes.has[i] && (change != ADD_COMMON || other->has[at]))
            twin->has[at] = change != REMOVE;
}

static void test_a_set_holds_what_an_array_would(void)
{
    for (int round = 0; round < 60; round++) {
        for (int turn = 0; turn < 60; turn++) {
            size_t which = unit_below(2);
            if (unit_below(4))
                change_by_accesses(&twins[which], &twins[!which]);
            else
                put_any_range(&twins[which]);
        }
        for (struct twin *twin = twins; twin < twins + KT_COUNT(twins); twin++) {
            kt_footprint_empty(&footprint);
            kt_byte_set_list(&twin->set, KT_ACCESS_WRITE, &footprint);
            require_footprint(&footprint, KT_ACCESS_WRITE, START, twin->has, SIZE);
            kt_byte_set_free(&twin->set);
            memset(twin->has, 0, SIZE);
        }
    }
    kt_footprint_free(&footprint);
}

static void test_a_large_range_is_added_and_removed_whole(void)
{
    struct kt_byte_set set = { 0 };
    uint64_t total = 0;
    kt_byte_set_put_range(&set, EDGE - 1, EDGE + KT_GIB + 1, true);
    kt_byte_set_list(&set, KT_ACCESS_READ, &footprint);
    KT_EACH (access, footprint)
        total += access->end - access->start;
    CU_ASSERT_EQUAL(total, KT_GIB + 2);
    kt_footprint_empty(&footprint);
    kt_byte_set_put_range(&set, EDGE - 1, EDGE + KT_GIB + 1, false);
    kt_byte_set_list(&set, KT_ACCESS_READ, &footprint);
    CU_ASSERT_EQUAL(footprint.count, 0);
    kt_footprint_free(&footprint);
    kt_byte_set_free(&set);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_set_holds_what_an_array_would),
    TEST(test_a_large_range_is_added_and_removed_whole),
    CU_TEST_INFO_NULL,
};
