#include <pthread.h>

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

const CU_TestInfo unit_tests[] = {
    TEST(test_each_piece_is_done_once_also_for_two_callers),
    CU_TEST_INFO_NULL,
};
