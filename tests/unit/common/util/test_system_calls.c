#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/util/system_calls.h"
#include "tests/unit/unit.h"

#define DESCRIPTOR_LIMIT 300 /* more than one read of the folder gives */
#define FIRST_CLOSED 7

static bool closes_a_full_table(void)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT }) < 0)
        return false;
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    kt_close_from(FIRST_CLOSED);
    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
        if ((fcntl(fd, F_GETFD) >= 0) != (fd < FIRST_CLOSED))
            return false;
    return true;
}

static void test_close_from_closes_exactly_the_later_descriptors_of_a_full_table(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(!closes_a_full_table());
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_close_from_closes_exactly_the_later_descriptors_of_a_full_table),
    CU_TEST_INFO_NULL,
};
