#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_table.h"
#include "common/store/h5/table_writer.h"
#include "tests/unit/unit.h"

enum { ROWS = 600, BLOCK_ROWS = 16 };

static void compare_with_model(size_t cached_blocks)
{
    static struct kt_parameter model[ROWS];
    KT_ARRAY(struct kt_parameter) stored = { 0 };
    struct kt_table_writer *table;
    struct kt_error err;
    unlink(unit_scratch_file());
    hid_t file = kt_h5_create(unit_scratch_file(), "trace", KT_FIRST_VERSION, &err);
    REQUIRE(file >= 0 && kt_table_writer_new(file, "rows", &kt_parameter_layout, BLOCK_ROWS,
                                             cached_blocks, &table, &err) == 0);
    for (size_t count = 0; count < ROWS;) {
        size_t more = kt_min(1 + unit_below(2 * BLOCK_ROWS), ROWS - count);
        more = unit_below(2) ? more : kt_min(BLOCK_ROWS - count % BLOCK_ROWS, ROWS - count);
        unit_fill(model + count, more * sizeof(*model));
        REQUIRE(kt_table_writer_append(table, model + count, more, &err) == 0);
        count += more;
        CU_ASSERT_EQUAL(kt_table_writer_count(table), count);
        for (uint64_t n = unit_below(8); n; n--) {
            uint64_t index = unit_below(count);
            struct kt_parameter *row = kt_table_writer_row(table, index, &err);
            REQUIRE(row && memcmp(row, &model[index], sizeof(*row)) == 0);
            row->size = model[index].size = (uint32_t)unit_random();
        }
    }
    REQUIRE(kt_h5_finish(file, kt_table_writer_finish(table, 0, &err), &err) == 0);
    REQUIRE((file = kt_h5_open(unit_scratch_file(), "trace", &err)) >= 0);
    CU_ASSERT_EQUAL(kt_h5_read_table(file, "rows", &kt_parameter_layout, &stored, &err), 0);
    CU_ASSERT(stored.count == ROWS && memcmp(stored.items, model, sizeof(model)) == 0);
    free(stored.items);
    kt_h5_close(file);
}

static void test_amendments_survive_eviction(void)
{
    compare_with_model(1);
    compare_with_model(3);
}

static void test_rows_that_were_never_evicted_are_stored(void)
{
    compare_with_model(ROWS);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_amendments_survive_eviction),
    TEST(test_rows_that_were_never_evicted_are_stored),
    CU_TEST_INFO_NULL,
};
