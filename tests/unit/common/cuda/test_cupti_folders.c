#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cuda/cupti_folders.h"
#include "common/util/files.h"
#include "tests/unit/unit.h"

#define ANOTHER_USER 1

static bool is_searched(const char *of_build)
{
    struct kt_strlist folders = { 0 };
    bool found = false;
    kt_cupti_add_toolkit_folders(&folders, of_build);
    KT_EACH (folder, folders)
        found |= kt_starts_with(*folder, of_build);
    kt_strlist_free(&folders);
    return found;
}

static void test_the_builds_toolkit_is_left_out_where_anyone_could_have_put_it(void)
{
    char top[] = "/tmp/ktrace-unit-XXXXXX", toolkit[PATH_MAX], lib[PATH_MAX];
    struct kt_error err;
    REQUIRE(mkdtemp(top) && kt_path(toolkit, &err, "%s/cuda", top) == 0 &&
            kt_path(lib, &err, "%s/lib", toolkit) == 0);
    CU_ASSERT_FALSE(is_searched(lib));
    REQUIRE(chmod(top, 01777) == 0 && mkdir(toolkit, 0755) == 0 && mkdir(lib, 0755) == 0);
    CU_ASSERT_TRUE(is_searched(lib));
    if (geteuid() == 0 && chown(toolkit, ANOTHER_USER, (gid_t)-1) == 0) {
        CU_ASSERT_FALSE(is_searched(lib));
        REQUIRE(chmod(top, 0755) == 0); /* as a cluster's software is, under its own account */
        CU_ASSERT_TRUE(is_searched(lib));
    } else {
        puts("SKIPPED in part: only root can make another user's folder");
    }
    CU_ASSERT_TRUE(rmdir(lib) == 0 && rmdir(toolkit) == 0 && rmdir(top) == 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_the_builds_toolkit_is_left_out_where_anyone_could_have_put_it),
    CU_TEST_INFO_NULL,
};
