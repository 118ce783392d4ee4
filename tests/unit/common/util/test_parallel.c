#include <glob.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/parallel.h"
#include "tests/unit/unit.h"

#define PIECES 40
#define ROUNDS 2000

static void count_piece(void *counts, size_t index)
{
    ((unsigned *)counts)[index]++;
}

/* Returns NULL if every piece of every round was done once by the time that the round ended. */
static void *run_rounds(void *failure)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        unsigned counts[PIECES] = { 0 };
        kt_parallel_for(round % PIECES, count_piece, counts);
        for (size_t i = 0; i < PIECES; i++)
            if (counts[i] != (i < round % PIECES))
                return failure;
    }
    return NULL;
}

static void test_each_piece_is_done_once_also_for_two_callers(void)
{
    pthread_t other;
    void *failure = &other;
    REQUIRE(pthread_create(&other, NULL, run_rounds, failure) == 0);
    CU_ASSERT_PTR_NULL(run_rounds(failure));
    pthread_join(other, &failure);
    CU_ASSERT_PTR_NULL(failure);
}

static size_t thread_count(void)
{
    glob_t tasks;
    REQUIRE(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
    size_t count = tasks.gl_pathc;
    globfree(&tasks);
    return count;
}

static void test_helpers_end_when_idle_and_come_back_for_more_work(void)
{
    for (int round = 0; round < 2; round++) {
        CU_ASSERT_PTR_NULL(run_rounds(&round));
        for (uint64_t start = kt_steady_clock();
             thread_count() > 1 && kt_steady_clock() - start < 30 * KT_SECOND;)
            kt_poll_pause(start);
        CU_ASSERT_EQUAL(thread_count(), 1);
    }
}

static void test_a_child_of_fork_can_run_loops(void)
{
    int status = -1;
    CU_ASSERT_PTR_NULL(run_rounds(&status));
    pid_t child = fork();
    if (child == 0)
        _exit(run_rounds(&status) ? 1 : 0);
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_each_piece_is_done_once_also_for_two_callers),
    TEST(test_helpers_end_when_idle_and_come_back_for_more_work),
    TEST(test_a_child_of_fork_can_run_loops),
    CU_TEST_INFO_NULL,
};
