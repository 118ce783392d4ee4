#include <stdio.h>
#include <string.h>

#include "common/cuda/name_match.h"
#include "common/cuda/names.h"
#include "tests/unit/unit.h"

#define BLUR "_ZN3img4blurIfLi1EEEvPKT_PS1_i"
#define HIDDEN "_ZN2at12_GLOBAL__N_14fillILj4EEEvPf"
#define LAMBDA "_Z5applyIZ4mainEUlifE_EvT_i"
/* enable_if<(N < 8), void>::type pick<4>(float*, int) */
#define PICK "_Z4pickILi4EENSt9enable_ifIXltT_Li8EEvE4typeEPfi"

static void expect_parts(const char *mangled, const char *bare, size_t count, const char *last)
{
    struct kt_name name;
    REQUIRE(kt_name_parse(&name, mangled) == 0);
    EXPECT(strcmp(name.bare, bare) == 0, name.full);
    EXPECT(name.parameters.count == count, name.full);
    if (count && name.parameters.count == count)
        EXPECT(strcmp(name.parameters.items[count - 1], last) == 0, name.full);
    EXPECT(kt_name_matches(&name, bare), name.full);
    EXPECT(kt_name_matches(&name, name.qualified), name.full);
    EXPECT(kt_name_matches(&name, name.full), name.full);
    EXPECT(kt_name_matches(&name, mangled), name.full);
    kt_name_free(&name);
}

static bool matches(const char *mangled, const char *query)
{
    struct kt_name name;
    bool result = kt_name_parse(&name, mangled) == 0 && kt_name_matches(&name, query);
    kt_name_free(&name);
    return result;
}

static void test_parse_finds_the_function_and_its_parameters(void)
{
    expect_parts("_Z7nothingv", "nothing", 0, NULL);
    expect_parts(BLUR, "blur", 3, "int");
    expect_parts(HIDDEN, "fill", 1, "float*");
    expect_parts(LAMBDA, "apply", 2, "int");
    expect_parts("_Z4calliPFviiE", "call", 2, "void (*)(int, int)");
    expect_parts("_Z3zipiSt4pairIifE", "zip", 2, "std::pair<int, float>");
    expect_parts("_ZN1AIK1BI1CIiEEE3runEi", "run", 1, "int");
    expect_parts("_Z3tagB5cxx11i", "tag", 1, "int");
    expect_parts("__nv_static_21__5a1b_4_a_cu_9f__Z5localPi", "local", 1, "int*");
}

static void test_operators_in_template_arguments_are_not_brackets(void)
{
    static const char *const operators[] = { "lt", "gt", "le", "ge", "ls", "rs", "ss" };
    char mangled[128];
    for (size_t i = 0; i < KT_COUNT(operators); i++) {
        snprintf(mangled, sizeof(mangled), "_Z1kILi4EEv3BoxIX%sT_Li2EEEi", operators[i]);
        expect_parts(mangled, "k", 2, "int");
        snprintf(mangled, sizeof(mangled), "_Z1kILi4EEvi3BoxIX%ssrN1AIiEE1vsrN1AIfEE1vEE",
                 operators[i]);
        CU_ASSERT(matches(mangled, "k<4>"));
        snprintf(mangled, sizeof(mangled), "_ZN2ns1kIXadL_ZN1A%sEiEEEEvPfi", operators[i]);
        expect_parts(mangled, "k", 2, "int");
        snprintf(mangled, sizeof(mangled), "_ZN2ns1kIZN1A%sEiEUlvE_EEvT_i", operators[i]);
        expect_parts(mangled, "k", 2, "int");
    }
    expect_parts("_ZN2ns1kIXadL_ZN1AptEvEEEEvPfi", "k", 2, "int");
    expect_parts("_Z1kIZN1AclEvEUlvE_EvT_i", "k", 2, "int");
    expect_parts("_Z1kIZN1AclIiEEvT_EUliE_EvT_i", "k", 2, "int"); /* operator()<int> */
    expect_parts("_Z1k11my_operatorIiEi", "k", 2, "int");
}

static void test_lambdas_within_lambdas_in_templates_are_demangled(void)
{
    expect_parts("_Z4eachIvZ5innerIvZ6middleIvZ5outerIvPiS3_EvT0_T1_EUliE_S3_JEEvS4_S5_DpT2_EUliE_"
                 "S3_JEEvS4_S5_S8_EUliE_JEEvS4_iDpS5_",
                 "each", 2, "int");
}

static void test_a_return_type_is_no_part_of_the_name(void)
{
    expect_parts(PICK, "pick", 2, "int");
    expect_parts("_Z4pickIfENSt9enable_ifILb1EvE4typeEPT_", "pick", 1, "float*");
    CU_ASSERT_FALSE(matches(PICK, "typepick"));
}

static void test_names_that_are_not_mangled_stay_whole(void)
{
    static const char *const names[] = { "plain", "f", "_Z", "_Z9cut", "triton_poi_fused_0" };
    for (size_t i = 0; i < KT_COUNT(names); i++)
        expect_parts(names[i], names[i], 0, NULL);
    CU_ASSERT_FALSE(matches("plain", "plai"));
}

static void test_optional_parts_narrow_a_match(void)
{
    static const char *const same[] = { "img::blur",
                                        "::img::blur",
                                        "blur<float>",
                                        "blur< float , 1 >",
                                        "void img::blur<float, 1>",
                                        "blur(float const *, float *, int)" };
    static const char *const other[] = { "",
                                         "blu",
                                         "lur",
                                         "Blur",
                                         "img",
                                         "mg::blur",
                                         "a::img::blur",
                                         "blur<int>",
                                         "blur<floa>",
                                         "blur<float, 2>",
                                         "blur<float",
                                         "blur<float, 1, 1>",
                                         "blur(int)",
                                         "blur()",
                                         "<",
                                         "::",
                                         ")" };
    for (size_t i = 0; i < KT_COUNT(same); i++)
        EXPECT(matches(BLUR, same[i]), same[i]);
    for (size_t i = 0; i < KT_COUNT(other); i++)
        EXPECT(!matches(BLUR, other[i]), other[i]);
}

static void test_anonymous_namespaces_and_suffixes_may_be_left_out(void)
{
    CU_ASSERT(matches(HIDDEN, "at::fill<4>"));
    CU_ASSERT(matches(HIDDEN, "at::(anonymous namespace)::fill<4u>"));
    CU_ASSERT_FALSE(matches(HIDDEN, "fill<44>"));
}

static void test_parameters_tell_overloads_apart(void)
{
    CU_ASSERT(matches("_Z3addPf", "add(float*)") && !matches("_Z3addPi", "add(float*)"));
}

static void test_source_code_and_profilers_spell_the_same_kernel(void)
{
    static const char *const same[] = {
        "blur(const float *, float *, int)",
        "__global__ void blur(const float *__restrict__ in, float *const out, const int n);",
        "blur(const T *in, T *out, int32_t n)",
        "img::blur<float, (int)1>",
        "void img::blur<float, (int)1>(const T1 *, T1 *, int)",
        "void img::blur<float, (int)...",
        "blur<f32,1>",
        "blur<f32, 1>",
        "void img::blur<flo...",
        "blur<float, 1>(float co\u2026",
        "void img::blur<float, (int)1>(const T1 *, T...",
    };
    static const char *const other[] = {
        "blur(float *in, float *out, int n)",
        "blur(const float *, float *)",
        "blur(const float *, float *, int, int)",
        "blur(const float *, float *, unsigned n)",
        "blur(const double *in, float *out, int n)",
        "img::blur<float, (int)2>",
        "blur<f32>",
        "blur<int...",
        "lur<flo...",
        "...",
    };
    for (size_t i = 0; i < KT_COUNT(same); i++)
        EXPECT(matches(BLUR, same[i]), same[i]);
    for (size_t i = 0; i < KT_COUNT(other); i++)
        EXPECT(!matches(BLUR, other[i]), other[i]);
    CU_ASSERT(matches(HIDDEN, "void at::<unnamed>::fill<(unsigned int)4>(float *)"));
    CU_ASSERT(matches("_Z1kILb1EEvmP6__half", "k<(bool)1>(size_t n, half *x)"));
    CU_ASSERT(matches(LAMBDA, "void apply<main::[lambda(int, float) (instance 1)]>(T1, int)"));
    CU_ASSERT_FALSE(matches(LAMBDA, "apply<main::[lambda(int, float) (instance 2)]>"));
    CU_ASSERT_FALSE(matches(LAMBDA, "apply<main::[lambda(int) (instance 1)]>"));
    CU_ASSERT_FALSE(matches("_Z3addPf", "add(T *x)"));
}

static void test_deep_and_huge_names_are_kept(void)
{
    static char mangled[4 * KT_DEMANGLE_LIMIT];
    for (size_t length = KT_DEMANGLE_LIMIT; length < sizeof(mangled); length *= 2) {
        memset(stpcpy(mangled, "_Z1k"), 'P', length - 5);
        mangled[length - 1] = 'i';
        expect_parts(mangled, mangled, 0, NULL);
    }
}

/* Each level names the one before it twice. */
static char *nest_pairs(char *end, int first_substitution)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    enum { LEVELS = 60 };
    end = stpcpy(end, "1PI");
    for (int i = 1; i < LEVELS; i++)
        end = stpcpy(end, "S_I");
    end = stpcpy(end, "iiE");
    for (int i = first_substitution; i < first_substitution + LEVELS - 1; i++)
        end += sprintf(end, "S%c%c_E", digits[i / 36], digits[i % 36]);
    return end;
}

static void test_names_that_expand_exponentially_are_kept(void)
{
    char mangled[1024];
    nest_pairs(stpcpy(mangled, "_Z1k"), 0);
    expect_parts(mangled, mangled, 0, NULL);
    /* The demangler searches a pack expansion for its pack before it prints anything. */
    nest_pairs(stpcpy(mangled, "_Z1kDp"), 0);
    expect_parts(mangled, mangled, 0, NULL);
}

static void test_mutated_names_match_themselves(void)
{
    static const char *const seeds[] = { BLUR, HIDDEN, LAMBDA, PICK };
    for (size_t i = 0; i < 20000; i++) {
        char mangled[128];
        size_t length = (size_t)(stpcpy(mangled, seeds[i % KT_COUNT(seeds)]) - mangled);
        for (uint64_t n = unit_below(3) + 1; n; n--)
            mangled[unit_below(length)] = (char)(' ' + unit_below(95));
        CU_ASSERT(matches(mangled, mangled) && !matches(mangled, "absent<1>(int)"));
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_parse_finds_the_function_and_its_parameters),
    TEST(test_operators_in_template_arguments_are_not_brackets),
    TEST(test_lambdas_within_lambdas_in_templates_are_demangled),
    TEST(test_a_return_type_is_no_part_of_the_name),
    TEST(test_names_that_are_not_mangled_stay_whole),
    TEST(test_optional_parts_narrow_a_match),
    TEST(test_anonymous_namespaces_and_suffixes_may_be_left_out),
    TEST(test_parameters_tell_overloads_apart),
    TEST(test_source_code_and_profilers_spell_the_same_kernel),
    TEST(test_deep_and_huge_names_are_kept),
    TEST(test_names_that_expand_exponentially_are_kept),
    TEST(test_mutated_names_match_themselves),
    CU_TEST_INFO_NULL,
};
