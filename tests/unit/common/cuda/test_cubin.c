#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cuda/cubin.h"
#include "common/cuda/fatbin.h"
#include "common/cuda/scan_kernel.h"
#include "common/util/embedded.h"
#include "tests/unit/unit.h"

static unsigned char image[KT_MIB];

static size_t load(void)
{
    FILE *file = fopen(CUBIN, "rb");
    REQUIRE(file);
    size_t size = fread(image, 1, sizeof(image), file);
    fclose(file);
    REQUIRE(size > sizeof(Elf64_Ehdr) && size < sizeof(image));
    return size;
}

static void expect_variable(const struct kt_cubin *cubin, const char *name, const void *initial,
                            size_t size)
{
    size_t found = 0;
    KT_EACH (v, cubin->variables)
        found += !strcmp(v->name, name) && v->size == size &&
                 (initial ? v->initial && !memcmp(v->initial, initial, size) : !v->initial);
    EXPECT(found == 1, name);
}

static void test_read_finds_kernels_and_variables(void)
{
    struct kt_cubin cubin;
    struct kt_error err;
    REQUIRE(kt_cubin_read(&cubin, image, load(), &err) == 0);
    CU_ASSERT(kt_cubin_has_kernel(&cubin, "plain") && kt_cubin_has_kernel(&cubin, "_Z5scalePffi"));
    CU_ASSERT(!kt_cubin_has_kernel(&cubin, "scale") && !kt_cubin_has_kernel(&cubin, "tally"));
    CU_ASSERT_FALSE(cubin.imports[KT_IMPORT_HEAP].is_called);
    expect_variable(&cubin, "tally", (int[]){ 10, 20, 30, 40 }, 4 * sizeof(int));
    expect_variable(&cubin, "bias", &(int){ 1 }, sizeof(int));
    expect_variable(&cubin, "root", NULL, 8);
    kt_cubin_free(&cubin);
}

static void test_code_that_takes_the_address_of_a_function_is_known(void)
{
    extern const struct kt_embedded function_cubins[];
    struct kt_cubin cubin;
    struct kt_error err;
    REQUIRE(kt_cubin_read(&cubin, function_cubins->bytes, function_cubins->size, &err) == 0);
    CU_ASSERT(cubin.takes_code_addresses);
    kt_cubin_free(&cubin);
    REQUIRE(kt_cubin_read(&cubin, image, load(), &err) == 0);
    CU_ASSERT_FALSE(cubin.takes_code_addresses);
    kt_cubin_free(&cubin);
}

static bool lies_within(const void *part, size_t length, const unsigned char *whole, size_t size)
{
    uintptr_t offset = (uintptr_t)part - (uintptr_t)whole;
    return offset <= size && length <= size - offset;
}

/* Reads a copy of exactly this size, so that a sanitizer sees any step past its end. */
static bool is_accepted(size_t size)
{
    struct kt_cubin cubin;
    struct kt_error err;
    unsigned char *copy = malloc(kt_max(size, 1));
    REQUIRE(copy);
    bool accepted = kt_cubin_read(&cubin, memcpy(copy, image, size), size, &err) == 0;
    CU_ASSERT(accepted || err.exit_code == KT_EXIT_BAD_INPUT);
    KT_EACH (name, cubin.kernels)
        CU_ASSERT(!**name || lies_within(*name, strlen(*name) + 1, copy, size));
    KT_EACH (variable, cubin.variables)
        CU_ASSERT(!variable->initial || lies_within(variable->initial, variable->size, copy, size));
    KT_EACH (slot, cubin.slots)
        CU_ASSERT(slot->variable < cubin.variables.count);
    kt_cubin_free(&cubin);
    free(copy);
    return accepted;
}

static void test_a_cut_section_table_is_refused(void)
{
    Elf64_Ehdr header;
    size_t size = load();
    memcpy(&header, image, sizeof(header));
    for (size_t cut = 0; cut < size; cut += 1 + unit_below(16))
        CU_ASSERT_EQUAL(is_accepted(cut),
                        cut >= header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
}

static void test_mutations_yield_nothing_outside_the_image(void)
{
    size_t refused = 0, rounds = 3000;
    for (size_t round = 0; round < rounds; round++) {
        size_t size = load();
        for (int i = 0; i < 100; i++) {
            uint32_t word = unit_below(2) ? UINT32_MAX : (uint32_t)unit_below(size);
            memcpy(image + 4 * unit_below(size / 4), &word, sizeof(word));
        }
        refused += !is_accepted(size);
    }
    CU_ASSERT(refused > 0 && refused < rounds);
}

static Elf64_Shdr section_at(const unsigned char *cubin, size_t index)
{
    Elf64_Ehdr header;
    Elf64_Shdr section = { 0 };
    memcpy(&header, cubin, sizeof(header));
    if (index < header.e_shnum)
        memcpy(&section, cubin + header.e_shoff + index * sizeof(section), sizeof(section));
    return section;
}

static void test_padding_lengthens_the_code_and_keeps_every_section(void)
{
    size_t size, lengthened = 0;
    struct kt_cubin cubin;
    struct kt_error err;
    const unsigned char *original = kt_fatbin_find_cubin(kt_scan_image(), 90, &size);
    REQUIRE(original);
    unsigned char *padded = kt_cubin_pad(original, size, KT_MIB);
    REQUIRE(padded && kt_cubin_read(&cubin, padded, size + KT_MIB, &err) == 0);
    CU_ASSERT(kt_cubin_has_kernel(&cubin, KT_SCAN_KERNEL));
    for (size_t i = 1; section_at(original, i).sh_type; i++) {
        Elf64_Shdr before = section_at(original, i), after = section_at(padded, i);
        bool is_code = before.sh_flags & SHF_EXECINSTR;
        lengthened += is_code;
        CU_ASSERT_EQUAL(after.sh_size, before.sh_size + (is_code ? KT_MIB : 0));
        if (before.sh_type != SHT_NOBITS && before.sh_type != SHT_SYMTAB)
            CU_ASSERT(
                !memcmp(original + before.sh_offset, padded + after.sh_offset, before.sh_size));
    }
    CU_ASSERT_EQUAL(lengthened, 1);
    CU_ASSERT_PTR_NULL(kt_cubin_pad(original, size / 2, KT_MIB));
    kt_cubin_free(&cubin);
    free(padded);
}

static void test_a_fatbin_gives_a_cubin_of_the_same_major_version(void)
{
    size_t size;
    const void *fatbin = kt_scan_image(), *ampere = kt_fatbin_find_cubin(fatbin, 80, &size);
    CU_ASSERT(ampere && ampere == kt_fatbin_find_cubin(fatbin, 89, &size));
    CU_ASSERT(ampere != kt_fatbin_find_cubin(fatbin, 90, &size));
    CU_ASSERT_PTR_NULL(kt_fatbin_find_cubin(fatbin, 990, &size));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_padding_lengthens_the_code_and_keeps_every_section),
    TEST(test_a_fatbin_gives_a_cubin_of_the_same_major_version),
    TEST(test_read_finds_kernels_and_variables),
    TEST(test_code_that_takes_the_address_of_a_function_is_known),
    TEST(test_a_cut_section_table_is_refused),
    TEST(test_mutations_yield_nothing_outside_the_image),
    CU_TEST_INFO_NULL,
};
