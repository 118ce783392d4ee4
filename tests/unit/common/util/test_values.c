#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/values.h"
#include "tests/unit/unit.h"

static void test_extremes_have_their_usual_text(void)
{
    static const struct {
        enum kt_type type;
        uint64_t bits;
        const char *text;
    } rows[] = {
        { KT_U8, 0x1ff, "255" },
        { KT_I8, 0x80, "-128" },
        { KT_U16, 0xffff, "65535" },
        { KT_I16, 0x8000, "-32768" },
        { KT_U32, UINT32_MAX, "4294967295" },
        { KT_I32, 0x80000000, "-2147483648" },
        { KT_U64, UINT64_MAX, "18446744073709551615" },
        { KT_I64, INT64_MAX, "9223372036854775807" },
        { KT_I64, 1ULL << 63, "-9223372036854775808" },
        { KT_F32, 0x80000000, "-0.0" },
        { KT_F32, 0x3dcccccd, "0.1" },
        { KT_F32, 0xffc00001, "NaN" },
        { KT_F64, 0xfffULL << 52, "-Infinity" },
        { KT_F16, 0x7bff, "65504.0" },
        { KT_F16, 0x8000, "-0.0" },
        { KT_F16, 0x7c00, "Infinity" },
        { KT_F16, 0x7c01, "NaN" },
        { KT_BF16, 0xbfc0, "-1.5" },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(strcmp(kt_value_text(rows[i].type, &rows[i].bits).text, rows[i].text) == 0,
               rows[i].text);
}

static void expect_round_trip(enum kt_type type, const void *bits, double value)
{
    struct kt_value_text out = kt_value_text(type, bits);
    double back = type == KT_F64 ? strtod(out.text, NULL) : strtof(out.text, NULL);
    EXPECT(isnan(value) ? isnan(back) : back == value && !signbit(back) == !signbit(value),
           out.text);
    EXPECT(isfinite(value) ? out.finite && strpbrk(out.text, ".e") : !out.finite, out.text);
}

static void test_random_floats_read_back_the_same(void)
{
    for (int i = 0; i < 50000; i++) {
        float narrow;
        double wide;
        unit_fill(&narrow, sizeof(narrow));
        unit_fill(&wide, sizeof(wide));
        expect_round_trip(KT_F32, &narrow, narrow);
        expect_round_trip(KT_F64, &wide, wide);
    }
}

static void test_every_bfloat_reads_back_the_same(void)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        float value;
        memcpy(&value, &(uint32_t){ bits << 16 }, sizeof(value));
        expect_round_trip(KT_BF16, &bits, value);
    }
}

static void test_every_finite_half_reads_back_the_same(void)
{
    double value = 0, step = 0x1p-24;
    for (uint32_t bits = 0; bits < 0x7c00; bits++) {
        expect_round_trip(KT_F16, &bits, value);
        expect_round_trip(KT_F16, &(uint32_t){ bits | 0x8000 }, -value);
        step *= bits >= 2048 && bits % 1024 == 0 ? 2 : 1;
        value += step;
    }
}

static void test_every_small_value_is_the_nearest_to_its_own_number(void)
{
    static const enum kt_type types[] = { KT_U8,   KT_I8,   KT_U16, KT_I16,
                                          KT_E4M3, KT_E5M2, KT_F16, KT_BF16 };
    for (size_t i = 0; i < KT_COUNT(types); i++)
        for (uint32_t bits = 0; !(bits >> 8 * kt_type_size(types[i])); bits++) {
            uint32_t back = 0;
            double number = kt_value_number(types[i], &bits);
            bool fits = kt_value_of_number(types[i], number, &back);
            EXPECT(fits && (isnan(number) ? isnan(kt_value_number(types[i], &back)) : back == bits),
                   kt_type_name(types[i]));
        }
}

static void test_random_numbers_round_to_the_nearest_bfloat_and_ties_to_even(void)
{
    for (int i = 0; i < 20000; i++) {
        uint32_t bits = (uint32_t)unit_below(0x7f7f0000), back = 0;
        float number;
        bits = i % 4 ? bits : (bits & 0xffff0000) | 0x8000;
        memcpy(&number, &bits, sizeof(number));
        CU_ASSERT(kt_value_of_number(KT_BF16, number, &back));
        CU_ASSERT_EQUAL(back, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
}

static void test_numbers_beyond_a_type_are_refused(void)
{
    static const struct {
        enum kt_type type;
        double inside, outside;
    } rows[] = {
        { KT_U8, 255, 256 },
        { KT_U8, -0.0, -1 },
        { KT_I8, -128, -129 },
        { KT_I32, 2147483647, 2147483648 },
        { KT_I32, 1, 1.5 },
        { KT_I32, 0, NAN },
        { KT_U64, 0x1.fffffffffffffp63, 0x1p64 },
        { KT_I64, -0x1p63, 0x1p63 },
        { KT_I64, 0, -INFINITY },
        { KT_E4M3, 463, 465 },
        { KT_E4M3, NAN, INFINITY },
        { KT_E5M2, 61439, 61440 },
        { KT_F16, -65519, -65520 },
        { KT_F32, 0x1.fffffefp127, 0x1.ffffffp127 },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        uint64_t bits;
        EXPECT(kt_value_of_number(rows[i].type, rows[i].inside, &bits) &&
                   !kt_value_of_number(rows[i].type, rows[i].outside, &bits),
               kt_type_name(rows[i].type));
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_extremes_have_their_usual_text),
    TEST(test_random_floats_read_back_the_same),
    TEST(test_every_bfloat_reads_back_the_same),
    TEST(test_every_finite_half_reads_back_the_same),
    TEST(test_every_small_value_is_the_nearest_to_its_own_number),
    TEST(test_random_numbers_round_to_the_nearest_bfloat_and_ties_to_even),
    TEST(test_numbers_beyond_a_type_are_refused),
    CU_TEST_INFO_NULL,
};
