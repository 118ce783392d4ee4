#include <stdlib.h>

#include "common/store/fingerprint_file.h"
#include "tests/unit/tools/analysis/made_up_run.h"
#include "tools/analysis/diff_captures.h"
#include "tools/analysis/diff_runs.h"

#define TAKEN .known = KT_READING_TAKEN

static struct kt_run_diff diff;

/* A process with `agreeing` launches that are alike in every run, and then `last` unless it is
 * NULL. Its trace holds only the first few launches. */
static void write_process(const char *run, const char *name, uint64_t agreeing,
                          const struct kt_fingerprint *last)
{
    struct made_up_process process;
    struct kt_fingerprint_writer *writer;
    begin_process(&process, run, name, KT_ENDING_EXITED);
    while (process.launches < 5)
        add_launch(&process, (struct kt_call){ 0 }, 0);
    end_process(&process);
    if (!agreeing && !last)
        return;
    REQUIRE(kt_fingerprint_writer_new(process.folder, &writer, &err) == 0);
    for (uint64_t id = 1; id <= agreeing; id++) {
        struct kt_fingerprint row = { .id = id, .outputs = id, TAKEN };
        REQUIRE(kt_fingerprint_writer_add(writer, &row, NULL, 0, &err) == 0);
    }
    if (last) {
        struct kt_fingerprint row = *last;
        row.id = agreeing + 1;
        REQUIRE(kt_fingerprint_writer_add(writer, &row, NULL, 0, &err) == 0);
    }
    REQUIRE(kt_fingerprint_writer_finish(writer, 0, &err) == 0);
}

static int compare(void)
{
    char a[PATH_MAX], b[PATH_MAX];
    REQUIRE(kt_path(a, &err, "%s/a", unit_scratch_file()) == 0 &&
            kt_path(b, &err, "%s/b", unit_scratch_file()) == 0);
    return kt_diff_runs(&diff, a, b, KT_DIFF_FIRST, &err);
}

static void end(void)
{
    kt_run_diff_clear(&diff);
    remove_runs();
}

static void test_each_kind_of_divergence(void)
{
    static const struct {
        const char *name;
        struct kt_fingerprint other;
        enum kt_divergence divergence;
        uint64_t compared, unchecked;
    } rows[] = {
        { "alike", { TAKEN }, KT_DIVERGENCE_NONE, 3, 0 },
        { "other inputs alone", { .inputs = 1, TAKEN }, KT_DIVERGENCE_NONE, 3, 0 },
        { "no sums", { .outputs = 1 }, KT_DIVERGENCE_NONE, 2, 1 },
        { "output", { .outputs = 1, TAKEN }, KT_DIVERGENCE_OUTPUT, 2, 0 },
        { "input", { .inputs = 1, .outputs = 1, TAKEN }, KT_DIVERGENCE_INPUT, 2, 0 },
        { "fault", { .known = KT_READING_FAULTED }, KT_DIVERGENCE_FAULT, 2, 0 },
        { "kernel", { .kernel = 1, TAKEN }, KT_DIVERGENCE_SEQUENCE, 2, 0 },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        write_process("a", "p", 2, &(struct kt_fingerprint){ TAKEN });
        write_process("b", "p", 2, &rows[i].other);
        REQUIRE(compare() == 0);
        EXPECT(diff.divergence == rows[i].divergence && diff.counts.compared == rows[i].compared &&
                   diff.counts.unchecked == rows[i].unchecked,
               rows[i].name);
        EXPECT(diff.sides[1].launch.id == (rows[i].divergence ? 3 : 0), rows[i].name);
        end();
    }
}

static void test_a_long_run_that_ends_early_diverges_at_a_launch_that_the_trace_lacks(void)
{
    write_process("a", "p", 20000, NULL);
    write_process("b", "p", 20001, NULL);
    REQUIRE(compare() == 0);
    CU_ASSERT(diff.divergence == KT_DIVERGENCE_SEQUENCE && diff.counts.compared == 20000);
    CU_ASSERT(diff.sides[0].id == 0 && diff.sides[1].id == 20001 && diff.sides[1].launch.id == 0);
    end();
}

static void test_the_earliest_divergence_of_any_rank_is_reported_with_its_own_count(void)
{
    static const struct {
        const char *name;
        uint64_t agreeing;
        struct kt_fingerprint other;
    } ranks[] = { { "rank0", 9, { TAKEN } },
                  { "rank1", 3, { .known = KT_READING_FAULTED } },
                  { "rank2", 1, { .inputs = 1, .outputs = 1, TAKEN } },
                  { "rank3", 1, { .outputs = 1, TAKEN } },
                  { "rank4", 9, { TAKEN } } };
    for (size_t i = 0; i < KT_COUNT(ranks); i++) {
        write_process("a", ranks[i].name, ranks[i].agreeing, &(struct kt_fingerprint){ TAKEN });
        write_process("b", ranks[i].name, ranks[i].agreeing, &ranks[i].other);
    }
    REQUIRE(compare() == 0);
    REQUIRE(diff.divergence == KT_DIVERGENCE_OUTPUT && diff.counts.compared == 1);
    CU_ASSERT_STRING_EQUAL(diff.sides[0].process->name, "rank3");
    end();
}

static void test_runs_that_cannot_be_paired_are_refused(void)
{
    write_process("a", "p", 1, NULL);
    write_process("b", "p", 0, NULL);
    CU_ASSERT(compare() < 0 && strstr(err.message, "/b' has no fingerprints"));
    kt_run_diff_clear(&diff);
    write_process("b", "q", 1, NULL);
    CU_ASSERT(compare() < 0 && strstr(err.message, "have 1 and 2 processes"));
    end();
}

/* Each case of this suite adds its second argument to one integer. */
static void test_captures_list_the_arguments_and_buffers_that_differ(void)
{
    struct kt_capture_diff list;
    REQUIRE(kt_diff_captures(&list, SUITE ":1", SUITE ":1", &err) == 0 && list.count == 0);
    REQUIRE(kt_diff_captures(&list, SUITE ":1", SUITE ":2", &err) == 0 && list.count == 3);
    CU_ASSERT(strcmp(list.items[0].what, "argument") == 0 && list.items[0].index == 1);
    CU_ASSERT(strcmp(list.items[1].what, "buffer") == 0 && list.items[1].index == 0);
    CU_ASSERT(kt_starts_with(list.items[1].text, "before the launch, 1 element differs"));
    CU_ASSERT(kt_starts_with(list.items[2].text, "after the launch, 1 element differs"));
    free(list.items);
    CU_ASSERT(kt_diff_captures(&list, SUITE ":1", SUITE ":99", &err) < 0 && list.count == 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_each_kind_of_divergence),
    TEST(test_a_long_run_that_ends_early_diverges_at_a_launch_that_the_trace_lacks),
    TEST(test_the_earliest_divergence_of_any_rank_is_reported_with_its_own_count),
    TEST(test_runs_that_cannot_be_paired_are_refused),
    TEST(test_captures_list_the_arguments_and_buffers_that_differ),
    CU_TEST_INFO_NULL,
};
