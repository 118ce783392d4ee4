#include <inttypes.h>
#include <stdio.h>

#include "common/util/numbers.h"
#include "tests/unit/unit.h"

#define ROUNDS 2000

static struct kt_error err;

static const char *spaces(void)
{
    static const char *const choices[] = { "", "", " ", "\t", "  ", "\r\n" };
    return choices[unit_below(KT_COUNT(choices))];
}

/* Numbers of every length are equally likely. */
static uint64_t any_number(void)
{
    return unit_random() >> unit_below(64);
}

static void test_digits_reach_exactly_64_bits(void)
{
    const char *largest = "18446744073709551615x", *beyond = "18446744073709551616", *rest = beyond;
    uint64_t value = 0;
    CU_ASSERT(kt_take_digits(&largest, &value) && value == UINT64_MAX && *largest == 'x');
    CU_ASSERT(!kt_take_digits(&rest, &value) && rest == beyond && value == UINT64_MAX);
    for (const char *const *text = (const char *[]){ "", " 1", "+1", "-1", "x", NULL }; *text;
         text++)
        EXPECT(!kt_take_digits(&(const char *){ *text }, &value), *text);
}

static void test_any_count_reads_back(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        char text[64];
        uint64_t written = kt_max(any_number(), 1), read = 0;
        snprintf(text, sizeof(text), "%s%" PRIu64 "%s", spaces(), written, spaces());
        EXPECT(kt_parse_count(text, &read, &err) == 0 && read == written, text);
    }
}

static void test_a_printed_size_reads_back_to_within_its_last_digit(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t written = any_number() >> 3, read = UINT64_MAX;
        struct kt_size_text size = kt_size_text(written);
        EXPECT(kt_parse_size(size.text, &read, &err) == 0, size.text);
        EXPECT(kt_max(read, written) - kt_min(read, written) <= written / 19, size.text);
    }
}

static void test_any_shape_reads_back_and_is_padded_with_ones(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        char text[128];
        uint32_t written[3] = { 1, 1, 1 }, read[3] = { 0 };
        for (size_t d = 0, rank = 1 + unit_below(3), used = 0; d < rank; d++) {
            written[d] = (uint32_t)kt_max(any_number() >> 32, 1);
            used += (size_t)sprintf(text + used, "%.*s%s%u%s", d ? 1 : 0, &"xX,"[unit_below(3)],
                                    spaces(), written[d], spaces());
        }
        EXPECT(kt_parse_shape(text, read, &err) == 0 && !memcmp(read, written, sizeof(read)), text);
    }
}

static void test_bad_shapes_and_tolerances_change_nothing(void)
{
    static const char *const shapes[] = {
        "", "0", "4x", "x4", "4 4", "1,2,3,4", "4294967296", "2x0"
    };
    static const char *const tolerances[] = { "", "%", "-1", "nan", "inf", "1,5", "1e300", "1%%" };
    uint32_t shape[3] = { 7, 7, 7 };
    double tolerance = 7;
    for (size_t i = 0; i < KT_COUNT(shapes); i++)
        EXPECT(kt_parse_shape(shapes[i], shape, &err) == -1 && shape[0] == 7, shapes[i]);
    for (size_t i = 0; i < KT_COUNT(tolerances); i++)
        EXPECT(kt_parse_tolerance(tolerances[i], &tolerance, &err) == -1 && tolerance == 7,
               tolerances[i]);
    CU_ASSERT(kt_parse_tolerance(" 50 % ", &tolerance, &err) == 0 && tolerance == 0.5);
    CU_ASSERT(kt_parse_tolerance("1e-3", &tolerance, &err) == 0 && tolerance == 1e-3);
}

static void test_a_list_holds_exactly_the_numbers_of_its_ranges(void)
{
    static struct kt_list list;
    for (int i = 0; i < ROUNDS; i++) {
        char text[256];
        bool wanted[64] = { false };
        uint64_t greatest = 0;
        for (size_t n = 0, count = 1 + unit_below(6), used = 0; n < count; n++) {
            uint64_t first = unit_below(60), last = first + unit_below(4);
            used += (size_t)sprintf(text + used, "%s%s%" PRIu64 "%s", n ? "," : "", spaces(), first,
                                    spaces());
            if (last > first)
                used += (size_t)sprintf(text + used, "-%s%" PRIu64, spaces(), last);
            memset(wanted + first, true, last - first + 1);
            greatest = kt_max(greatest, last);
        }
        EXPECT(kt_parse_list(text, 0, &list, &err) == 0 && kt_list_last(&list) == greatest, text);
        for (size_t n = 0; n < KT_COUNT(wanted); n++)
            EXPECT(kt_list_has(&list, n) == wanted[n], text);
        EXPECT((kt_parse_list(text, 1, &list, &err) == -1) == wanted[0], text);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_digits_reach_exactly_64_bits),
    TEST(test_any_count_reads_back),
    TEST(test_a_printed_size_reads_back_to_within_its_last_digit),
    TEST(test_any_shape_reads_back_and_is_padded_with_ones),
    TEST(test_bad_shapes_and_tolerances_change_nothing),
    TEST(test_a_list_holds_exactly_the_numbers_of_its_ranges),
    CU_TEST_INFO_NULL,
};
