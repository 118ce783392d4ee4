#include <CUnit/Basic.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static uint64_t random_state;
static char folder[PATH_MAX], scratch_file[PATH_MAX];

void unit_give_up(const char *condition, const char *file, unsigned line)
{
    CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
    abort();
}

/* SplitMix64. */
uint64_t unit_random(void)
{
    uint64_t z = random_state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t unit_below(uint64_t limit)
{
    return unit_random() % limit;
}

void unit_fill(void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = (unsigned char)unit_random();
}

const char *unit_scratch_file(void)
{
    return scratch_file;
}

static void reset(void)
{
    random_state = 0;
    unlink(scratch_file);
}

int main(int argc, char **argv)
{
    const char *temporary = getenv("TMPDIR");
    (void)argc;
    snprintf(folder, sizeof(folder), "%s/ktrace-unit.XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder) || CU_initialize_registry() != CUE_SUCCESS)
        return 2;
    snprintf(scratch_file, sizeof(scratch_file), "%s/file", folder);
    setvbuf(stdout, NULL, _IONBF, 0); /* a sanitizer's report then follows its test's name */
    CU_pSuite suite = CU_add_suite_with_setup_and_teardown(argv[0], NULL, NULL, NULL, reset);
    for (const CU_TestInfo *test = unit_tests; test->pName; test++)
        CU_add_test(suite, test->pName, test->pTestFunc);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    bool passed = CU_basic_run_tests() == CUE_SUCCESS && CU_get_number_of_tests_run() &&
                  !CU_get_number_of_failures();
    CU_cleanup_registry();
    rmdir(folder);
    return !passed;
}
