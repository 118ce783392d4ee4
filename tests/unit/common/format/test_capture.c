#include "common/cuda/driver.h"
#include "common/format/capture.h"
#include "common/format/capture_check.h"
#include "tests/unit/unit.h"

static struct kt_capture c;

static struct kt_buffer *buffer(size_t index)
{
    return &c.buffers.items[index];
}

/* An allocation of two chunks that changed, a variable just behind it, and an array. */
static void make_sound_capture(void)
{
    c.info = (struct kt_capture_info){ .chunk_size = KT_CHUNK_SIZE, .cubin_size = 100 };
    REQUIRE(kt_strlist_add(&c.names, "plain", 5) == 0 && kt_strlist_add(&c.names, "tally", 5) == 1);
    REQUIRE(KT_EXTEND(c.arguments, 12) && KT_EXTEND(c.parameters, 2) && KT_EXTEND(c.digests, 7));
    REQUIRE(KT_EXTEND(c.buffers, 3) && KT_PUSH(c.code_pointers) && KT_PUSH(c.arrays) &&
            KT_PUSH(c.textures));
    c.parameters.items[0] = (struct kt_parameter){ 0, 8 };
    c.parameters.items[1] = (struct kt_parameter){ 8, 4 };
    *buffer(0) = (struct kt_buffer){ .address = KT_GIB,
                                     .size = 2 * KT_CHUNK_SIZE,
                                     .before = 1,
                                     .after = 5,
                                     .memory = KT_MEMORY_DEVICE,
                                     .name = -1 };
    *buffer(1) = (struct kt_buffer){ .address = KT_GIB + 2 * KT_CHUNK_SIZE,
                                     .size = 16,
                                     .before = 3,
                                     .after = 3,
                                     .memory = KT_MEMORY_VARIABLE,
                                     .reason = KT_REASON_MODULE,
                                     .name = 1 };
    *buffer(2) = (struct kt_buffer){ .size = 64,
                                     .before = 4,
                                     .after = 4,
                                     .memory = KT_MEMORY_ARRAY,
                                     .reason = KT_REASON_TEXTURE,
                                     .name = -1 };
    c.code_pointers.items[0] = (struct kt_code_pointer){ .buffer = 1, .offset = 8 };
    c.arrays.items[0] = (struct kt_array_row){
        .width = 16, .format = CU_AD_FORMAT_FLOAT, .channels = 1, .first_buffer = 2
    };
}

static bool check_and_clear(void)
{
    struct kt_error err;
    bool sound = kt_capture_check(&c, &err) == 0;
    kt_capture_clear(&c);
    return sound;
}

#define EXPECT_REFUSED(damage) EXPECT((make_sound_capture(), (damage), !check_and_clear()), #damage)

static void test_check_accepts_a_sound_capture(void)
{
    make_sound_capture();
    CU_ASSERT(check_and_clear());
    make_sound_capture();
    buffer(0)->after = buffer(1)->after = buffer(2)->after = KT_ABSENT;
    CU_ASSERT(check_and_clear());
}

static void test_check_refuses_a_wrong_launch(void)
{
    EXPECT_REFUSED(kt_strlist_free(&c.names));
    EXPECT_REFUSED(c.info.chunk_size = 0);
    EXPECT_REFUSED(c.info.cubin_size = 7 * KT_CHUNK_SIZE + 1);
    EXPECT_REFUSED(c.info.cubin_size = UINT64_MAX);
    EXPECT_REFUSED(c.arguments.count = KT_ARGUMENT_LIMIT + 1);
    EXPECT_REFUSED(c.launch_attributes.count = 65);
    EXPECT_REFUSED(c.parameters.items[1].size = 0);
    EXPECT_REFUSED(c.parameters.items[1].size = 5);
    EXPECT_REFUSED(c.parameters.items[1].offset = 7);
    EXPECT_REFUSED(c.parameters.items[1].offset = UINT32_MAX);
}

static void test_check_refuses_wrong_buffers(void)
{
    EXPECT_REFUSED(buffer(0)->size = 0);
    EXPECT_REFUSED(buffer(0)->size = UINT64_MAX);
    EXPECT_REFUSED(buffer(0)->address = UINT64_MAX - 8);
    EXPECT_REFUSED(buffer(0)->before = 6);
    EXPECT_REFUSED(buffer(0)->before = KT_ABSENT);
    EXPECT_REFUSED(buffer(0)->after = KT_ABSENT - 1);
    EXPECT_REFUSED(buffer(1)->after = KT_ABSENT);
    EXPECT_REFUSED(buffer(0)->from = 2);
    EXPECT_REFUSED(buffer(2)->from = 1);
    EXPECT_REFUSED(buffer(0)->name = 1);
    EXPECT_REFUSED(buffer(1)->name = -1);
    EXPECT_REFUSED(buffer(1)->name = 2);
    EXPECT_REFUSED((buffer(0)->size = 6 * KT_CHUNK_SIZE, buffer(0)->after = 1));
}

static void test_check_refuses_dangling_references(void)
{
    EXPECT_REFUSED(c.code_pointers.items[0].buffer = 0);
    EXPECT_REFUSED(c.code_pointers.items[0].buffer = 3);
    EXPECT_REFUSED(c.code_pointers.items[0].offset = 9);
    EXPECT_REFUSED(c.arrays.items[0].first_buffer = 0);
    EXPECT_REFUSED(c.arrays.items[0].levels = UINT32_MAX);
    EXPECT_REFUSED(c.arrays.items[0].height = 2);
    EXPECT_REFUSED(c.textures.items[0].level = 1);
    EXPECT_REFUSED(c.textures.items[0].array = 1);
    EXPECT_REFUSED(c.textures.items[0].array = -2);
}

static void test_an_address_belongs_to_a_start_before_an_end(void)
{
    make_sound_capture();
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, 0), -1);
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, KT_GIB - 1), -1);
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, buffer(1)->address - 1), 0);
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, buffer(1)->address), 1);
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, buffer(1)->address + 16), 1);
    CU_ASSERT_EQUAL(kt_capture_buffer_at(&c, buffer(1)->address + 17), -1);
    kt_capture_clear(&c);
}

static void test_many_gaps_never_crowd_out_a_new_kind(void)
{
    for (int i = 0; i < 1000; i++)
        kt_capture_add_gap(&c, KT_GAP_STATE, "gap %d", i);
    kt_capture_add_gap(&c, KT_GAP_INPUTS, "no memory");
    CU_ASSERT(c.gaps.count < 100 && kt_capture_gap(&c, KT_GAP_INPUTS));
    kt_capture_clear(&c);
}

static void test_a_stored_launch_is_a_list_of_one_operation(void)
{
    CU_ASSERT_EQUAL(kt_capture_operation_count(&c), 0);
    make_sound_capture();
    c.info.id = 7;
    c.info.grid[1] = 3;
    c.info.outcome = KT_OUTCOME_FAULTED;
    REQUIRE(kt_capture_operation_count(&c) == 1);
    struct kt_operation launch = kt_capture_operation(&c, 0);
    CU_ASSERT(launch.kind == KT_OPERATION_LAUNCH && launch.id == 7 && launch.grid[1] == 3);
    CU_ASSERT_EQUAL(launch.outcome, KT_OUTCOME_FAULTED);
    CU_ASSERT_STRING_EQUAL(launch.kernel, "plain");
    CU_ASSERT(launch.parameters.count == 2 && launch.parameters.items[1].offset == 8);
    CU_ASSERT(launch.arguments.count == 12 && launch.launch_attributes.count == 0);
    kt_capture_clear(&c);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_stored_launch_is_a_list_of_one_operation),
    TEST(test_check_accepts_a_sound_capture),
    TEST(test_check_refuses_a_wrong_launch),
    TEST(test_check_refuses_wrong_buffers),
    TEST(test_check_refuses_dangling_references),
    TEST(test_an_address_belongs_to_a_start_before_an_end),
    TEST(test_many_gaps_never_crowd_out_a_new_kind),
    CU_TEST_INFO_NULL,
};
