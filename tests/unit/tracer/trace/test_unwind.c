#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"
#include "tracer/trace/unwind.h"

#define NOT_INLINED __attribute__((noinline))

/* Each digit of a path picks the next function to call. Two of those have frames of one size. */
static NOT_INLINED int descend(const char *path);

static NOT_INLINED int differs_from_backtrace(void)
{
    void *ours[KT_STACK_DEPTH], *theirs[2 * KT_STACK_DEPTH];
    size_t depth = kt_unwind(ours), total = (size_t)backtrace(theirs, KT_COUNT(theirs)), own = 0;
    /* The innermost frames differ: the calls are two, and a sanitizer wraps backtrace(). */
    while (own < total && theirs[own] != __builtin_return_address(0))
        own++;
    return depth != kt_min(total - own + 1, KT_STACK_DEPTH) ||
           memcmp(ours + 1, theirs + own, (depth - 1) * sizeof(*ours)) != 0;
}

static NOT_INLINED int left(const char *path)
{
    return 2 * descend(path);
}

static NOT_INLINED int right(const char *path)
{
    return 3 * descend(path);
}

static NOT_INLINED int with_array(const char *path)
{
    volatile char array[16 * (size_t)(1 + *path % 7)];
    array[0] = 0;
    return descend(path) + array[0];
}

static NOT_INLINED int descend(const char *path)
{
    static int (*const volatile steps[])(const char *) = { left, right, with_array };
    return (*path ? steps[*path - '0'](path + 1) : differs_from_backtrace()) != 0;
}

static void test_stacks_that_differ_in_one_frame_are_told_apart(void)
{
    CU_ASSERT_FATAL(kt_unwind_start());
    const char *paths[] = { "000", "000", "010", "100", "001", "000", "010", "00", "0000" };
    for (size_t i = 0; i < KT_COUNT(paths); i++)
        CU_ASSERT_EQUAL(descend(paths[i]), 0);
}

static void *count_wrong_stacks(void *result)
{
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) {
        char path[KT_STACK_DEPTH] = "";
        int length = rand_r(&seed) % (i % 100 ? 5 : KT_STACK_DEPTH);
        for (int step = 0; step < length; step++)
            path[step] = (char)('0' + rand_r(&seed) % 3);
        *(int *)result += descend(path);
    }
    return NULL;
}

static void test_random_stacks_agree_with_backtrace_on_any_thread(void)
{
    int wrong = 0;
    CU_ASSERT_FATAL(kt_unwind_start());
    count_wrong_stacks(&wrong);
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        CU_ASSERT_FATAL(pthread_create(&thread, NULL, count_wrong_stacks, &wrong) == 0);
        pthread_join(thread, NULL);
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_stacks_that_differ_in_one_frame_are_told_apart),
    TEST(test_random_stacks_agree_with_backtrace_on_any_thread),
    CU_TEST_INFO_NULL,
};
