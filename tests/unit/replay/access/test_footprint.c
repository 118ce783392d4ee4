#include <stdlib.h>

#include "tests/unit/replay/access/made_up_bytes.h"

static struct kt_footprint footprint;

static void test_bits_become_accesses_with_the_same_bytes(void)
{
    size_t masked = 0, dense = 0;
    for (int round = 0; round < 5000; round++) {
        struct bytes bytes = any_bytes();
        kt_footprint_empty(&footprint);
        add_bytes(&footprint, &bytes, KT_ACCESS_WRITE);
        require_footprint(&footprint, KT_ACCESS_WRITE, BASE, bytes.has, WINDOW);
        KT_EACH (access, footprint)
            ++*(access->mask ? &masked : &dense);
    }
    CU_ASSERT(masked > 500 && dense > 500);
    kt_footprint_free(&footprint);
}

static void test_a_range_is_cut_at_the_edges_of_tiles(void)
{
    static bool expected[3 * KT_TILE_SIZE];
    const size_t tile = KT_TILE_SIZE;
    const size_t offsets[] = { 0, 1, tile - 1, tile, tile + 1, 2 * tile, 3 * tile - 1, 3 * tile };
    for (size_t first = 0; first < KT_COUNT(offsets); first++)
        for (size_t last = first; last < KT_COUNT(offsets); last++) {
            memset(expected, 0, sizeof(expected));
            memset(expected + offsets[first], true, offsets[last] - offsets[first]);
            kt_footprint_add_range(&footprint, EDGE + offsets[first], EDGE + offsets[last],
                                   KT_ACCESS_READ);
            require_footprint(&footprint, KT_ACCESS_READ, EDGE, expected, sizeof(expected));
            kt_footprint_free(&footprint);
        }
}

static uint64_t first_of(const struct bytes *a, const struct bytes *b, size_t from)
{
    for (size_t i = from; i < WINDOW; i++)
        if (a->has[i] && b->has[i])
            return BASE + i;
    return KT_NOWHERE;
}

static void compare_one(const struct kt_access *access)
{
    struct bytes bytes = bytes_of(access);
    size_t from = any_offset();
    REQUIRE(kt_access_next(access, BASE + from) == first_of(&bytes, &bytes, from));
    REQUIRE(kt_access_next(access, 0) == access->start);
    REQUIRE(kt_access_next(access, access->end) == KT_NOWHERE);
    for (size_t at = 0; at < WINDOW; at += 64) {
        uint64_t word = 0;
        for (size_t i = 0; i < 64; i++)
            word |= (uint64_t)bytes.has[at + i] << i;
        REQUIRE(kt_access_word(access, BASE + at) == word);
    }
    struct kt_access copy;
    REQUIRE(kt_access_copy(&copy, access));
    CU_ASSERT(copy.kind == access->kind && (!copy.mask || copy.mask != access->mask));
    CU_ASSERT(memcmp(bytes_of(&copy).has, bytes.has, WINDOW) == 0);
    free(copy.mask);
}

static void test_questions_about_accesses_have_the_answers_of_arrays(void)
{
    size_t covered_by_masks = 0;
    for (int round = 0; round < 4000; round++) {
        struct bytes first = any_bytes(), second = any_bytes();
        for (size_t i = 0; round % 2 && i < WINDOW; i++)
            second.has[i] &= first.has[i];
        kt_footprint_empty(&footprint);
        add_bytes(&footprint, &first, KT_ACCESS_READ);
        add_bytes(&footprint, &second, KT_ACCESS_WRITE);
        for (size_t turn = 0; turn < kt_min(footprint.count, 4); turn++) {
            const struct kt_access *a = &footprint.items[unit_below(footprint.count)],
                                   *b = &footprint.items[unit_below(footprint.count)];
            struct bytes in_a = bytes_of(a), in_b = bytes_of(b);
            bool covers = true;
            for (size_t i = 0; i < WINDOW; i++)
                covers &= in_a.has[i] || !in_b.has[i];
            compare_one(a);
            REQUIRE(kt_access_common(a, b) == first_of(&in_a, &in_b, 0));
            REQUIRE(kt_access_covers(a, b) == covers);
            covered_by_masks += covers && a->mask && a != b;
        }
    }
    CU_ASSERT(covered_by_masks > 100);
    kt_footprint_free(&footprint);
}

static void test_the_kinds_in_a_range_are_those_of_its_bytes(void)
{
    for (int round = 0; round < 2000; round++) {
        unsigned kinds[WINDOW] = { 0 }, expected = 0;
        kt_footprint_empty(&footprint);
        for (uint64_t count = unit_below(4); count; count--) {
            struct bytes bytes = any_bytes();
            unsigned kind = 1 + (unsigned)unit_below(2 * KT_ACCESS_BOUNDED - 1);
            add_bytes(&footprint, &bytes, kind);
            for (size_t i = 0; i < WINDOW; i++)
                kinds[i] |= bytes.has[i] ? kind : 0;
        }
        kt_footprint_sort(&footprint);
        for (size_t i = 1; i < footprint.count; i++)
            REQUIRE(footprint.items[i - 1].start <= footprint.items[i].start);
        size_t start = any_offset(), end = round % 2 ? any_offset() : start + unit_below(3);
        for (size_t i = start; i < kt_min(end, WINDOW); i++)
            expected |= kinds[i];
        REQUIRE(kt_footprint_kinds_in(&footprint, BASE + start, BASE + end) == expected);
    }
    kt_footprint_free(&footprint);
}

static void test_an_access_that_is_only_bounded_is_not_atomic(void)
{
    CU_ASSERT(kt_access_is_atomic(KT_ACCESS_ATOMIC | KT_ACCESS_EARLY));
    CU_ASSERT(!kt_access_is_atomic(KT_ACCESS_ATOMIC | KT_ACCESS_BOUNDED));
    CU_ASSERT(!kt_access_is_atomic(KT_ACCESS_WRITE | KT_ACCESS_STRONG));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_bits_become_accesses_with_the_same_bytes),
    TEST(test_a_range_is_cut_at_the_edges_of_tiles),
    TEST(test_questions_about_accesses_have_the_answers_of_arrays),
    TEST(test_the_kinds_in_a_range_are_those_of_its_bytes),
    TEST(test_an_access_that_is_only_bounded_is_not_atomic),
    CU_TEST_INFO_NULL,
};
