#include <stdlib.h>
#include <string.h>

#include "common/config/environment.h"
#include "common/config/options.h"
#include "tests/unit/unit.h"

static struct kt_options options;
static struct kt_error err;

static int set(const char *name, const char *text)
{
    return kt_options_set(&options, kt_option_named(name), text, &err);
}

static void test_sizes_take_any_unit_case_and_spacing(void)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } rows[] = {
        { "0", 0 },
        { "17", 17 },
        { "17 b", 17 },
        { "2GB", 2 * KT_GIB },
        { "2 GiB", 2 * KT_GIB },
        { " 2g\r\n", 2 * KT_GIB },
        { "1.5M", 1536 * KT_KIB },
        { ".5k", 512 },
        { "3\tTIB", 3072 * KT_GIB },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        uint64_t bytes = 1;
        EXPECT(kt_parse_size(rows[i].text, &bytes, &err) == 0 && bytes == rows[i].bytes,
               rows[i].text);
    }
}

static void test_times_take_seconds_by_default(void)
{
    static const struct {
        const char *text;
        uint64_t milliseconds;
    } rows[] = {
        { "10", 10000 }, { "0.5", 500 }, { "200ms", 200 }, { " 2 MIN\r\n", 120000 }, { "3s", 3000 }
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(set("wait", rows[i].text) == 0 &&
                   options.wait == rows[i].milliseconds * KT_MILLISECOND,
               rows[i].text);
}

static void test_bad_values_fail_and_change_nothing(void)
{
    static const char *const rows[][2] = {
        { "pool", "" },
        { "pool", "G" },
        { "pool", "-1G" },
        { "pool", "1.2.3G" },
        { "pool", "1e9" },
        { "pool", "0x100000" },
        { "pool", "2 G B" },
        { "pool", "1023K" },
        { "pool", "65G" },
        { "pool", "16777217T" },
        { "wait", "0" },
        { "wait", "nan" },
        { "wait", "inf" },
        { "wait", "." },
        { "wait", "1,5" },
        { "wait", "99999999999999" },
        { "count", "0" },
        { "count", "-1" },
        { "count", "1.5" },
        { "count", "1 2" },
        { "count", "18446744073709551616" },
        { "nth", "" },
        { "nth", "0" },
        { "nth", "3," },
        { "nth", ",3" },
        { "nth", "3,,4" },
        { "nth", "3-" },
        { "nth", "-3" },
        { "nth", "5-3" },
        { "nth", "1-2-3" },
        { "nth", "3 4" },
        { "nth", "all,3" },
        { "nth", "1-18446744073709551616" },
        { "kernel", " \r\n" },
        { "kernel", "regex:(" },
        { "memory", "some" },
        { "kill", "2" },
        { "out", "" },
    };
    static struct kt_options before;
    kt_options_init(&options);
    REQUIRE(set("nth", "7") == 0 && set("kernel", "blur") == 0);
    memcpy(&before, &options, sizeof(before));
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        EXPECT(set(rows[i][0], rows[i][1]) == -1 && err.exit_code == KT_EXIT_BAD_INPUT, rows[i][1]);
        EXPECT(memcmp((char *)&before, (char *)&options, sizeof(before)) == 0, rows[i][1]);
    }
}

static void test_numbers_too_long_for_a_double_fail(void)
{
    char text[1000] = { 0 };
    uint64_t bytes;
    memset(text, '9', sizeof(text) - 1);
    CU_ASSERT_EQUAL(kt_parse_size(text, &bytes, &err), -1);
    text[500] = '.';
    CU_ASSERT_EQUAL(kt_parse_size(text, &bytes, &err), -1);
}

static void test_lists_hold_their_items_and_no_others(void)
{
    REQUIRE(set("nth", " 10 - 12 , 3,7\r\n") == 0);
    for (uint64_t n = 0; n < 20; n++)
        CU_ASSERT_EQUAL(kt_list_has(&options.nth, n), n == 3 || n == 7 || (n >= 10 && n <= 12));
    CU_ASSERT_EQUAL(kt_list_last(&options.nth), 12);
    REQUIRE(set("nth", " ALL\n") == 0);
    CU_ASSERT(kt_list_has(&options.nth, 1) && kt_list_has(&options.nth, UINT64_MAX));
}

static void test_limits_are_exact(void)
{
    static char list[2 * KT_LIST_LIMIT + 2], name[KT_QUERY_LIMIT + 1];
    for (size_t i = 0; i <= 2 * KT_LIST_LIMIT; i++)
        list[i] = i % 2 ? ',' : '1';
    CU_ASSERT_EQUAL(set("launch", list), -1);
    CU_ASSERT(set("launch", list + 2) == 0 && options.launch.count == KT_LIST_LIMIT);
    memset(name, 'k', KT_QUERY_LIMIT);
    CU_ASSERT_EQUAL(set("kernel", name), -1);
    CU_ASSERT_EQUAL(set("kernel", name + 1), 0);
    CU_ASSERT(set("pool", "1M") == 0 && set("pool", "64G") == 0);
    CU_ASSERT(set("pool", "1025K") == 0 && options.pool == 2 * KT_MIB);
}

static void test_kill_needs_a_last_capture(void)
{
    kt_options_init(&options);
    CU_ASSERT(set("kill", "Yes") == 0 && kt_options_check_kill(&options, &err) == -1);
    CU_ASSERT(set("nth", "all") == 0 && kt_options_check_kill(&options, &err) == -1);
    CU_ASSERT(set("launch", "1-9") == 0 && kt_options_check_kill(&options, &err) == 0);
    CU_ASSERT(set("launch", "all") == 0 && kt_options_check_kill(&options, &err) == -1);
    CU_ASSERT(set("count", "2") == 0 && kt_options_check_kill(&options, &err) == 0);
}

static void test_only_a_bad_selector_cancels_the_selection(void)
{
    for (size_t i = 0; i < kt_option_count; i++)
        unsetenv(kt_option_variable(&kt_option_table[i]).text);
    setenv("KTRACE_KERNEL", " blur\r\n", 1);
    setenv("KTRACE_NO_TIMING", "on", 1);
    setenv("KTRACE_NTH", " ", 1);
    CU_ASSERT(kt_options_from_environment(&options, NULL) && options.no_timing);
    setenv("KTRACE_WAIT", "soon", 1);
    CU_ASSERT(!kt_options_from_environment(&options, NULL) && options.wait == 10 * KT_SECOND);
    CU_ASSERT_STRING_EQUAL(options.kernel, "blur");
    setenv("KTRACE_NTH", "third", 1);
    CU_ASSERT(!kt_options_from_environment(&options, NULL) && !kt_options_select_any(&options));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_sizes_take_any_unit_case_and_spacing),
    TEST(test_times_take_seconds_by_default),
    TEST(test_bad_values_fail_and_change_nothing),
    TEST(test_numbers_too_long_for_a_double_fail),
    TEST(test_lists_hold_their_items_and_no_others),
    TEST(test_limits_are_exact),
    TEST(test_kill_needs_a_last_capture),
    TEST(test_only_a_bad_selector_cancels_the_selection),
    CU_TEST_INFO_NULL,
};
