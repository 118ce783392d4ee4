/* The cubins are those of instruction_kernels.cu, for each architecture that the toolkit knows. */
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/driver.h"
#include "common/util/embedded.h"
#include "replay/access/instructions.h"
#include "tests/unit/unit.h"

#define INSTRUCTION_SIZE 16

extern const struct kt_embedded instruction_cubins[];

enum trait { FENCE = 1, TEXTURES = 2, LOADS_TENSORS = 4, STORES_TENSORS = 8, WAITS = 16 };

static const struct kernel {
    const char *name;
    int strong; /* how many such instructions it has */
    unsigned traits;
    uint32_t since; /* the first compute capability that has it */
} kernels[] = {
    { "plain", 0, 0, 75 },
    { "generic_plain", 0, 0, 75 },
    { "shared_and_local", 0, 0, 75 },
    { "cache_hints", 0, 0, 75 },
    { "atomics", 0, 0, 75 },
    { "acquire_block", 0, 0, 75 },
    { "acquire_gpu", 1, 0, 75 },
    { "acquire_system", 1, 0, 75 },
    { "relaxed_load", 1, 0, 75 },
    { "relaxed_store", 1, 0, 75 },
    { "release_gpu", 1, FENCE, 75 },
    { "release_system", 1, FENCE, 75 },
    { "mmio_load", 1, 0, 75 },
    { "mmio_store", 1, 0, 75 },
    { "volatile_load", 1, 0, 75 },
    { "volatile_store", 1, 0, 75 },
    { "generic_volatile", 2, 0, 75 },
    { "many_volatile", 70, 0, 75 },
    { "fence", 0, FENCE, 75 },
    { "system_fence", 0, FENCE, 75 },
    { "texture_fetch", 0, TEXTURES, 75 },
    { "texture_sample", 0, TEXTURES, 75 },
    { "texture_gather", 0, TEXTURES, 75 },
    { "texture_gradient", 0, TEXTURES, 75 },
    { "surface_read", 0, TEXTURES, 75 },
    { "surface_write", 0, TEXTURES, 75 },
    { "surface_reduce", 0, TEXTURES, 75 },
    { "waits", 3, WAITS, 90 },
    { "launches_dependents", 0, 0, 90 },
    { "tensor_load", 0, LOADS_TENSORS, 90 },
    { "tensor_store", 0, STORES_TENSORS, 90 },
    { "tensor_reduce", 0, STORES_TENSORS, 90 },
    { "tensor_prefetch", 0, 0, 90 },
    { "bulk_load", 0, 0, 90 },
    { "bulk_store", 0, 0, 90 },
#if CUDA_VERSION >= 12090
    { "wide_plain", 0, 0, 100 },
    { "wide_relaxed", 2, 0, 100 },
#endif
};

static uint32_t capability_of(const struct kt_embedded *cubin)
{
    return (uint32_t)strtoul(cubin->name + strlen("sm_"), NULL, 10);
}

static struct kt_instructions read_kernel(const struct kt_embedded *cubin, const char *name)
{
    struct kt_instructions found;
    size_t size;
    const unsigned char *code = kt_cubin_code(cubin->bytes, cubin->size, name, &size);
    REQUIRE(code && kt_instructions_read(&found, code, size, capability_of(cubin)));
    /* The patches look up any instruction of the kernel. */
    CU_ASSERT(!found.strong.count || found.strong.count * 32 >= size / INSTRUCTION_SIZE);
    return found;
}

static int strong_before(const struct kt_instructions *found, uint32_t offset)
{
    int count = 0;
    for (size_t i = 0; i < kt_min(found->strong.count * 32, offset / INSTRUCTION_SIZE); i++)
        count += (int)(found->strong.items[i / 32] >> i % 32 & 1);
    return count;
}

static unsigned traits_of(const struct kt_instructions *found)
{
    return (found->has_fence ? FENCE : 0) | (found->uses_textures ? TEXTURES : 0) |
           (found->loads_tensors ? LOADS_TENSORS : 0) |
           (found->stores_tensors ? STORES_TENSORS : 0) |
           (found->wait_offset != KT_NO_WAIT ? WAITS : 0);
}

static void test_each_kernel_has_what_its_source_says_and_nothing_else(void)
{
    for (const struct kt_embedded *cubin = instruction_cubins; cubin->name; cubin++)
        for (const struct kernel *k = kernels; k < kernels + KT_COUNT(kernels); k++) {
            char row[100];
            if (capability_of(cubin) < k->since)
                continue;
            struct kt_instructions found = read_kernel(cubin, k->name);
            snprintf(row, sizeof(row), "%s in %s", k->name, cubin->name);
            EXPECT(traits_of(&found) == k->traits, row);
            EXPECT(strong_before(&found, UINT32_MAX) == k->strong, row);
            EXPECT(k->strong || !found.strong.count, row);
            EXPECT(!strong_before(&found, found.strong_start) &&
                       strong_before(&found, found.strong_end) == k->strong,
                   row);
            free(found.strong.items);
        }
}

static void test_the_wait_is_the_first_of_two(void)
{
    for (const struct kt_embedded *cubin = instruction_cubins; cubin->name; cubin++) {
        if (capability_of(cubin) < 90)
            continue;
        struct kt_instructions found = read_kernel(cubin, "waits");
        EXPECT(strong_before(&found, found.wait_offset) == 1, cubin->name);
        free(found.strong.items);
    }
}

/* Reading each instruction alone tells which are strong, without a disassembler. */
static void test_a_strong_bit_is_that_of_its_own_instruction(void)
{
    for (const struct kt_embedded *cubin = instruction_cubins; cubin->name; cubin++) {
        struct kt_instructions whole = read_kernel(cubin, "many_volatile"), one;
        size_t size;
        const unsigned char *code =
            kt_cubin_code(cubin->bytes, cubin->size, "many_volatile", &size);
        for (uint32_t at = 0; at < size; at += INSTRUCTION_SIZE) {
            REQUIRE(kt_instructions_read(&one, code + at, INSTRUCTION_SIZE, capability_of(cubin)));
            EXPECT(strong_before(&whole, at + INSTRUCTION_SIZE) - strong_before(&whole, at) ==
                       (one.strong.count != 0),
                   cubin->name);
            free(one.strong.items);
        }
        free(whole.strong.items);
    }
}

static void test_missing_code_has_nothing(void)
{
    struct kt_instructions found;
    CU_ASSERT(kt_instructions_read(&found, NULL, 0, 90));
    CU_ASSERT(!traits_of(&found) && !found.strong.count);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_each_kernel_has_what_its_source_says_and_nothing_else),
    TEST(test_the_wait_is_the_first_of_two),
    TEST(test_a_strong_bit_is_that_of_its_own_instruction),
    TEST(test_missing_code_has_nothing),
    CU_TEST_INFO_NULL,
};
