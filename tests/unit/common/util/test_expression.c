#include <inttypes.h>
#include <stdio.h>

#include "common/util/expression.h"
#include "tests/unit/unit.h"

static struct kt_error err;

static int find(void *unused, const char *name, int64_t *value, struct kt_error *failure)
{
    (void)unused;
    *value = strcmp(name, "n") == 0 ? 1000 : 7;
    return strcmp(name, "n") == 0 || strcmp(name, "image.size[1]") == 0
               ? 0
               : kt_fail(failure, "no %s", name);
}

static int evaluate(const char *text, int64_t *values, size_t limit)
{
    return kt_expression_evaluate(text, &(struct kt_variables){ find, NULL }, values, limit, &err);
}

static void test_values_are_those_of_c(void)
{
    static const struct {
        const char *text;
        int64_t value;
    } rows[] = {
        { " 2+3 * 4\r\n", 14 },   { "(2 + 3) * 4", 20 },
        { "20 - 5 - 3", 12 },     { "-7 / 2", -3 },
        { "-7 // 2", -4 },        { "CDIV (n, 128)", 8 },
        { "cdiv(1024, 128)", 8 }, { "min(n, max(3, image.size[1]))", 7 },
        { "1 << 2 + 1", 8 },      { "n % 7 == 6 && !(n < 5)", 1 },
        { "1 || 1 / 0", 1 },      { "0 && unknown", 0 },
        { "n >= 1000 != 0", 1 },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        int64_t value;
        EXPECT(evaluate(rows[i].text, &value, 1) == 0 && value == rows[i].value, rows[i].text);
    }
    int64_t shape[] = { 1, 1, 1 };
    REQUIRE(evaluate("cdiv(n, 16), 4", shape, 3) == 0);
    REQUIRE(shape[0] == 63 && shape[1] == 4 && shape[2] == 1);
}

static void test_a_bad_expression_names_its_fault(void)
{
    static const char *const rows[][2] = {
        { "", "a number or a name is missing at its end" },
        { "(n", "')' is missing" },
        { "n 4", "an operator is missing before '4'" },
        { "1, 2", "more than 1 part" },
        { "n / (n - n)", "divides by 0" },
        { "1 << 63", "shifts by 63" },
        { "9223372036854775807 + 1", "does not fit" },
        { "99999999999999999999", "does not fit" },
        { "ceil(n, 2)", "'ceil' is not one of the functions" },
        { "0 < n <= 20", "a chain of comparisons" },
        { "m", "'m': no m" },
    };
    char deep[4096] = "";
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(evaluate(rows[i][0], &(int64_t){ 0 }, 1) < 0 && strstr(err.message, rows[i][1]),
               rows[i][0]);
    memset(deep, '(', sizeof(deep) - 1);
    REQUIRE(evaluate(deep, &(int64_t){ 0 }, 1) < 0 && strstr(err.message, "nested more than 64"));
}

/* Writes a sum of products with no brackets, and returns its value. */
static int64_t write_sum(FILE *out)
{
    int64_t sum = 0;
    fputs("0", out);
    for (uint64_t terms = unit_random() % 5; terms-- > 0;) {
        int64_t sign = unit_random() % 2 ? 1 : -1, product = (int64_t)(unit_random() % 100);
        fprintf(out, " %c%" PRId64, sign < 0 ? '-' : '+', product);
        for (uint64_t factors = unit_random() % 4; factors-- > 0;) {
            int64_t factor = (int64_t)(1 + unit_random() % 9);
            char mark = "*/%"[unit_random() % 3];
            fprintf(out, "%c %" PRId64, mark, factor);
            product = mark == '*' ? product * factor
                                  : (mark == '/' ? product / factor : product % factor);
        }
        sum += sign * product;
    }
    return sum;
}

static void test_any_sum_of_products_has_its_value_and_any_text_is_survived(void)
{
    static const char alphabet[] = "n1(),-!*/<>|&= cdiv";
    for (int round = 0; round < 5000; round++) {
        char text[256] = "";
        FILE *out = fmemopen(text, sizeof(text), "w");
        int64_t expected = write_sum(out), value;
        fclose(out);
        EXPECT(evaluate(text, &value, 1) == 0 && value == expected, text);
        text[unit_random() % strlen(text)] = alphabet[unit_random() % (sizeof(alphabet) - 1)];
        /* What has a value has a right syntax too. */
        EXPECT(evaluate(text, &value, 1) < 0 ||
                   kt_expression_evaluate(text, NULL, &value, 1, &err) == 0,
               text);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_values_are_those_of_c),
    TEST(test_a_bad_expression_names_its_fault),
    TEST(test_any_sum_of_products_has_its_value_and_any_text_is_survived),
    CU_TEST_INFO_NULL,
};
