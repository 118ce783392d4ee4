#include "common/config/place.h"
#include "tests/unit/unit.h"

#define PACKAGE "/v/lib/python3.12/site-packages/lib/ops.py"
#define SPAWN "/usr/lib/python3.12/multiprocessing/spawn.py"
#define GENERATED "/cache/zw/czwj3zyp2222222222222222222222222222222222222222222a.py"

static struct kt_error err;

static void test_the_users_line_is_never_in_a_library_or_in_generated_code(void)
{
    /* The outermost frame comes first, and a frame's line is its position. */
    static const struct {
        const char *frames[4][2];
        uint32_t line;
    } stacks[] = {
        { { { "/a.py", "<module>" },
            { PACKAGE, "call" },
            { "/b.py", "forward" },
            { PACKAGE, "mm" } },
          3 },
        { { { "/a.py", "<module>" },
            { "<string>", "run" },
            { "<frozen os>", "f" },
            { GENERATED, "call" } },
          1 },
        { { { "<string>", "<module>" }, { PACKAGE, "call" }, { "<string>", "forward" } }, 3 },
        { { { "<string>", "<module>" }, { "<string>", "__init__" }, { "<string>", "<module>" } },
          1 },
        { { { "<string>", "<module>" }, { SPAWN, "spawn_main" }, { "<string>", "run" } }, 0 },
        { { { "<string>", "<module>" }, { SPAWN, "spawn_main" }, { "/a.py", "work" } }, 3 },
        { { { "/v/bin/serve", "<module>" }, { PACKAGE, "main" } }, 0 },
        { { { "/home/bin/train", "<module>" }, { "/home/bin/train", "main" } }, 2 },
    };
    for (size_t i = 0; i < KT_COUNT(stacks); i++) {
        struct kt_python_frames frames = { 0 };
        struct kt_where where = { .frames = &frames };
        for (; where.frame < 4 && stacks[i].frames[where.frame][0]; where.frame++) {
            const char *const *names = stacks[i].frames[where.frame];
            struct kt_python_frame frame = { names[0], names[1], where.frame + 1, where.frame };
            REQUIRE(kt_python_frames_add(&frames, frame, &err) == 0);
        }
        CU_ASSERT_EQUAL(kt_where_line(&where).line, stacks[i].line);
        kt_python_frames_clear(&frames);
    }
}

static bool is_at(const char *text, const char *file, uint32_t line)
{
    static struct kt_place place;
    REQUIRE(kt_place_parse(text, &place, &err) == 0);
    return kt_place_has_line(&place, file, line);
}

static void test_a_place_names_a_file_however_python_was_started(void)
{
    CU_ASSERT(is_at("/w/s.py:2", "/w/./s.py", 2) && is_at("w/s.py:2", "/w/x/.././s.py", 2));
    CU_ASSERT(is_at("/w/x/../s.py", "/w/s.py", 9) && is_at("run[2].py", "/.w/run[2].py", 1));
    CU_ASSERT(!is_at("x/s.py", "/w/x/../s.py", 2) && !is_at("s.py:2", "/w/s.py", 3));
    CU_ASSERT(!is_at("s.py", "/w/ops.py", 1) && !is_at("w/*.py", "/w/x/s.py", 1));
}

const CU_TestInfo unit_tests[] = {
    TEST(test_the_users_line_is_never_in_a_library_or_in_generated_code),
    TEST(test_a_place_names_a_file_however_python_was_started),
    CU_TEST_INFO_NULL,
};
