#include "common/format/triton_source.h"
#include "tests/unit/unit.h"

#define SETTINGS                                                                                   \
    "about\tfunction\tscaled\n"                                                                    \
    "constexpr\tBLOCK\t1024\n"                                                                     \
    "constexpr\tSHIFT\t-3\n"                                                                       \
    "constexpr\tEVEN\tTrue\n"                                                                      \
    "constexpr\tSCALE\t0.5\n"                                                                      \
    "constexpr\tHUGE\t9223372036854775808\n"                                                       \
    "option\tnum_warps\t8\n"                                                                       \
    "line\t1\t\tcubin\t0\t1\n"

static const struct kt_digest digests[] = { { 1, 2 }, { 3, 4 }, { 5, 6 } };

static struct kt_blob cubin(size_t index)
{
    return (struct kt_blob){ .digests = &digests[index], .size = 100 };
}

static void add(struct kt_capture *capture, size_t index, const char *text)
{
    REQUIRE(kt_triton_source_add(capture, cubin(index),
                                 (struct kt_triton_source){ text, strlen(text) }));
}

static void test_recorded_values_are_integers_and_bools_by_name(void)
{
    static const struct {
        const char *name;
        bool known;
        int64_t value;
    } rows[] = { { "BLOCK", true, 1024 },  { "SHIFT", true, -3 },   { "EVEN", true, 1 },
                 { "num_warps", true, 8 }, { "SCALE", false, 0 },   { "HUGE", false, 0 },
                 { "BLOC", false, 0 },     { "function", false, 0 } };
    struct kt_capture capture = { 0 };
    add(&capture, 0, SETTINGS);
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        int64_t value = 0;
        EXPECT(kt_triton_recorded_value(&capture, rows[i].name, &value) == rows[i].known &&
                   value == rows[i].value,
               rows[i].name);
    }
    kt_capture_clear(&capture);
}

static void test_each_cubin_finds_only_its_own_source(void)
{
    struct kt_capture capture = { 0 };
    add(&capture, 0, SETTINGS);
    add(&capture, 1, "about\tlack\tnone\n");
    struct kt_triton_source first = kt_triton_source_of_cubin(&capture, cubin(0)),
                            second = kt_triton_source_of_cubin(&capture, cubin(1));
    CU_ASSERT(first.size == strlen(SETTINGS) && kt_triton_has_text(first));
    CU_ASSERT_STRING_EQUAL(kt_triton_about(first, "lack").text, "");
    CU_ASSERT_STRING_EQUAL(kt_triton_about(second, "lack").text, "none");
    CU_ASSERT(!kt_triton_has_text(second));
    CU_ASSERT_EQUAL(kt_triton_source_of_cubin(&capture, cubin(2)).size, 0);
    kt_capture_clear(&capture);
}

static void test_a_damaged_table_is_read_within_its_bounds(void)
{
    for (int round = 0; round < 5000; round++) {
        struct kt_capture capture = { 0 };
        struct kt_triton_field field;
        add(&capture, 0, SETTINGS);
        for (uint64_t edits = unit_below(6); edits--;)
            capture.triton.items[unit_below(capture.triton.count)] =
                (uint8_t) "\t\n09-x"[unit_below(7)];
        capture.triton.count -= unit_below(2) * unit_below(capture.triton.count);
        const char *end = (const char *)capture.triton.items + capture.triton.count;
        struct kt_triton_source rest = kt_triton_source_of(&capture);
        REQUIRE(!rest.size || rest.text + rest.size <= end);
        while (kt_triton_next(&rest, "constexpr", &field))
            REQUIRE(field.name_length >= 0 && field.value_length >= 0 &&
                    field.value + field.value_length <= end);
        kt_triton_recorded_value(&capture, "BLOCK", &(int64_t){ 0 });
        kt_capture_clear(&capture);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_recorded_values_are_integers_and_bools_by_name),
    TEST(test_each_cubin_finds_only_its_own_source),
    TEST(test_a_damaged_table_is_read_within_its_bounds),
    CU_TEST_INFO_NULL,
};
