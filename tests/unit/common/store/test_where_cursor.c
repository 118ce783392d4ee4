#include <stdlib.h>

#include "common/store/trace_file.h"
#include "tests/unit/tools/analysis/made_up_run.h"

#define LAUNCHES 3000
#define MARKS_PER_LAUNCH 50 /* so that the marks pass two checkpoints */
#define THREADS 3

static struct made_up_process process;
static uint64_t now = KT_SECOND;
static char *expected[LAUNCHES];

static void mark(struct kt_mark row)
{
    row.time = ++now;
    add_record(&process, KT_RECORD_MARK, &row, sizeof(row));
}

/* Each thread nests its own ranges, and one started range at a time covers them all. */
static void make_run(void)
{
    unsigned depths[THREADS] = { 0 };
    uint64_t started = 0;
    begin_process(&process, "run", "a", KT_ENDING_EXITED);
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        for (int m = 0; m < MARKS_PER_LAUNCH; m++) {
            uint32_t thread = (uint32_t)unit_below(THREADS);
            bool pushes = depths[thread] < 4 && (!depths[thread] || unit_below(2));
            struct kt_mark row = { .thread = thread, .kind = pushes ? KT_MARK_PUSH : KT_MARK_POP };
            snprintf(row.text, sizeof(row.text), "%u.%u", thread, depths[thread]);
            depths[thread] = pushes ? depths[thread] + 1 : depths[thread] - 1;
            mark(row);
        }
        if (i % 100 == 0) {
            started = started ? 0 : i + 1;
            mark((struct kt_mark){
                .kind = started ? KT_MARK_START : KT_MARK_END, .range = 9, .text = "all" });
        }
        struct {
            struct kt_python_frame_record head;
            char names[10];
        } frame = { { .frame = i / 7 + 1, .line = i / 7 + 1 }, "/a.py\0run" };
        if (i % 7 == 0)
            add_record(&process, KT_RECORD_PYTHON_FRAME, &frame,
                       sizeof(frame.head) + sizeof(frame.names));
        uint32_t thread = (uint32_t)unit_below(THREADS),
                 line = unit_below(4) ? frame.head.frame : 0;
        struct kt_launch_row launch = { .call = { .call_start = ++now, .thread = thread },
                                        .id = i + 1,
                                        .argument_offset = line };
        add_record(&process, KT_RECORD_LAUNCH, &launch, sizeof(launch));
        REQUIRE(asprintf(&expected[i], "%u %u %d", line, depths[thread], started != 0) > 0);
    }
    end_process(&process);
}

static void expect_launch(struct kt_trace *trace, uint64_t row)
{
    const struct kt_launch_row *launch = kt_trace_launch(trace, row, &err);
    const struct kt_where *where = kt_trace_where(trace, launch, &err);
    char found[64];
    unsigned own = 0;
    REQUIRE(where);
    for (size_t i = 0; i < where->range_count; i++) {
        snprintf(found, sizeof(found), "%u.%u", launch->call.thread, own);
        own += strcmp(where->ranges[i], found) == 0;
    }
    bool inside = kt_where_is_inside(where, "all");
    snprintf(found, sizeof(found), "%u %u %d", kt_where_line(where).line, own, inside);
    REQUIRE(strcmp(found, expected[row]) == 0 && where->range_count == own + inside);
}

static void test_launches_get_their_lines_and_ranges_in_any_order(void)
{
    struct kt_trace *trace;
    make_run();
    REQUIRE(kt_trace_open(process.folder, &trace, &err) == 0);
    for (int i = 0; i < 100; i++)
        expect_launch(trace, unit_below(LAUNCHES));
    for (uint64_t row = 0; row < LAUNCHES; row++) {
        expect_launch(trace, row);
        free(expected[row]);
    }
    kt_trace_close(trace);
    remove_runs();
}

const CU_TestInfo unit_tests[] = {
    TEST(test_launches_get_their_lines_and_ranges_in_any_order),
    CU_TEST_INFO_NULL,
};
