#include <stdlib.h>
#include <string.h>

#include "common/cuda/symbols.h"
#include "tests/unit/unit.h"

#define HIDDEN "_ZN38_GLOBAL__N__1a2b3c4d_6_app_cu_0badf00d4blurEPf"
#define REBUILT "_ZN41_GLOBAL__N__99887766_9_replay_cu_123456784blurEPf"

static void test_only_what_changes_with_the_build_is_ignored(void)
{
    static const struct {
        const char *a, *b;
        bool agree;
    } rows[] = {
        { "", "", true },
        { "_Z4blurPf", "_Z4blurPd", false },
        { HIDDEN, REBUILT, true },
        { HIDDEN, "_ZN38_GLOBAL__N__1a2b3c4d_6_app_cu_0badf00d4blurEPd", false },
        { "_ZN2v138_GLOBAL__N__1a2b3c4d_6_app_cu_0badf00d1kEv",
          "_ZN2v238_GLOBAL__N__1a2b3c4d_6_app_cu_0badf00d1kEv", false },
        { "_ZN3cub17CUB_300001_SM_9001kEv", "_ZN3cub21CUB_300001_SM_800_9001kEv", true },
        { "_ZN3cub10CUB_MINE_A1kEv", "_ZN3cub10CUB_MINE_B1kEv", false },
        { "__nv_static_27__1a2b3c4d_6_app_cu_0badf00d__Z4blurPf", "_Z4blurPf", true },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(kt_symbols_agree(rows[i].a, rows[i].b) == rows[i].agree, rows[i].a);
}

static void test_each_other_spelling_is_found_once(void)
{
    static const char table[] = "\0" HIDDEN "\0_Z4blurPf\0" REBUILT "\0.text." REBUILT "\0" REBUILT;
    /* Without its last byte, the table ends in half a name. */
    const char *found = kt_symbol_respelled(table, sizeof(table) - 1, HIDDEN, NULL);
    REQUIRE(found);
    CU_ASSERT_STRING_EQUAL(found, REBUILT);
    CU_ASSERT_PTR_NULL(kt_symbol_respelled(table, sizeof(table) - 1, HIDDEN, found));
    CU_ASSERT_PTR_NULL(kt_symbol_respelled(NULL, 0, HIDDEN, NULL));
}

static void test_the_key_of_a_random_name_is_no_longer_than_it(void)
{
    static const char *const parts[] = { "_GLOBAL__N__",
                                         "_INTERNAL_",
                                         "CUB_",
                                         "THRUST_",
                                         "__nv_static_",
                                         "1a2b3c4d_",
                                         "0",
                                         "1",
                                         "12",
                                         "37",
                                         "-2",
                                         "18446744073709551615",
                                         "_",
                                         "_ZN" };
    for (int i = 0; i < 20000; i++) {
        char text[256] = "", *end = text;
        for (uint64_t count = unit_below(12); count--;)
            end = stpcpy(end, parts[unit_below(KT_COUNT(parts))]);
        /* On the heap, where a sanitizer sees a read past its end. */
        char *name = strdup(text), *key = name ? kt_symbol_key(name) : NULL;
        EXPECT(key && strlen(key) <= strlen(name) && kt_symbols_agree(name, name), text);
        free(key);
        free(name);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_only_what_changes_with_the_build_is_ignored),
    TEST(test_each_other_spelling_is_found_once),
    TEST(test_the_key_of_a_random_name_is_no_longer_than_it),
    CU_TEST_INFO_NULL,
};
