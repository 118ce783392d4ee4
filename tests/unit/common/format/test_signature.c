#include "common/format/signature.h"
#include "tests/unit/unit.h"

static void test_only_pointers_to_writable_pointers_may_hide_floats(void)
{
    static const struct {
        const char *text;
        enum kt_indirection expected;
    } cases[] = {
        { NULL, KT_DIRECT },
        { "float* restrict", KT_DIRECT },
        { "std::array<char**, 2ul>", KT_DIRECT },
        { "float**", KT_INDIRECT_TO_FLOATS },
        { "__half* const* restrict", KT_INDIRECT_TO_FLOATS },
        { "double* const* const*", KT_INDIRECT_TO_FLOATS },
        { "void**", KT_INDIRECT_TO_FLOATS },
        { "float const* const*", KT_INDIRECT },
        { "float const volatile**", KT_INDIRECT },
        { "unsigned int**", KT_INDIRECT },
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        CU_ASSERT_EQUAL(kt_signature_indirection(cases[i].text), cases[i].expected);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_only_pointers_to_writable_pointers_may_hide_floats),
    CU_TEST_INFO_NULL,
};
