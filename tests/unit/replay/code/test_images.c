#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/util/files.h"
#include "replay/code/images.h"
#include "tests/unit/unit.h"

enum { PTX = 1, CUBIN = 2 };

struct fatbin {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
    uint16_t kind, entry_version;
    uint32_t entry_header_size;
    uint64_t entry_size;
    uint32_t unused[3], capability;
};

static struct fatbin fatbin(uint16_t kind, uint32_t capability)
{
    return (struct fatbin){ 0xba55ed50, 1, 16, 32, kind, 1, 32, 0, { 0 }, capability };
}

static void test_machine_code_for_this_gpu_comes_before_all_else(void)
{
    struct fatbin file[] = { fatbin(PTX, 86),   fatbin(CUBIN, 89), fatbin(CUBIN, 80),
                             fatbin(CUBIN, 90), fatbin(CUBIN, 86), { 0 } };
    struct kt_image_walk walk;
    kt_image_walk_begin(&walk, (char *)file, sizeof(file) - 1, 86);
    CU_ASSERT_PTR_EQUAL(kt_image_walk_next(&walk, true), &file[2]);
    CU_ASSERT_PTR_EQUAL(kt_image_walk_next(&walk, false), &file[4]);
    CU_ASSERT_PTR_NULL(kt_image_walk_next(&walk, false));
    CU_ASSERT_PTR_EQUAL(kt_image_walk_next(&walk, true), &file[0]);
    CU_ASSERT_PTR_EQUAL(kt_image_walk_next(&walk, true), &file[1]);
    CU_ASSERT_PTR_EQUAL(kt_image_walk_next(&walk, true), &file[3]);
    CU_ASSERT_PTR_NULL(kt_image_walk_next(&walk, true));
}

static void test_damaged_fatbins_give_no_image_outside_the_file(void)
{
    for (int round = 0; round < 2000; round++) {
        struct fatbin *file = calloc(4, sizeof(*file));
        size_t size = 3 * sizeof(*file), count = 0;
        struct kt_image_walk walk;
        REQUIRE(file);
        file[0] = file[1] = file[2] = fatbin(CUBIN, 90);
        for (int i = 0; i < 4; i++)
            ((unsigned char *)file)[unit_below(size)] = (unsigned char)unit_random();
        kt_image_walk_begin(&walk, (char *)file, size, 90);
        for (const struct fatbin *image; (image = kt_image_walk_next(&walk, true)); count++)
            CU_ASSERT(image->size + 16 <= size - (size_t)((const char *)image - (char *)file));
        CU_ASSERT(count <= 3);
        free(file);
    }
}

/* The program's one linked cubin has `leak`, and so has the unlinked code that it also holds. */
static void test_a_linked_program_gives_each_kernel_once_with_its_use_of_the_heap(void)
{
    struct kt_image_walk walk;
    struct kt_error err;
    size_t size, found = 0;
    char *bytes;
    REQUIRE(kt_read_file(PROGRAM, KT_GIB, &bytes, &size, &err) == 0);
    kt_image_walk_begin(&walk, bytes, size, 90);
    CU_ASSERT(walk.unlinked_end > walk.unlinked_start);
    for (const struct fatbin *image; (image = kt_image_walk_next(&walk, false));) {
        size_t offset = (size_t)((const char *)image - bytes);
        struct kt_cubin cubin;
        CU_ASSERT(offset < walk.unlinked_start || offset >= walk.unlinked_end);
        if (kt_cubin_read(&cubin, (const char *)&image->kind + image->entry_header_size,
                          image->entry_size, &err) == 0 &&
            kt_cubin_has_kernel(&cubin, "_Z4leakPf")) {
            found++;
            CU_ASSERT(kt_cubin_kernel_calls(&cubin, "_Z4leakPf", KT_IMPORT_HEAP));
            CU_ASSERT_FALSE(kt_cubin_kernel_calls(&cubin, "_Z8sum_tilePfif", KT_IMPORT_HEAP));
        }
        kt_cubin_free(&cubin);
    }
    CU_ASSERT_EQUAL(found, 1);
    free(bytes);
}

static size_t count_images_with_ptx_appended(size_t ptx_size)
{
    struct kt_image_walk walk;
    struct fatbin header = fatbin(PTX, 75);
    size_t size, count = 0;
    char *program;
    REQUIRE(kt_read_file(PROGRAM, KT_GIB, &program, &size, &(struct kt_error){ 0 }) == 0);
    size_t start = kt_round_up(size, 8), total = start + sizeof(header) + ptx_size;
    char *bytes = calloc(total + 1, 1);
    REQUIRE(bytes);
    header.size += ptx_size;
    memcpy(bytes, program, size);
    memcpy(bytes + start, &header, sizeof(header));
    kt_image_walk_begin(&walk, bytes, total, 90);
    while (kt_image_walk_next(&walk, true))
        count++;
    free(program);
    free(bytes);
    return count;
}

static void test_embedded_ptx_is_left_out_when_it_is_large(void)
{
    CU_ASSERT_EQUAL(count_images_with_ptx_appended(KT_KIB),
                    count_images_with_ptx_appended(KT_MIB) + 1);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_machine_code_for_this_gpu_comes_before_all_else),
    TEST(test_damaged_fatbins_give_no_image_outside_the_file),
    TEST(test_a_linked_program_gives_each_kernel_once_with_its_use_of_the_heap),
    TEST(test_embedded_ptx_is_left_out_when_it_is_large),
    CU_TEST_INFO_NULL,
};
