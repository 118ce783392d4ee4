/* The session's own calls, on the stand-in driver. A process has one session, so the tests share
 * it. */
#include <stdlib.h>

#include "common/util/files.h"
#include "replay/engine/judge.h"
#include "tests/unit/unit.h"

#define COUNT 1000
#define ADDRESS 0x300000000100
#define SCALE "_Z5scalePffi" /* x = x * factor + 1 */

static const uint64_t address = ADDRESS;
static const float factors[] = { 2, 10 };
static const int count = COUNT;
static const struct kt_argument arguments[][3] = {
    { { &address, 8 }, { &factors[0], 4 }, { &count, 4 } },
    { { &address, 8 }, { &factors[1], 4 }, { &count, 4 } },
};
#define LAUNCH(index)                                                                              \
    {                                                                                              \
        .kernel = SCALE, .shape = { { 4, 1, 1 }, { 256, 1, 1 }, 0 },                               \
        .arguments = arguments[index], .argument_count = 3                                         \
    }
static const struct kt_replay_operation in_order[] = { LAUNCH(0), LAUNCH(1) },
                                        reversed[] = { LAUNCH(1), LAUNCH(0) };
static const struct kt_region region = {
    .address = ADDRESS, .size = COUNT * sizeof(float), .type = KT_F32, .flags = KT_REGION_CHANGED
};

static int read_ramp(void *context, struct kt_slice slice, enum kt_phase phase, void *data,
                     int *fill_byte, struct kt_error *err)
{
    (void)context, (void)fill_byte, (void)err;
    for (size_t i = 0; i < slice.size / sizeof(float); i++)
        ((float *)data)[i] = phase == KT_BEFORE ? (float)i : ((float)i * 2 + 1) * 10 + 1;
    return 0;
}

static int renewals;

static void count_renewal(void *context)
{
    (void)context;
    renewals++;
}

static struct kt_session *session;
static struct kt_replay replay = { .compute_capability = 90,
                                   .regions = &region,
                                   .region_count = 1,
                                   .source.read = read_ramp,
                                   .operation_count = 2 };

static void mount(const struct kt_replay_operation *operations)
{
    struct kt_error err;
    if (!session) {
        struct kt_span span = kt_span_of_granules(region.address, region.size);
        struct kt_session_setup setup = { .compute_capability = 90,
                                          .spans = { &span, 1, 1 },
                                          .hooks.context_renewed = count_renewal };
        char *cubin;
        size_t size;
        REQUIRE(kt_read_file(CUBIN, KT_CUBIN_LIMIT, &cubin, &size, &err) == 0);
        replay.cubin = cubin;
        REQUIRE(kt_session_open(&setup, &session, &err) == 0 && kt_session_has_addresses(session));
        REQUIRE(kt_session_start(session, region.size, &err) == 0);
    }
    kt_session_unmount(session);
    replay.operations = operations;
    REQUIRE(kt_session_mount(session, &replay, &err) == 0);
}

static struct kt_comparison run_and_compare(void)
{
    struct kt_run_result run;
    struct kt_comparison comparison;
    struct kt_error err;
    REQUIRE(kt_session_run(session, KT_DEFAULT_TIMEOUT, &run, &err) == 0 && !run.error);
    REQUIRE(kt_session_compare(session, &(struct kt_compare_options){ 0 }, &comparison, &err) == 0);
    return comparison;
}

static void test_only_restore_undoes_a_run(void)
{
    struct kt_error err;
    bool wrote;
    mount(in_order);
    struct kt_code code = kt_replay_recorded_code(&replay, 0);
    REQUIRE(kt_session_load_code(session, &code, &err) == 0 &&
            kt_session_restore(session, &err) == 0);
    REQUIRE(kt_session_wrote_output(session, &wrote, &err) == 0);
    CU_ASSERT_FALSE(wrote);
    CU_ASSERT_EQUAL(run_and_compare().differing_bytes, 0);
    REQUIRE(kt_session_wrote_output(session, &wrote, &err) == 0);
    CU_ASSERT_TRUE(wrote);
    CU_ASSERT_NOT_EQUAL(run_and_compare().differing_bytes, 0);
    REQUIRE(kt_session_restore(session, &err) == 0);
    CU_ASSERT_EQUAL(run_and_compare().differing_bytes, 0);
}

static struct kt_report judge(struct kt_judge_options options)
{
    struct kt_report report;
    REQUIRE(kt_judge(session, &options, NULL, &report, &(struct kt_error){ 0 }) == 0);
    return report;
}

static void test_operations_run_in_their_order(void)
{
    mount(reversed);
    CU_ASSERT_EQUAL(judge((struct kt_judge_options){ 0 }).verdict, KT_VERDICT_DIFFERS);
    mount(in_order);
    CU_ASSERT_EQUAL(judge((struct kt_judge_options){ 0 }).verdict, KT_VERDICT_SAME);
}

static void test_another_shape_is_for_one_operation(void)
{
    const float after_the_other_alone[] = { 768 * 10 + 1, 768 * 2 + 1 };
    mount(in_order);
    for (size_t i = 0; i < 2; i++) {
        struct kt_report report = judge((struct kt_judge_options){
            .operation = i, .has_shape = true, .shape = { { 3, 1, 1 }, { 256, 1, 1 }, 0 } });
        CU_ASSERT_EQUAL(report.verdict, KT_VERDICT_DIFFERS);
        CU_ASSERT_EQUAL(kt_value_number(KT_F32, report.memory.differences[0].got),
                        after_the_other_alone[i]);
    }
}

static void test_each_run_that_uses_the_heap_gets_a_new_context(void)
{
    mount(in_order);
    CU_ASSERT_EQUAL(renewals, 0);
    replay.uses_heap = true;
    CU_ASSERT_EQUAL(judge((struct kt_judge_options){ .repeat = 3 }).verdict, KT_VERDICT_SAME);
    CU_ASSERT_EQUAL(renewals, 2);
    CU_ASSERT_EQUAL(judge((struct kt_judge_options){ .time = true }).time.samples, 27);
    CU_ASSERT_EQUAL(renewals, 2 + 1 + 27);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_only_restore_undoes_a_run),
    TEST(test_operations_run_in_their_order),
    TEST(test_another_shape_is_for_one_operation),
    TEST(test_each_run_that_uses_the_heap_gets_a_new_context),
    CU_TEST_INFO_NULL,
};
