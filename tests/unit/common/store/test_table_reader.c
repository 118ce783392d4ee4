#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"
#include "common/store/h5/table_reader.h"
#include "common/store/h5/table_writer.h"
#include "tests/unit/unit.h"

#define ROWS 1003

static void write_table(const struct kt_layout *layout, size_t block_rows, const void *rows)
{
    struct kt_error err;
    struct kt_table_writer *writer = NULL;
    hid_t file = kt_h5_create(unit_scratch_file(), "trace", KT_TRACE_VERSION, &err);
    REQUIRE(kt_table_writer_new(file, "rows", layout, block_rows, 1, &writer, &err) == 0);
    int status = kt_table_writer_append(writer, rows, ROWS, &err);
    REQUIRE(kt_h5_finish(file, kt_table_writer_finish(writer, status, &err), &err) == 0);
}

static void read_at_random(const struct kt_layout *layout, size_t block_rows)
{
    static unsigned char rows[ROWS * sizeof(struct kt_launch_row)];
    struct kt_error err;
    struct kt_table_reader *reader = NULL;
    unit_fill(rows, sizeof(rows));
    write_table(layout, block_rows, rows);
    hid_t file = kt_h5_open(unit_scratch_file(), "trace", &err), type = kt_h5_type(layout),
          dataset = H5Dopen2(file, "rows", H5P_DEFAULT);
    CU_ASSERT_EQUAL(kt_h5_own_chunk_rows(dataset, type), block_rows);
    REQUIRE(kt_table_reader_open(file, "rows", layout, 3, &reader, &err) == 0);
    for (int i = 0; i < 500; i++) {
        size_t index = i ? unit_below(ROWS) : ROWS - 1, count = 0;
        const void *found = kt_table_reader_rows(reader, index, &count);
        REQUIRE(found && count && index + count <= ROWS);
        CU_ASSERT_EQUAL(memcmp(found, rows + index * layout->size, count * layout->size), 0);
    }
    CU_ASSERT_PTR_NULL(kt_table_reader_rows(reader, ROWS, NULL));
    kt_table_reader_close(reader);
    kt_h5_close(dataset);
    kt_h5_close(type);
    kt_h5_close(file);
}

static void test_rows_come_back_as_written(void)
{
    read_at_random(&kt_launch_layout, 64);
}

static void test_bytes_come_back_as_written(void)
{
    read_at_random(&kt_byte_layout, 100);
}

static void test_blocks_that_cannot_be_transposed_come_back_too(void)
{
    read_at_random(&kt_launch_layout, 7);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_rows_come_back_as_written),
    TEST(test_bytes_come_back_as_written),
    TEST(test_blocks_that_cannot_be_transposed_come_back_too),
    CU_TEST_INFO_NULL,
};
