#include <stdio.h>

#include "replay/check/happens_before.h"
#include "tests/unit/replay/check/made_up_program.h"

#define ROUNDS 3000

static struct kt_happens_before order;
static uint32_t timelines[ROW_LIMIT];
static struct kt_error err;
static size_t yes, no; /* how often the model gave each answer */

static void print_rows(size_t earlier, size_t latest)
{
    printf("\nrows %zu and %zu of:\n", earlier, latest);
    for (size_t i = 0; i <= latest; i++) {
        const struct kt_operation_row *r = &program.rows[i];
        printf("%3zu %-8s stream %u branch %u order %#x status %d event %#llx record %llu\n", i,
               kt_operation_names.items[r->kind], r->stream, r->branch, r->order, r->status,
               (unsigned long long)r->transfer.value, (unsigned long long)r->transfer.source);
    }
}

static void require_answer(bool given, bool expected, size_t earlier, size_t latest)
{
    ++*(expected ? &yes : &no);
    if (given != expected)
        print_rows(earlier, latest);
    REQUIRE(given == expected);
}

static uint32_t timeline_of_stream(uint32_t stream)
{
    size_t row = 0;
    while (program.rows[row].stream != stream || program.rows[row].branch)
        row++;
    return timelines[row];
}

/* Calls `compare` for each row that is a step of the model, once that row is the latest. */
static void follow_program(void (*compare)(size_t latest))
{
    kt_happens_before_free(&order);
    for (size_t row = 0; row < program.row_count; row++) {
        REQUIRE(kt_happens_before_follow(&order, &program.rows[row], row, &err) == 0);
        timelines[row] = order.timeline;
        if (program.signals_host[row])
            kt_happens_before_finish(&order);
        if (program.step_of[row])
            compare(row);
        if (program.signals_stream[row])
            kt_happens_before_link(&order, timeline_of_stream(program.signals_stream[row]));
    }
    kt_happens_before_free(&order);
}

static void follow_programs(void (*compare)(size_t latest), bool has_signals)
{
    yes = no = 0;
    for (int round = 0; round < ROUNDS; round++) {
        make_up_program(has_signals);
        follow_program(compare);
    }
    CU_ASSERT(yes > ROUNDS && no > ROUNDS);
}

static void compare_pairs(size_t latest)
{
    for (size_t row = 0; row < latest; row++)
        if (program.step_of[row])
            require_answer(kt_happens_before_latest(&order, timelines[row], row),
                           is_ordered(row, latest), row, latest);
}

static void compare_host(size_t latest)
{
    for (size_t row = 0; row <= latest; row++) {
        size_t awaited = program.steps[program.step_of[row]].awaited;
        if (program.step_of[row])
            require_answer(kt_happens_before_host(&order, timelines[row], row),
                           awaited && awaited <= latest + 1, row, latest);
    }
}

static void compare_both(size_t latest)
{
    compare_pairs(latest);
    compare_host(latest);
}

static void compare_primary(size_t latest)
{
    if (!order.primary && program.steps[program.step_of[latest]].may_lack_primary)
        return;
    REQUIRE(order.primary <= latest);
    for (size_t row = 0; row < latest; row++)
        require_answer(order.primary == row + 1, is_primary(row, latest), row, latest);
}

static void test_every_pair_is_ordered_as_cuda_guarantees(void)
{
    follow_programs(compare_pairs, false);
}

static void test_the_host_has_waited_for_what_cuda_guarantees(void)
{
    follow_programs(compare_host, false);
}

static void test_signals_through_memory_order_later_work(void)
{
    follow_programs(compare_both, true);
}

static void test_a_dependent_launch_overlaps_only_its_primary(void)
{
    follow_programs(compare_primary, false);
}

/* The work in between waits for the first launch, and the second launch waits for that work. */
static void test_the_legacy_stream_separates_a_launch_from_its_primary(void)
{
    static const uint32_t streams[][2] = { { BLOCKING_A, LEGACY }, { LEGACY, BLOCKING_A } };
    for (size_t i = 0; i < KT_COUNT(streams); i++) {
        program = (struct program){ .step_count = 1 };
        call_launch(streams[i][0]);
        call_launch(streams[i][1]);
        call_dependent_launch(streams[i][0]);
        follow_program(compare_primary);
    }
}

static void test_too_many_timelines_are_refused(void)
{
    struct kt_operation_row row = { .order = KT_ORDER_KNOWN };
    kt_happens_before_free(&order);
    for (row.stream = 1; row.stream <= KT_TIMELINE_LIMIT; row.stream++)
        REQUIRE(kt_happens_before_follow(&order, &row, row.stream - 1, &err) == 0);
    row.stream = 1;
    CU_ASSERT_EQUAL(kt_happens_before_follow(&order, &row, KT_TIMELINE_LIMIT, &err), 0);
    row.branch = 1;
    CU_ASSERT_EQUAL(kt_happens_before_follow(&order, &row, KT_TIMELINE_LIMIT + 1, &err), -1);
    CU_ASSERT_PTR_NOT_NULL(strstr(err.message, "more than 4096 streams"));
    kt_happens_before_free(&order);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_every_pair_is_ordered_as_cuda_guarantees),
    TEST(test_the_host_has_waited_for_what_cuda_guarantees),
    TEST(test_signals_through_memory_order_later_work),
    TEST(test_a_dependent_launch_overlaps_only_its_primary),
    TEST(test_the_legacy_stream_separates_a_launch_from_its_primary),
    TEST(test_too_many_timelines_are_refused),
    CU_TEST_INFO_NULL,
};
