#include "common/read/element.h"
#include "tests/unit/unit.h"

static struct kt_element_name name;
static struct kt_error err;

static void test_the_last_brackets_hold_the_index(void)
{
    REQUIRE(kt_element_name_parse(" planes[2].pixels[ 7 ,\t08 ]\r\n", &name, &err) == 0);
    CU_ASSERT_STRING_EQUAL(name.pointer, "planes[2].pixels");
    CU_ASSERT(name.rank == 2 && name.index[0] == 7 && name.index[1] == 8);
}

static void test_a_bad_name_is_told_its_fault(void)
{
    static const char *const cases[][2] = {
        { "out", "ARG[INDEX]" },
        { "[3]", "ARG[INDEX]" },
        { "out[3", "ARG[INDEX]" },
        { "out[3] x", "ARG[INDEX]" },
        { "out[1.5]", "ARG[INDEX]" },
        { "out[]", "a whole number" },
        { "out[-1]", "a whole number" },
        { "out[1,]", "a whole number" },
        { "out[18446744073709551616]", "too large" },
        { "out[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]", "dimensions" },
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        EXPECT(kt_element_name_parse(cases[i][0], &name, &err) < 0 &&
                   strstr(err.message, cases[i][1]),
               cases[i][0]);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_the_last_brackets_hold_the_index),
    TEST(test_a_bad_name_is_told_its_fault),
    CU_TEST_INFO_NULL,
};
