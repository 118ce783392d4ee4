#include <stdio.h>
#include <string.h>

#include "common/store/trace_builder.h"
#include "common/store/trace_file.h"
#include "tests/unit/unit.h"

#define KERNEL "plain"
/* Correlation ids this far apart compete for one place among the builder's recent calls. */
#define COLLIDING (1u << 20)

static struct kt_trace_builder *builder;
static struct kt_trace *trace;
static struct kt_error err;

static int try_add(uint32_t type, const void *payload, size_t size)
{
    struct {
        struct kt_record header;
        unsigned char payload[sizeof(struct kt_process)];
    } __attribute__((aligned(8))) record;
    record.header = (struct kt_record){ type, (uint32_t)size };
    memcpy(record.payload, payload, size);
    return kt_trace_builder_add(builder, &record.header, &err);
}

static void add(uint32_t type, const void *payload, size_t size)
{
    REQUIRE(try_add(type, payload, size) == 0);
}

static void begin(bool timing)
{
    struct {
        struct kt_kernel_record record;
        char name[8];
    } kernel = { .name = KERNEL };
    REQUIRE(kt_trace_builder_new(unit_scratch_file(), &builder, &err) == 0);
    add(KT_RECORD_PROCESS, &(struct kt_process){ .timing = timing }, sizeof(struct kt_process));
    add(KT_RECORD_KERNEL, &kernel, sizeof(kernel));
}

static void launch(uint32_t correlation, uint32_t grid)
{
    struct {
        struct kt_launch_row row;
        uint64_t argument;
    } record = { { .call.correlation = correlation, .grid = { grid, 1, 1 } }, grid };
    add(KT_RECORD_LAUNCH, &record, sizeof(record));
}

static void copy(uint32_t correlation, uint64_t bytes)
{
    struct kt_event_row row = { .call.correlation = correlation,
                                .kind = KT_EVENT_COPY,
                                .bytes = bytes };
    add(KT_RECORD_EVENT, &row, sizeof(row));
}

static void returns(uint32_t correlation, uint64_t time, int32_t status)
{
    struct kt_return_record record = { time, correlation, status };
    add(KT_RECORD_RETURN, &record, sizeof(record));
}

static void ran(uint32_t correlation, enum kt_work work, uint64_t signature, uint64_t start)
{
    struct kt_times_record record = { .start = start,
                                      .end = start + 1,
                                      .signature = signature,
                                      .correlation = correlation,
                                      .work = work };
    add(KT_RECORD_TIMES, &record, sizeof(record));
}

static void kernel_ran(uint32_t correlation, uint32_t grid, uint64_t start)
{
    uint64_t name = kt_hash(KERNEL, strlen(KERNEL));
    ran(correlation, KT_WORK_KERNEL, kt_kernel_signature(name, (uint32_t[]){ grid, 1, 1 }), start);
}

static void finish(uint64_t untimed, uint64_t unmatched)
{
    REQUIRE(kt_trace_builder_finish(builder, 0, &err) == 0);
    REQUIRE(kt_trace_open(unit_scratch_file(), &trace, &err) == 0);
    CU_ASSERT_EQUAL(kt_trace_index(trace)->process.untimed, untimed);
    CU_ASSERT_EQUAL(kt_trace_index(trace)->process.unmatched, unmatched);
}

static struct kt_launch_row launch_at(uint64_t index)
{
    const struct kt_launch_row *row = kt_trace_launch(trace, index, &err);
    REQUIRE(row);
    return *row;
}

static struct kt_call event_at(uint64_t index)
{
    const struct kt_event_row *row = kt_trace_event(trace, index, &err);
    REQUIRE(row);
    return row->call;
}

static void test_colliding_calls_get_their_own_records_in_any_order(void)
{
    enum { CALLS = 500 };
    uint32_t order[2 * CALLS] = { 0 };
    begin(true);
    for (uint32_t i = 0; i < CALLS; i++)
        launch(i * COLLIDING + i % 3 + 1, 1);
    for (uint32_t i = 0; i < KT_COUNT(order); i++) {
        uint64_t other = unit_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t n = 0; n < KT_COUNT(order); n++) {
        uint32_t i = order[n] / 2, correlation = i * COLLIDING + i % 3 + 1;
        if (order[n] % 2)
            returns(correlation, 1000 + i, 0);
        else
            kernel_ran(correlation, 1, 2000 + i);
    }
    finish(0, 0);
    for (uint32_t i = 0; i < CALLS; i++)
        CU_ASSERT(launch_at(i).call.call_end == 1000 + i &&
                  launch_at(i).call.gpu_start == 2000 + i);
    kt_trace_close(trace);
}

static void test_records_find_a_row_that_has_left_memory(void)
{
    enum { CALLS = 220000 };
    begin(true);
    launch(1, 1);
    for (uint32_t i = 2; i <= CALLS; i++) {
        launch(i, 1);
        returns(i, i, 0);
        kernel_ran(i, 1, i);
    }
    kernel_ran(1, 1, 77);
    returns(1, 88, 0);
    finish(0, 0);
    CU_ASSERT(launch_at(0).call.gpu_start == 77 && launch_at(0).call.call_end == 88);
    CU_ASSERT_EQUAL(kt_trace_launch_count(trace), CALLS);
    CU_ASSERT_EQUAL(launch_at(CALLS - 1).call.gpu_start, CALLS);
    kt_trace_close(trace);
}

static void test_rows_of_one_call_are_told_apart_by_signature(void)
{
    begin(true);
    launch(5, 1);
    copy(5, 100);
    launch(5, 2);
    copy(5, 200);
    launch(5, 1);
    returns(5, 9, 0);
    copy(5 + COLLIDING, 100);
    kernel_ran(5, 2, 20);
    ran(5, KT_WORK_COPY, 200, 50);
    kernel_ran(5, 3, 99);
    kernel_ran(5, 1, 10);
    ran(5, KT_WORK_COPY, 100, 40);
    kernel_ran(5, 1, 30);
    finish(0, 1);
    for (uint64_t i = 0; i < 3; i++)
        CU_ASSERT(launch_at(i).call.gpu_start == 10 * (i + 1) && launch_at(i).call.call_end == 9);
    CU_ASSERT(event_at(0).gpu_start == 40 && event_at(1).gpu_start == 50 && !event_at(2).gpu_end);
    kt_trace_close(trace);
}

static void test_a_copy_in_pieces_spans_them_all(void)
{
    begin(true);
    copy(1, 100);
    ran(1, KT_WORK_COPY, 60, 20);
    ran(1, KT_WORK_COPY, 40, 10);
    finish(0, 0);
    CU_ASSERT(event_at(0).gpu_start == 10 && event_at(0).gpu_end == 21);
    kt_trace_close(trace);
}

static void test_untimed_counts_only_launches_that_ran(void)
{
    begin(true);
    for (uint32_t i = 1; i <= 4; i++)
        launch(i, 1);
    returns(1, 9, 701);
    returns(2, 9, 0);
    kernel_ran(3, 1, 10);
    returns(3, 9, 700);
    returns(4, 9, 700);
    kernel_ran(4, 1, 10);
    kernel_ran(5, 1, 10);
    returns(6, 9, 1);
    finish(1, 1);
    CU_ASSERT(launch_at(0).call.status == 701 && launch_at(1).call.status == 0);
    kt_trace_close(trace);
}

static void test_a_trace_without_timing_has_no_untimed_launches(void)
{
    begin(false);
    launch(1, 1);
    finish(0, 0);
    kt_trace_close(trace);
}

static void test_equal_arguments_are_stored_once(void)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    begin(false);
    launch(1, 7);
    launch(2, 8);
    launch(3, 7);
    finish(0, 0);
    for (uint64_t i = 0; i < 3; i++) {
        struct kt_launch_row row = launch_at(i);
        CU_ASSERT_EQUAL(row.argument_offset, i % 2 * 8);
        CU_ASSERT(kt_trace_arguments(trace, &row, bytes, &err) == 0 && bytes[0] == row.grid[0]);
    }
    kt_trace_close(trace);
}

static void test_a_watch_record_may_lack_what_has_finished(void)
{
    struct kt_watch_row row = { .checked = 7, .mode = KT_WATCH_FAULTS, .finished_until = 9 };
    begin(true);
    add(KT_RECORD_WATCH, &row, offsetof(struct kt_watch_row, finished_until));
    finish(0, 0);
    CU_ASSERT_EQUAL(kt_trace_index(trace)->watch.checked, 7);
    CU_ASSERT_EQUAL(kt_trace_index(trace)->watch.finished_until, 0);
    kt_trace_close(trace);
}

static void test_malformed_records_are_refused(void)
{
    struct kt_launch_row row = { .kernel = UINT32_MAX };
    begin(true);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_TRANSIENT, &row, 8), -1);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_LAUNCH, &row, sizeof(row) - 1), -1);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_LAUNCH, &row, sizeof(row)), -1);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_KERNEL, &(struct kt_kernel_record){ 0, UINT32_MAX }, 8), -1);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_KERNEL, &(struct kt_kernel_record){ 1000000, 0 }, 8), -1);
    CU_ASSERT_EQUAL(try_add(KT_RECORD_KERNEL, &(struct kt_kernel_record){ 1000, 0 }, 8), 0);
    CU_ASSERT_EQUAL(
        try_add(KT_RECORD_PROCESS, &(struct kt_process){ .ending = 99 }, sizeof(struct kt_process)),
        -1);
    CU_ASSERT_EQUAL(kt_trace_builder_finish(builder, -1, &err), -1);
}

/* Ids have gaps, and the launches that the GPU made by itself have the id 0. */
static void test_a_launch_is_found_by_its_id_among_rows_that_have_none(void)
{
    for (int round = 0; round < 60; round++) {
        uint32_t row_of[128] = { 0 }; /* by id, plus 1 */
        uint64_t id = 0, rows = round < 10 ? (uint64_t)round : unit_below(40);
        begin(false);
        for (uint32_t row = 1; row <= rows; row++) {
            struct kt_launch_row added = { .call.correlation = row };
            if (unit_below(4) >= (uint64_t)round % 5) {
                added.id = id += 1 + unit_below(3);
                row_of[id] = row;
            }
            add(KT_RECORD_LAUNCH, &added, sizeof(added));
        }
        finish(0, 0);
        for (uint64_t wanted = 1; wanted < id + 3; wanted++) {
            struct kt_launch_row found = { 0 };
            REQUIRE(kt_trace_find_launch(trace, wanted, &found, &err) == 0);
            CU_ASSERT_EQUAL(found.call.correlation, row_of[wanted]);
        }
        kt_trace_close(trace);
        remove(unit_scratch_file());
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_colliding_calls_get_their_own_records_in_any_order),
    TEST(test_records_find_a_row_that_has_left_memory),
    TEST(test_rows_of_one_call_are_told_apart_by_signature),
    TEST(test_a_copy_in_pieces_spans_them_all),
    TEST(test_untimed_counts_only_launches_that_ran),
    TEST(test_a_trace_without_timing_has_no_untimed_launches),
    TEST(test_equal_arguments_are_stored_once),
    TEST(test_a_watch_record_may_lack_what_has_finished),
    TEST(test_malformed_records_are_refused),
    TEST(test_a_launch_is_found_by_its_id_among_rows_that_have_none),
    CU_TEST_INFO_NULL,
};
