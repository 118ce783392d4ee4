#include "tests/unit/unit.h"
#include "tracer/watch/kernel_traits.h"

static struct kt_kernel_name_entry examine(const char *mangled)
{
    struct kt_kernel_name_entry entry = { 0 };
    REQUIRE(kt_name_parse(&entry.name, mangled) == 0);
    kt_kernel_traits_find(&entry);
    kt_name_free(&entry.name);
    return entry;
}

static void test_a_library_kernel_has_the_type_of_its_result(void)
{
    static const struct {
        const char *name;
        enum kt_type type;
    } cases[] = {
        { "nvjet_tst_128x64_64x8_1x2_h_bz_NNT", KT_BF16 },
        { "nvjet_sm90_hsh_64x32_64x16_1x2_h_bz_splitK_NNT", KT_F16 },
        { "nvjet_sm90_tss_64x24_64x16_2x4_h_bz_NNT", KT_F32 },
        { "nvjet_sm90_qqtst_64x32_128x16_2x1_v_bz_TNT", KT_BF16 },
        { "nvjet_", KT_U8 },
        { "cutlass_80_tensorop_s1688gemm_64x64_32x6_nn_align4", KT_F32 },
        { "cupy_add__float16_float16_float16", KT_F16 },
        { "cupy_add__float64_float64_float64", KT_F64 },
        { "loop_subtract_fusion", KT_U8 },
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        CU_ASSERT_EQUAL(examine(cases[i].name).guessed_type, cases[i].type);
}

static void test_only_a_whole_word_makes_a_fill(void)
{
    CU_ASSERT(examine("init_paths").traits & KT_TRAIT_FILLS);
    CU_ASSERT(examine("causalMaskKernel").traits & KT_TRAIT_FILLS);
    CU_ASSERT_EQUAL(examine("reset_row").traits, KT_TRAIT_FILLS_WITH_ARGUMENT);
    CU_ASSERT_EQUAL(examine("BatchPrefillKernel").traits, 0);
    CU_ASSERT_EQUAL(examine("finite_offset_masked").traits, 0);
}

static void test_a_kernel_of_pytorch_that_names_no_float_has_none(void)
{
    CU_ASSERT(examine("_ZN2at6native6gatherIlEEvPc").traits & KT_TRAIT_NO_FLOATS);
    CU_ASSERT_FALSE(examine("_ZN2at6native6gatherIfEEvPc").traits & KT_TRAIT_NO_FLOATS);
    CU_ASSERT_FALSE(examine("_Z6gatherIlEvPc").traits & KT_TRAIT_NO_FLOATS);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_library_kernel_has_the_type_of_its_result),
    TEST(test_only_a_whole_word_makes_a_fill),
    TEST(test_a_kernel_of_pytorch_that_names_no_float_has_none),
    CU_TEST_INFO_NULL,
};
