#include <stdlib.h>

#include "tests/unit/unit.h"
#include "tracer/registry/kernels.h"

#define PARAMETER_LIMIT 8
#define ROOM 512
#define UNTOUCHED 0xee

/* Its parameters have gaps between them, and are not always listed in order. */
static struct kt_kernel *random_kernel(void)
{
    static const uint32_t sizes[] = { 1, 2, 4, 8, 12, 40 };
    struct kt_kernel *kernel =
        calloc(1, sizeof(*kernel) + PARAMETER_LIMIT * sizeof(*kernel->parameters));
    REQUIRE(kernel);
    kernel->parameter_count = (uint32_t)unit_below(PARAMETER_LIMIT + 1);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct kt_parameter next = { kernel->argument_size + 3 * (uint32_t)unit_below(3),
                                     sizes[unit_below(KT_COUNT(sizes))] };
        uint64_t place = unit_below(4) ? i : unit_below(i + 1);
        kernel->parameters[i] = kernel->parameters[place];
        kernel->parameters[place] = next;
        kernel->argument_size = next.offset + next.size;
    }
    return kernel;
}

static void expect_packed(const struct kt_kernel *kernel, void **parameters, void **extra,
                          unsigned char expected[ROOM])
{
    unsigned char packed[ROOM];
    memset(packed, UNTOUCHED, ROOM);
    memset(expected + kernel->argument_size, UNTOUCHED, ROOM - kernel->argument_size);
    kt_kernel_pack(kernel, parameters, extra, packed);
    CU_ASSERT_EQUAL(memcmp(packed, expected, ROOM), 0);
}

static void test_padding_and_missing_arguments_are_zeros(void)
{
    for (int trial = 0; trial < 1000; trial++) {
        unsigned char given[ROOM], expected[ROOM] = { 0 };
        void *parameters[PARAMETER_LIMIT] = { NULL };
        struct kt_kernel *kernel = random_kernel();
        unit_fill(given, ROOM);
        for (uint32_t i = 0; i < kernel->parameter_count; i++) {
            struct kt_parameter p = kernel->parameters[i];
            if (unit_below(8))
                memcpy(expected + p.offset, parameters[i] = given + p.offset, p.size);
        }
        expect_packed(kernel, parameters, NULL, expected);
        free(kernel);
    }
}

static void test_a_buffer_gives_neither_its_padding_nor_what_is_past_its_end(void)
{
    for (int trial = 0; trial < 1000; trial++) {
        unsigned char given[ROOM], expected[ROOM] = { 0 };
        struct kt_kernel *kernel = random_kernel();
        size_t size = unit_below(kernel->argument_size + 20);
        void *extra[] = { CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, given,
                          CU_LAUNCH_PARAM_END };
        unit_fill(given, ROOM);
        for (uint32_t i = 0; i < kernel->parameter_count; i++) {
            struct kt_parameter p = kernel->parameters[i];
            memcpy(expected + p.offset, given + p.offset, p.size);
        }
        memset(expected + size, 0, ROOM - size);
        expect_packed(kernel, NULL, extra, expected);
        free(kernel);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_padding_and_missing_arguments_are_zeros),
    TEST(test_a_buffer_gives_neither_its_padding_nor_what_is_past_its_end),
    CU_TEST_INFO_NULL,
};
