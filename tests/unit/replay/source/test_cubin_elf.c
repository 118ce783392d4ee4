/* The cubins are those of instruction_kernels.cu, for each architecture that the toolkit knows. */
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/util/embedded.h"
#include "common/util/files.h"
#include "replay/source/cubin_elf.h"
#include "tests/unit/unit.h"

#define INSTRUCTION_SIZE 16

extern const struct kt_embedded instruction_cubins[];

/* The low nine bits of an instruction, as nvdisasm names them. */
enum opcode { LDG = 0x181, STG = 0x186, RED = 0x18e, REDG_FLOAT = 0x1a6 };

static uint32_t line_with(const char *comment)
{
    char *text;
    size_t size;
    uint32_t line = 1;
    REQUIRE(kt_read_file(SOURCE, KT_MIB, &text, &size, &(struct kt_error){ 0 }) == 0);
    const char *found = strstr(text, comment);
    REQUIRE(found);
    for (const char *c = text; c < found; c++)
        line += *c == '\n';
    free(text);
    return line;
}

static size_t offset_of(const struct kt_embedded *cubin, const char *kernel, enum opcode wanted)
{
    size_t size;
    const unsigned char *code = kt_cubin_code(cubin->bytes, cubin->size, kernel, &size);
    for (size_t at = 0; code && at < size; at += INSTRUCTION_SIZE) {
        unsigned opcode = code[at] | (code[at + 1] & 1U) << 8;
        if ((opcode == REDG_FLOAT ? RED : opcode) == wanted)
            return at;
    }
    unit_give_up(kernel, __FILE__, __LINE__);
}

static void require_line(const char *kernel, enum opcode opcode, const char *comment)
{
    for (const struct kt_embedded *cubin = instruction_cubins; cubin->name; cubin++) {
        char path[PATH_MAX] = "";
        uint32_t line = kt_cubin_line(cubin->bytes, cubin->size, kernel,
                                      offset_of(cubin, kernel, opcode), path);
        EXPECT(line == line_with(comment), cubin->name);
        EXPECT(kt_ends_with(path, "/access/instruction_kernels.cu"), cubin->name);
    }
}

static void test_an_access_has_its_own_line(void)
{
    require_line("volatile_load", LDG, "/* volatile load */");
    require_line("volatile_store", STG, "/* volatile store */");
}

static void test_an_access_in_an_inlined_function_has_the_line_in_there(void)
{
    require_line("calls_own_helper", STG, "/* own helper */");
}

static void test_an_access_in_a_cuda_header_has_the_line_of_the_call(void)
{
    require_line("calls_cuda_header", RED, "/* atomicAdd */");
    require_line("calls_both", RED, "/* atomicAdd in a helper */");
}

static void test_without_line_information_there_is_no_line(void)
{
    const struct kt_embedded *cubin = instruction_cubins;
    char path[PATH_MAX], *bare;
    size_t size;
    CU_ASSERT_EQUAL(kt_cubin_line(cubin->bytes, cubin->size, "no_such_kernel", 16, path), 0);
    CU_ASSERT_EQUAL(kt_cubin_line(cubin->bytes, cubin->size / 2, "plain", 16, path), 0);
    CU_ASSERT_EQUAL(kt_cubin_line("", 0, "plain", 16, path), 0);
    REQUIRE(kt_read_file(CUBIN, KT_MIB, &bare, &size, &(struct kt_error){ 0 }) == 0);
    CU_ASSERT_PTR_NOT_NULL(kt_cubin_code(bare, size, "_Z4fillPff", &(size_t){ 0 }));
    CU_ASSERT_EQUAL(kt_cubin_line(bare, size, "_Z4fillPff", 16, path), 0);
    free(bare);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_an_access_has_its_own_line),
    TEST(test_an_access_in_an_inlined_function_has_the_line_in_there),
    TEST(test_an_access_in_a_cuda_header_has_the_line_of_the_call),
    TEST(test_without_line_information_there_is_no_line),
    CU_TEST_INFO_NULL,
};
