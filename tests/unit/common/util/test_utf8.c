#include <stdio.h>

#include "common/util/utf8.h"
#include "tests/unit/unit.h"

static void test_only_bad_bytes_and_controls_are_replaced(void)
{
    static const struct {
        const char *name, *text, *repaired, *sanitized;
    } rows[] = {
        { "each length", "a\u00e9\u20ac\U0001f600", "a\u00e9\u20ac\U0001f600",
          "a\u00e9\u20ac\U0001f600" },
        { "controls", "\n\x7f\xc2\x9b", "\n\x7f\xc2\x9b", "????" },
        { "cut short", "\xe2\x82", "??", "??" },
        { "interrupted", "\xe2z\x82", "?z?", "?z?" },
        { "overlong", "\xc0\xaf\xe0\x9f\xbf", "?????", "?????" },
        { "surrogate", "\xed\xa0\x80", "???", "???" },
        { "beyond Unicode", "\xf4\x90\x80\x80\xff", "?????", "?????" },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        char text[16];
        snprintf(text, sizeof(text), "%s", rows[i].text);
        EXPECT(strcmp(kt_utf8_repair(text), rows[i].repaired) == 0, rows[i].name);
        EXPECT(strcmp(kt_sanitize(text), rows[i].sanitized) == 0, rows[i].name);
    }
}

static void test_wide_text_is_converted_in_whole_characters(void)
{
    char text[11];
    kt_utf8_from_wide(text, sizeof(text), L"a\u00e9\u20ac\U0001f600");
    CU_ASSERT_STRING_EQUAL(text, "a\u00e9\u20ac\U0001f600");
    kt_utf8_from_wide(text, sizeof(text) - 1, L"a\u00e9\u20ac\U0001f600");
    CU_ASSERT_STRING_EQUAL(text, "a\u00e9\u20ac");
    kt_utf8_from_wide(text, sizeof(text), (const wchar_t[]){ 'a', 0xd800, 'b', 0 });
    CU_ASSERT_STRING_EQUAL(text, "a");
}

const CU_TestInfo unit_tests[] = {
    TEST(test_only_bad_bytes_and_controls_are_replaced),
    TEST(test_wide_text_is_converted_in_whole_characters),
    CU_TEST_INFO_NULL,
};
