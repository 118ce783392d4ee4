#include <string.h>

#include "replay/engine/placement.h"
#include "tests/unit/unit.h"

#define OLD 0x7f0000000000
#define NEW 0x7e0000000000

/* Two that touch and both moved, one behind them that stayed, and a function. */
static struct kt_span moves[] = {
    { OLD, OLD + 100, NEW },
    { OLD + 100, OLD + 200, NEW + 1000 },
    { OLD + 200, OLD + 300, OLD + 200 },
    { OLD + 400, OLD + 500, NEW + 2000 },
    { OLD + 600, OLD + 600, NEW + 3000 },
};
static const struct kt_placement placement = { .moves = { moves, KT_COUNT(moves), 0 } };

static void expect_translation(uint64_t word, uint64_t expected)
{
    uint64_t patches = word != expected;
    CU_ASSERT_EQUAL(kt_placement_patch(&placement, &word, sizeof(word), 8), patches);
    CU_ASSERT_EQUAL(word, expected);
}

static void test_pointers_keep_their_offsets(void)
{
    expect_translation(OLD, NEW);
    expect_translation(OLD + 99, NEW + 99);
    expect_translation(OLD + 500, NEW + 2100);
    expect_translation(OLD + 600, NEW + 3000);
}

static void test_a_start_wins_over_an_end(void)
{
    expect_translation(OLD + 100, NEW + 1000);
    expect_translation(OLD + 200, OLD + 200);
}

static void test_other_words_are_left_alone(void)
{
    const uint64_t words[] = { 0, OLD - 1, OLD + 250, OLD + 399, OLD + 501, OLD + 601, UINT64_MAX };
    for (size_t i = 0; i < KT_COUNT(words); i++)
        expect_translation(words[i], words[i]);
    CU_ASSERT_EQUAL(kt_placement_patch(&(struct kt_placement){ 0 }, &(uint64_t){ OLD }, 8, 8), 0);
}

static void test_only_whole_words_at_the_step_are_patched(void)
{
    unsigned char data[20] = { 0 };
    const uint64_t before[] = { OLD, OLD + 1 }, after[] = { NEW, NEW + 1 };
    memcpy(data + 4, before, sizeof(before));
    CU_ASSERT_EQUAL(kt_placement_patch(&placement, data, sizeof(data), 8), 0);
    CU_ASSERT_EQUAL(kt_placement_patch(&placement, data, 11, 4), 0);
    CU_ASSERT_EQUAL(kt_placement_patch(&placement, data, sizeof(data), 4), 2);
    CU_ASSERT(kt_all_zero(data, 4) && memcmp(data + 4, after, sizeof(after)) == 0);
}

static void test_a_pointer_is_translated_once(void)
{
    struct kt_span swap[] = { { OLD, OLD + 8, OLD + 64 }, { OLD + 64, OLD + 72, OLD } };
    uint64_t words[] = { OLD, OLD + 64 };
    struct kt_placement swapped = { .moves = { swap, KT_COUNT(swap), 0 } };
    CU_ASSERT_EQUAL(kt_placement_patch(&swapped, words, sizeof(words), 4), 2);
    CU_ASSERT(words[0] == OLD + 64 && words[1] == OLD);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_pointers_keep_their_offsets),  TEST(test_a_start_wins_over_an_end),
    TEST(test_other_words_are_left_alone),   TEST(test_only_whole_words_at_the_step_are_patched),
    TEST(test_a_pointer_is_translated_once), CU_TEST_INFO_NULL,
};
