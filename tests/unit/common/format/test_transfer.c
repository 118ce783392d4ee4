#include "common/format/transfer.h"
#include "tests/unit/unit.h"

#define BASE 4096
#define ROOM 2048

static struct kt_transfer any_transfer(void)
{
    struct kt_transfer t = { .address = BASE,
                             .width = 1 + unit_below(9),
                             .height = 1 + unit_below(5),
                             .depth = 1 + unit_below(4) };
    t.pitch = unit_below(14);
    t.slice_pitch = unit_below(80);
    return t;
}

/* Numbers the bytes that a transfer writes, from 1. Returns false unless each lies above the last.
 */
static bool walk(const struct kt_transfer *t, uint64_t numbers[ROOM], uint64_t *span)
{
    uint64_t count = *span = 0;
    for (uint64_t z = 0; z < t->depth; z++)
        for (uint64_t y = 0; y < t->height; y++)
            for (uint64_t x = 0; x < t->width; x++) {
                uint64_t offset = z * t->slice_pitch + y * t->pitch + x;
                if (offset < *span)
                    return false;
                numbers[offset] = ++count;
                *span = offset + 1;
            }
    return true;
}

static void test_its_geometry_is_that_of_three_loops(void)
{
    int valid = 0;
    for (int round = 0; round < 5000; round++) {
        struct kt_transfer t = any_transfer();
        struct kt_transfer_end end = kt_transfer_destination(&t);
        uint64_t numbers[ROOM] = { 0 }, span, index;
        bool is_in_order = walk(&t, numbers, &span);
        REQUIRE(kt_transfer_is_valid(&t, end) == is_in_order);
        if (!is_in_order)
            continue;
        valid++;
        REQUIRE(kt_transfer_span(&t, end) == span);
        REQUIRE(!kt_transfer_index_of(&t, end, BASE - 1, &index));
        for (uint64_t offset = 0; offset < span + 100; offset++) {
            bool is_written = kt_transfer_index_of(&t, end, BASE + offset, &index);
            REQUIRE(is_written ? index + 1 == numbers[offset] : !numbers[offset]);
            REQUIRE(!is_written || kt_transfer_address_of(&t, end, index) == BASE + offset);
        }
    }
    CU_ASSERT(valid > 1000);
}

static void test_sizes_that_overflow_are_not_valid(void)
{
    const uint64_t huge = 1ULL << 63;
    const struct kt_transfer transfers[] = {
        { .address = BASE, .width = 0, .height = 1, .depth = 1 },
        { .address = BASE, .width = UINT64_MAX, .height = 1, .depth = 1 },
        { .address = UINT64_MAX, .width = 2, .height = 1, .depth = 1 },
        { .address = BASE, .width = 1, .height = 3, .depth = 1, .pitch = huge },
        { .address = BASE, .width = 1, .height = huge + 1, .depth = 1, .pitch = 2 },
        { .address = BASE, .width = 1, .height = 1, .depth = 3, .slice_pitch = huge },
    };
    for (size_t i = 0; i < KT_COUNT(transfers); i++)
        CU_ASSERT(!kt_transfer_is_valid(&transfers[i], kt_transfer_destination(&transfers[i])));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_its_geometry_is_that_of_three_loops),
    TEST(test_sizes_that_overflow_are_not_valid),
    CU_TEST_INFO_NULL,
};
