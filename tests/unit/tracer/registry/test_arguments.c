#include "tests/unit/unit.h"
#include "tracer/registry/arguments.h"

static void test_scan_finds_unaligned_words_and_stays_within_each_argument(void)
{
    /* An int, a packed struct of an int and a pointer, a null pointer, and a pointer. */
    const struct kt_parameter parameters[] = { { 0, 4 }, { 4, 12 }, { 16, 8 }, { 24, 8 } };
    const uint32_t bytes[] = { 9, 0, 0x1000, 0x7f00, 0, 0, 0x2000, 0x7f00 };
    const struct {
        uint32_t argument, offset;
        uint64_t word;
    } expected[] = { { 1, 0, 0x100000000000 }, { 1, 4, 0x7f0000001000 }, { 3, 0, 0x7f0000002000 } };
    struct kt_argument_scan scan = { .parameters = parameters,
                                     .parameter_count = KT_COUNT(parameters),
                                     .bytes = (const unsigned char *)bytes };
    for (size_t i = 0; i < KT_COUNT(expected); i++) {
        REQUIRE(kt_argument_scan_next(&scan));
        CU_ASSERT_EQUAL(scan.argument, expected[i].argument);
        CU_ASSERT_EQUAL(scan.offset, expected[i].offset);
        CU_ASSERT_EQUAL(scan.word, expected[i].word);
    }
    CU_ASSERT_FALSE(kt_argument_scan_next(&scan));
}

static void test_scan_of_no_arguments_finds_nothing(void)
{
    CU_ASSERT_FALSE(kt_argument_scan_next(&(struct kt_argument_scan){ 0 }));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_scan_finds_unaligned_words_and_stays_within_each_argument),
    TEST(test_scan_of_no_arguments_finds_nothing),
    CU_TEST_INFO_NULL,
};
