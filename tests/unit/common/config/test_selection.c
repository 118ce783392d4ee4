#include <string.h>

#include "common/config/option_table.h"
#include "common/config/selection.h"
#include "tests/unit/unit.h"

static struct kt_options options;

static void choose(const char *kernel, const char *nth, const char *launch)
{
    const char *const given[][2] = { { "kernel", kernel }, { "nth", nth }, { "launch", launch } };
    struct kt_error err;
    kt_options_init(&options);
    for (size_t i = 0; i < KT_COUNT(given); i++)
        REQUIRE(!given[i][1] ||
                kt_options_set(&options, kt_option_named(given[i][0]), given[i][1], &err) == 0);
}

/* Bit n stands for the nth launch of a kernel that has every third id. */
static unsigned chosen_launches(void)
{
    unsigned chosen = 0;
    bool past = false;
    for (uint64_t nth = 1; nth < 10; nth++) {
        bool wanted = kt_selection_wants_launch(&options, 3 * nth, nth, nth == 1);
        CU_ASSERT_FALSE(past && wanted);
        chosen |= (unsigned)wanted << nth;
        past |= kt_selection_is_past(&options, 3 * nth, nth);
    }
    CU_ASSERT(past);
    return chosen;
}

static void test_a_kernel_alone_means_its_first_launch(void)
{
    choose("blur", NULL, NULL);
    CU_ASSERT_EQUAL(chosen_launches(), 1 << 1);
}

static void test_nth_alone_means_the_id(void)
{
    choose(NULL, "6", NULL);
    CU_ASSERT_EQUAL(chosen_launches(), 1 << 2);
}

static void test_selectors_intersect_and_never_renumber(void)
{
    choose("blur", "2-4", "9-20");
    CU_ASSERT_EQUAL(chosen_launches(), 1 << 3 | 1 << 4);
    choose("blur", NULL, "15");
    CU_ASSERT_EQUAL(chosen_launches(), 1 << 5);
}

static void test_a_regex_sees_each_form_of_a_name(void)
{
    static const char *const queries[] = { "regex:^blur$", "REGEX:^img::", "regex:float const" };
    struct kt_name name;
    REQUIRE(kt_name_parse(&name, "_ZN3img4blurIfLi1EEEvPKT_PS1_i") == 0);
    for (size_t i = 0; i < KT_COUNT(queries); i++) {
        choose(queries[i], NULL, NULL);
        EXPECT(kt_selection_wants_kernel(&options, &name), queries[i]);
    }
    choose("regex:^lur", NULL, NULL);
    CU_ASSERT_FALSE(kt_selection_wants_kernel(&options, &name));
    choose(NULL, NULL, NULL);
    CU_ASSERT_FALSE(kt_selection_wants_kernel(&options, &name));
    kt_name_free(&name);
}

static void test_a_miss_is_explained_by_the_nearest_names(void)
{
    static const char *const rows[][2] = {
        { "blru", "no kernel matched 'blru'; the nearest: blur, scale" },
        { "blur<int>", "no kernel matched 'blur<int>'; the nearest: img::blur<float, 1>, scale" },
        { "scale", "'scale' was launched 2 times" },
        { NULL, "the process made 7 launches" },
    };
    struct kt_name scale, blur;
    struct kt_error text;
    REQUIRE(kt_name_parse(&scale, "_Z5scalePffi") == 0);
    REQUIRE(kt_name_parse(&blur, "_ZN3img4blurIfLi1EEEvPKT_PS1_i") == 0);
    const struct kt_kernel_tally kernels[] = { { &scale, 2 }, { &blur, 5 } };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        choose(rows[i][0], "9", NULL);
        kt_selection_explain(&options, kernels, KT_COUNT(kernels), &text);
        EXPECT(strcmp(text.message, rows[i][1]) == 0, text.message);
    }
    kt_name_free(&scale);
    kt_name_free(&blur);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_kernel_alone_means_its_first_launch),
    TEST(test_nth_alone_means_the_id),
    TEST(test_selectors_intersect_and_never_renumber),
    TEST(test_a_regex_sees_each_form_of_a_name),
    TEST(test_a_miss_is_explained_by_the_nearest_names),
    CU_TEST_INFO_NULL,
};
