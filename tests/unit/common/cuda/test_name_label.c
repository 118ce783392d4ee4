#include <stdlib.h>

#include "common/cuda/name_label.h"
#include "common/cuda/name_match.h"
#include "common/cuda/name_spelling.h"
#include "tests/unit/unit.h"

#define CALL "::operator()() const::"
#define WRAPPED(work)                                                                              \
    "lib::elementwise_kernel<128, 4, lib::gpu_kernel_impl<" work " >(It&)::{lambda(int)#1}>"

static const struct {
    const char *qualified, *label;
} cases[] = {
    { "plain", "plain" },
    { "img::blur<float, 1>", "blur<f32,1>" },
    { "step<ode::Euler, 4u, true>", "step<Euler,4,true>" },
    { "softmax<c10::Half, c10::Half, float, 10, true>", "softmax<f16>" },
    { "copy<Opaque<2u>, unsigned int, 4, 64>", "copy" },
    { "scan<Policy<long>, long*, std::plus<long> >", "scan<plus,i64>" },
    { "apply<main::{lambda(float)#1}>", "apply<f32>" },
    { "kernel<float, AddOp>", "kernel<f32,AddOp>" },
    { "lib::reduce<Big<1>, float, MaxOp>", "reduce<max,f32>" },
    { "lib::multi_apply<List<2>, UnaryFunctor<float, 2>, Sqrt<float> >", "multi_apply<sqrt,f32>" },
    { "lib::vectorized_elementwise_kernel<8, BinaryFunctor<c10::BFloat16, c10::BFloat16, "
      "c10::BFloat16, in::MulFunctor<float> >, std::array<char*, 3ul> >",
      "mul<bf16>" },
    { "lib::reduce_kernel<512, 1, ReduceOp<bool, wrapper_t<bool, "
      "or_kernel_cuda(It&)::{lambda(bool)#1}>, "
      "unsigned int, 4> >",
      "or<bool>" },
    { WRAPPED("CUDAFunctorOnSelf_add<long>"), "add<i64>" },
    { WRAPPED("AbsFunctor<c10::complex<float> >"), "abs<c64>" },
    { WRAPPED("where_kernel_impl(It&)::{lambda()#1}" CALL "{lambda(bool, c10::Half)#1}"),
      "where<f16>" },
    { WRAPPED("GeluBackwardCUDAKernelImpl(It&)::{lambda(float)#1}"), "gelu_backward<f32>" },
    { "lib::index_elementwise_kernel<128, flip_kernel_impl<Opaque<2> >(It&)::{lambda(int)#1}>",
      "flip<>" },
    { "cutlass::Kernel2<sgemm_64x64_nt>", "sgemm_64x64_nt<>" },
};

static void test_a_label_names_the_operation_and_its_type(void)
{
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        char *label = kt_name_label(cases[i].qualified);
        EXPECT(strcmp(label, cases[i].label) == 0, label);
        free(label);
    }
}

static void test_only_the_whole_label_selects_a_generic_kernel(void)
{
    struct kt_name name;
    REQUIRE(kt_name_parse(&name, "_ZN3lib18elementwise_kernelI11FillFunctorIfEEEvT_") == 0);
    CU_ASSERT_STRING_EQUAL(name.label, "fill<f32>");
    CU_ASSERT(kt_name_matches(&name, "fill<f32>") && kt_name_matches(&name, "elementwise_kernel"));
    CU_ASSERT(!kt_name_matches(&name, "fill") && !kt_name_matches(&name, "fill<f16>"));
    kt_name_free(&name);
}

/* Each text has an allocation of its own size, so that the sanitizer sees a read beyond it. */
static void test_any_damaged_name_gets_a_label_and_a_spelling(void)
{
    static const char marks[] = "<>(){}[], :*&#1a";
    unsigned seed = 1;
    struct kt_name name;
    REQUIRE(kt_name_parse(&name, "_ZN3img4blurIfLi1EEEvPKT_PS1_i") == 0);
    for (size_t round = 0; round < 20000; round++) {
        const char *whole = cases[round % KT_COUNT(cases)].qualified;
        size_t length = 1 + (size_t)rand_r(&seed) % (2 * strlen(whole));
        char *text = strndup(whole, length);
        for (int changes = rand_r(&seed) % 4; changes; changes--)
            text[(size_t)rand_r(&seed) % strlen(text)] =
                marks[(size_t)rand_r(&seed) % strlen(marks)];
        char *label = kt_name_label(text), *spelling = kt_name_canonical(text);
        REQUIRE(label && spelling);
        REQUIRE(!kt_name_matches(&name, text) || strstr(text, "blur"));
        free(label);
        free(spelling);
        free(text);
    }
    kt_name_free(&name);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_label_names_the_operation_and_its_type),
    TEST(test_only_the_whole_label_selects_a_generic_kernel),
    TEST(test_any_damaged_name_gets_a_label_and_a_spelling),
    CU_TEST_INFO_NULL,
};
