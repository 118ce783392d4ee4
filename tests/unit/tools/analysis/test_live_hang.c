/* `why` on a process that is still running. The test takes the place of clock_nanosleep(), and so
 * adds to the journal exactly while the diagnosis waits. */
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/unit/tools/analysis/made_up_run.h"
#include "tools/analysis/run_diagnosis.h"

static struct made_up_process process;
static struct kt_run_diagnosis run;
static uint64_t began;
static unsigned waits;
static void (*meanwhile)(void);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *until, struct timespec *left)
{
    waits++;
    int status = (int)syscall(SYS_clock_nanosleep, clock, flags, until, left);
    meanwhile();
    REQUIRE(kt_journal_flush(process.journal, &err) == 0);
    return status;
}

static void finish_launch(uint32_t correlation, uint64_t end)
{
    struct kt_times_record times = {
        .start = end - 1, .end = end, .correlation = correlation, .work = KT_WORK_KERNEL
    };
    add_record(&process, KT_RECORD_TIMES, &times, sizeof(times));
}

static int ignore(void *unused, const struct kt_diagnosis *d, struct kt_error *error)
{
    (void)unused, (void)d, (void)error;
    return 0;
}

/* Makes two launches, and diagnoses the process while neither has its times. */
static const struct kt_diagnosis *diagnose(uint64_t hang_timeout, void (*while_waiting)(void))
{
    begin_process(&process, "run", "a", KT_ENDING_UNKNOWN);
    struct kt_process live = { .rank = -1, .timing = true };
    add_record(&process, KT_RECORD_PROCESS, &live, sizeof(live));
    int folder = open(process.folder, O_RDONLY);
    REQUIRE(flock(folder, LOCK_EX) == 0);
    began = kt_wall_clock();
    for (uint32_t i = 1; i <= 2; i++)
        add_launch(&process, (struct kt_call){ .call_start = began, .correlation = i }, 0);
    REQUIRE(kt_journal_flush(process.journal, &err) == 0);
    waits = 0;
    meanwhile = while_waiting;
    kt_restart_recorder_grace();
    REQUIRE(kt_diagnose_run(&run, process.run, hang_timeout, &(struct kt_suppressions){ 0 }, ignore,
                            NULL, &err) == 0);
    close(folder);
    return &run.worst;
}

static void end(void)
{
    end_process(&process);
    kt_run_diagnosis_clear(&run);
    remove_runs();
}

static void report_that_the_first_finished_long_ago(void)
{
    if (waits == 1)
        finish_launch(1, began + 300 * KT_MILLISECOND);
}

static void test_late_gpu_times_do_not_hide_the_hang_of_the_next_launch(void)
{
    const struct kt_diagnosis *d =
        diagnose(KT_DEFAULT_HANG_TIMEOUT, report_that_the_first_finished_long_ago);
    CU_ASSERT(d->cause == KT_FAILURE_HANG && d->launch.id == 2);
    end();
}

static void finish_the_first_now(void)
{
    finish_launch(1, kt_wall_clock());
}

static void test_a_queue_that_moves_is_no_hang_and_is_not_followed_for_ever(void)
{
    const struct kt_diagnosis *d = diagnose(KT_DEFAULT_HANG_TIMEOUT, finish_the_first_now);
    CU_ASSERT(d->cause == KT_FAILURE_NONE && d->pending.count == 1 && waits == 1);
    end();
}

static void test_a_long_timeout_is_not_waited_for(void)
{
    const struct kt_diagnosis *d = diagnose(UINT64_MAX, finish_the_first_now);
    CU_ASSERT(d->cause == KT_FAILURE_NONE && d->pending.count == 2 && waits == 0);
    end();
}

const CU_TestInfo unit_tests[] = {
    TEST(test_late_gpu_times_do_not_hide_the_hang_of_the_next_launch),
    TEST(test_a_queue_that_moves_is_no_hang_and_is_not_followed_for_ever),
    TEST(test_a_long_timeout_is_not_waited_for),
    CU_TEST_INFO_NULL,
};
