#include "tests/unit/tools/analysis/made_up_run.h"
#include "tools/analysis/run_diagnosis.h"

#define ILLEGAL_ADDRESS 700
#define OUT_OF_MEMORY 2
#define INVALID_CONTEXT 201

enum call { OTHER_CALL, STREAM_SYNCHRONIZE, CONTEXT_SYNCHRONIZE };

static struct made_up_process process;
static struct kt_run_diagnosis run;
static size_t visited, events;

static void begin(const char *name, enum kt_ending ending)
{
    static const struct kt_call_name calls[] = { { STREAM_SYNCHRONIZE, "cuStreamSynchronize" },
                                                 { CONTEXT_SYNCHRONIZE, "cuCtxSynchronize_v2" } };
    begin_process(&process, "run", name, ending);
    events = 0;
    for (size_t i = 0; i < KT_COUNT(calls); i++)
        add_record(&process, KT_RECORD_CALL_NAME, &calls[i], sizeof(calls[i]));
}

static void launch_on(uint32_t stream)
{
    add_launch(&process, (struct kt_call){ .stream = stream }, 0);
}

static void add_event(struct kt_event_row event)
{
    event.after_launch = process.launches;
    event.call.call_start = process.launches * KT_SECOND + KT_MILLISECOND + 2 * events++;
    event.call.call_end = event.call.call_start + 1;
    add_record(&process, KT_RECORD_EVENT, &event, sizeof(event));
}

static void synchronize(enum call call, uint32_t stream, int32_t status)
{
    add_event((struct kt_event_row){
        .kind = KT_EVENT_SYNC, .call = { .call = call, .stream = stream, .status = status } });
}

static void add_conditional(uint32_t stream, uint32_t node)
{
    add_event((struct kt_event_row){ .kind = KT_EVENT_CONDITIONAL,
                                     .call = { .stream = stream, .graph_node = node } });
}

static void add_finding(uint64_t launch, enum kt_finding_kind kind, enum kt_certainty certainty)
{
    struct kt_finding_row row = {
        .launch = launch, .kind = kind, .certainty = certainty, .text = "a finding"
    };
    add_record(&process, KT_RECORD_FINDING, &row, sizeof(row));
}

static int count_visit(void *unused, const struct kt_diagnosis *d, struct kt_error *error)
{
    (void)unused;
    (void)error;
    REQUIRE(d->trace);
    visited++;
    return 0;
}

static const struct kt_diagnosis *diagnose(void)
{
    end_process(&process);
    visited = 0;
    REQUIRE(kt_diagnose_run(&run, process.run, KT_DEFAULT_HANG_TIMEOUT,
                            &(struct kt_suppressions){ 0 }, count_visit, NULL, &err) == 0);
    return &run.worst;
}

static void end(void)
{
    kt_run_diagnosis_clear(&run);
    remove_runs();
}

static void test_gpu_times_and_waits_clear_earlier_launches_of_their_stream_only(void)
{
    begin("a", KT_ENDING_EXITED);
    launch_on(1);
    launch_on(2);
    launch_on(3);
    add_launch(&process, (struct kt_call){ .stream = 1, .gpu_end = 5 * KT_SECOND }, 0);
    synchronize(STREAM_SYNCHRONIZE, 2, 0);
    launch_on(2);
    const struct kt_diagnosis *d = diagnose();
    REQUIRE(d->pending.count == 2 && d->pending.streams.count == 2);
    CU_ASSERT(d->pending.streams.items[0].stream == 3 &&
              d->pending.streams.items[0].first_row == 2);
    CU_ASSERT(d->pending.streams.items[1].stream == 2 &&
              d->pending.streams.items[1].first_row == 4);
    CU_ASSERT_EQUAL(d->cause, KT_FAILURE_NONE);
    end();
}

static void test_a_fault_suspects_the_one_launch_since_the_last_good_wait(void)
{
    begin("a", KT_ENDING_EXITED);
    launch_on(1);
    launch_on(2);
    synchronize(CONTEXT_SYNCHRONIZE, 0, 0);
    launch_on(1);
    synchronize(CONTEXT_SYNCHRONIZE, 0, ILLEGAL_ADDRESS);
    const struct kt_diagnosis *d = diagnose();
    CU_ASSERT(d->cause == KT_FAILURE_FAULT && d->error == ILLEGAL_ADDRESS && d->launch.id == 3);
    CU_ASSERT_FALSE(kt_diagnosis_is_proven(d));
    end();
}

static void test_a_call_that_merely_fails_is_no_cause(void)
{
    begin("a", KT_ENDING_EXITED);
    add_event((struct kt_event_row){ .kind = KT_EVENT_ALLOC, .call.status = OUT_OF_MEMORY });
    const struct kt_diagnosis *d = diagnose();
    CU_ASSERT(d->cause == KT_FAILURE_NONE && d->pending.failure.status == OUT_OF_MEMORY);
    end();
}

static void test_a_call_that_lacked_a_context_is_a_failure_only_until_it_is_repeated(void)
{
    begin("a", KT_ENDING_EXITED);
    synchronize(STREAM_SYNCHRONIZE, 1, INVALID_CONTEXT);
    CU_ASSERT_EQUAL(diagnose()->pending.failure.status, INVALID_CONTEXT);
    end();
    begin("a", KT_ENDING_EXITED);
    synchronize(STREAM_SYNCHRONIZE, 1, INVALID_CONTEXT);
    launch_on(1);
    synchronize(STREAM_SYNCHRONIZE, 1, 0);
    CU_ASSERT_EQUAL(diagnose()->pending.failure.status, 0);
    end();
}

static void test_the_likeliest_suspect_was_given_memory_that_was_already_free(void)
{
    begin("a", KT_ENDING_EXITED);
    add_launch(&process, (struct kt_call){ 0 }, 0x1010);
    add_event((struct kt_event_row){ .kind = KT_EVENT_FREE, .address = 0x1000, .bytes = 0x100 });
    add_launch(&process, (struct kt_call){ 0 }, 0x1100);
    add_launch(&process, (struct kt_call){ 0 }, 0x1010);
    synchronize(CONTEXT_SYNCHRONIZE, 0, ILLEGAL_ADDRESS);
    const struct kt_diagnosis *d = diagnose();
    REQUIRE(d->pending.count == 3 && d->stale.total == 1);
    CU_ASSERT(d->launch.id == 3 && d->stale.items[0].free.after_launch == 1);
    end();
}

static void test_an_unmap_under_a_launch_is_listed_but_a_free_that_waits_is_not(void)
{
    static const struct {
        const char *name;
        enum kt_memory memory;
        uint64_t gpu_end, found;
    } rows[] = { { "unmapped under an unfinished launch", KT_MEMORY_VMM, 0, 1 },
                 { "unmapped under a launch that ended later", KT_MEMORY_VMM, 2 * KT_SECOND, 1 },
                 { "unmapped after the launch", KT_MEMORY_VMM, KT_SECOND + 2, 0 },
                 { "freed by a call that waits", KT_MEMORY_DEVICE, 0, 0 } };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        struct kt_event_row event = {
            .kind = KT_EVENT_ALLOC, .memory = rows[i].memory, .address = 0x1000, .bytes = 0x100
        };
        begin("a", KT_ENDING_EXITED);
        add_event(event);
        add_launch(&process, (struct kt_call){ .stream = 1, .gpu_end = rows[i].gpu_end }, 0x1010);
        event.kind = KT_EVENT_FREE;
        add_event(event);
        const struct kt_diagnosis *d = diagnose();
        EXPECT(d->stale.total == rows[i].found && d->cause == KT_FAILURE_NONE, rows[i].name);
        end();
    }
}

static void test_an_event_clears_its_own_stream_after_many_others_were_forgotten(void)
{
    enum { STREAMS = 200 };
    begin("a", KT_ENDING_EXITED);
    for (uint32_t i = 1; i <= STREAMS; i++) {
        launch_on(i);
        add_event((struct kt_event_row){
            .kind = KT_EVENT_RECORD, .value = i, .call = { .stream = i, .correlation = i } });
    }
    add_event((struct kt_event_row){ .kind = KT_EVENT_SYNC, .value = 1, .source = 1 });
    add_event((struct kt_event_row){ .kind = KT_EVENT_SYNC, .value = STREAMS, .source = STREAMS });
    const struct kt_diagnosis *d = diagnose();
    REQUIRE(d->pending.streams.count == STREAMS - 1);
    CU_ASSERT(d->pending.streams.items[STREAMS - 2].stream == STREAMS - 1);
    end();
}

static void test_any_wait_clears_the_conditional_nodes_before_it_and_none_after_it(void)
{
    static const struct {
        const char *name;
        struct kt_event_row wait;
    } rows[] = {
        { "context", { .kind = KT_EVENT_SYNC, .call.call = CONTEXT_SYNCHRONIZE } },
        { "stream",
          { .kind = KT_EVENT_SYNC, .call = { .call = STREAM_SYNCHRONIZE, .stream = 1 } } },
        { "event", { .kind = KT_EVENT_SYNC, .value = 1, .source = 1 } },
        { "query", { .kind = KT_EVENT_QUERY, .value = 1, .source = 1 } },
    };
    enum { NODE_FIRST = 1, WITH_LAUNCH = 2, CASES = 4 };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        for (int how = 0; how < CASES; how++) {
            begin("a", KT_ENDING_EXITED);
            if (how & WITH_LAUNCH)
                add_launch(&process, (struct kt_call){ .stream = 1, .gpu_end = 2 * KT_SECOND }, 0);
            if (how & NODE_FIRST)
                add_conditional(1, 1);
            add_event((struct kt_event_row){
                .kind = KT_EVENT_RECORD, .value = 1, .call = { .stream = 1, .correlation = 1 } });
            add_event(rows[i].wait);
            if (!(how & NODE_FIRST))
                add_conditional(1, 1);
            EXPECT(diagnose()->pending.conditionals.count == (how & NODE_FIRST ? 0 : 1),
                   rows[i].name);
            end();
        }
}

static void test_the_oldest_unfinished_conditional_nodes_are_listed_and_all_are_counted(void)
{
    enum { NODES = KT_CONDITIONAL_LIMIT + 5 };
    begin("a", KT_ENDING_EXITED);
    /* Nodes that later GPU times clear must take no room. */
    for (uint32_t node = 1; node <= NODES; node++)
        add_conditional(1, node);
    add_launch(&process, (struct kt_call){ .stream = 1, .gpu_end = 2 * KT_SECOND }, 0);
    for (uint32_t node = 1; node <= NODES; node++)
        add_conditional(1, node);
    const struct kt_pending_launches *pending = &diagnose()->pending;
    REQUIRE(pending->conditionals.count == KT_CONDITIONAL_LIMIT);
    CU_ASSERT_EQUAL(pending->conditional_count, NODES);
    CU_ASSERT(pending->conditionals.items[0].call.graph_node == 1 &&
              pending->conditionals.items[0].after_launch == 1);
    end();
}

static void test_a_reported_fault_outranks_a_suspected_nan_but_not_a_proven_one(void)
{
    static const enum kt_failure_kind causes[] = {
        [KT_CERTAINTY_SUSPECTED] = KT_FAILURE_FAULT, [KT_CERTAINTY_PROVEN] = KT_FAILURE_NAN
    };
    for (enum kt_certainty certainty = 0; certainty < KT_COUNT(causes); certainty++) {
        begin("a", KT_ENDING_EXITED);
        launch_on(1);
        add_finding(1, KT_FINDING_NAN, certainty);
        synchronize(CONTEXT_SYNCHRONIZE, 0, ILLEGAL_ADDRESS);
        CU_ASSERT_EQUAL(diagnose()->cause, causes[certainty]);
        end();
    }
}

static void test_a_death_is_a_hang_only_once_a_launch_has_outlasted_the_timeout(void)
{
    static const struct {
        const char *name;
        uint64_t pending_time;
        enum kt_failure_kind cause;
    } rows[] = { { "at the timeout", KT_DEFAULT_HANG_TIMEOUT, KT_FAILURE_HANG },
                 { "just short of it", KT_DEFAULT_HANG_TIMEOUT - 1, KT_FAILURE_KILLED } };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        begin("a", KT_ENDING_DIED);
        /* The second launch is pending from the end of the first, not from its own call. */
        add_launch(&process, (struct kt_call){ .gpu_end = ENDED - rows[i].pending_time }, 0);
        launch_on(0);
        EXPECT(diagnose()->cause == rows[i].cause, rows[i].name);
        end();
    }
}

static void test_a_hang_names_a_launch_only_if_no_unfinished_conditional_node_is_older(void)
{
    enum place { AHEAD, AHEAD_AND_WAITED_FOR, BEHIND, PLACES };
    for (enum place place = 0; place < PLACES; place++) {
        begin("a", KT_ENDING_DIED);
        if (place != BEHIND)
            add_conditional(1, 1);
        if (place == AHEAD_AND_WAITED_FOR)
            synchronize(STREAM_SYNCHRONIZE, 1, 0);
        launch_on(1);
        if (place == BEHIND)
            add_conditional(1, 1);
        const struct kt_diagnosis *d = diagnose();
        CU_ASSERT(d->cause == KT_FAILURE_HANG && d->launch.id == (place == AHEAD ? 0 : 1));
        end();
    }
}

static void test_the_best_supported_finding_is_the_cause_and_gives_its_certainty(void)
{
    begin("a", KT_ENDING_EXITED);
    for (int i = 0; i < 3; i++)
        launch_on(0);
    add_finding(3, KT_FINDING_NAN, KT_CERTAINTY_PROVEN);
    add_finding(2, KT_FINDING_INF, KT_CERTAINTY_SUSPECTED);
    const struct kt_diagnosis *d = diagnose();
    REQUIRE(d->cause == KT_FAILURE_NAN && d->observations.count == 2);
    CU_ASSERT(d->launch.id == 3 && kt_diagnosis_is_proven(d));
    CU_ASSERT(d->observations.items[1].launch.id == 2 &&
              d->observations.items[1].finding.kind == KT_FINDING_INF);
    end();
}

static void test_the_earliest_fault_of_any_rank_outranks_a_hang(void)
{
    begin("rank0", KT_ENDING_DIED);
    launch_on(0);
    end_process(&process);
    begin("rank1", KT_ENDING_DIED);
    launch_on(0);
    launch_on(0);
    synchronize(CONTEXT_SYNCHRONIZE, 0, ILLEGAL_ADDRESS);
    end_process(&process);
    begin("rank2", KT_ENDING_DIED);
    launch_on(0);
    synchronize(CONTEXT_SYNCHRONIZE, 0, ILLEGAL_ADDRESS);
    end_process(&process);
    begin("rank3", KT_ENDING_UNTRACED);
    const struct kt_diagnosis *d = diagnose();
    CU_ASSERT(d->cause == KT_FAILURE_FAULT && visited == 4 && run.any_traced);
    CU_ASSERT_STRING_EQUAL(d->process->name, "rank2");
    end();
}

static void test_an_unreadable_capture_is_a_warning(void)
{
    char path[PATH_MAX];
    begin("a", KT_ENDING_EXITED);
    REQUIRE(kt_path(path, &err, "%s/" KT_CAPTURES_FOLDER, process.folder) == 0 &&
            mkdir(path, 0700) == 0);
    REQUIRE(kt_path(path, &err, "%s/" KT_CAPTURES_FOLDER "/1-step.h5", process.folder) == 0 &&
            mknod(path, S_IFREG | 0600, 0) == 0);
    const struct kt_diagnosis *d = diagnose();
    REQUIRE(d->cause == KT_FAILURE_NONE && d->observations.warnings.count == 1);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(d->observations.warnings.items[0], "1-step.h5': it is not an HDF5 file"));
    end();
}

const CU_TestInfo unit_tests[] = {
    TEST(test_gpu_times_and_waits_clear_earlier_launches_of_their_stream_only),
    TEST(test_a_fault_suspects_the_one_launch_since_the_last_good_wait),
    TEST(test_a_call_that_merely_fails_is_no_cause),
    TEST(test_a_call_that_lacked_a_context_is_a_failure_only_until_it_is_repeated),
    TEST(test_the_likeliest_suspect_was_given_memory_that_was_already_free),
    TEST(test_an_unmap_under_a_launch_is_listed_but_a_free_that_waits_is_not),
    TEST(test_an_event_clears_its_own_stream_after_many_others_were_forgotten),
    TEST(test_any_wait_clears_the_conditional_nodes_before_it_and_none_after_it),
    TEST(test_the_oldest_unfinished_conditional_nodes_are_listed_and_all_are_counted),
    TEST(test_a_reported_fault_outranks_a_suspected_nan_but_not_a_proven_one),
    TEST(test_a_death_is_a_hang_only_once_a_launch_has_outlasted_the_timeout),
    TEST(test_a_hang_names_a_launch_only_if_no_unfinished_conditional_node_is_older),
    TEST(test_the_best_supported_finding_is_the_cause_and_gives_its_certainty),
    TEST(test_the_earliest_fault_of_any_rank_outranks_a_hang),
    TEST(test_an_unreadable_capture_is_a_warning),
    CU_TEST_INFO_NULL,
};
