#include <inttypes.h>
#include <stdio.h>

#include "common/config/option_values.h"
#include "common/util/view_spec.h"
#include "tests/unit/unit.h"

static struct kt_view_spec spec;
static struct kt_error err;

static void test_a_pointer_is_a_number_or_else_a_name(void)
{
    static const struct {
        const char *text, *name;
        uint64_t argument, at;
    } rows[] = {
        { "3=f32", "", 3, 0 },
        { "arg3=f32", "", 3, 0 },
        { " ARG 2 + 16 = Float 32\r\n", "", 2, 16 },
        { "3=torch.float32", "", 3, 0 },
        { "3=torch.float", "", 3, 0 },
        { "3 = np.float32", "", 3, 0 },
        { "arg=f32", "arg", 0, 0 },
        { "arg2.pixels=f32", "arg2.pixels", 0, 0 },
        { "argmax=float", "argmax", 0, 0 },
        { " _Image . planes[2].data = fp32", "_Image.planes[2].data", 0, 0 },
        { "params+8=f32", "params+8", 0, 0 },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(kt_view_spec_parse(rows[i].text, &spec, &err) == 0 &&
                   !strcmp(spec.name, rows[i].name) && spec.argument == rows[i].argument &&
                   spec.at == rows[i].at && spec.type == KT_F32 && spec.rank == 0,
               rows[i].text);
}

static void test_a_bad_view_names_its_fault(void)
{
    static const char *const rows[][2] = {
        { "", "write ARG=TYPE" },          { "0", "write ARG=TYPE" },
        { "=f32", "write ARG=TYPE" },      { "-1=f32", "write ARG=TYPE" },
        { "1 2=f32", "write ARG=TYPE" },   { "0+=f32", "write ARG=TYPE" },
        { "0=f32,", "write ARG=TYPE" },    { "0=f32[4]x", "write ARG=TYPE" },
        { "0=f32=f16", "write ARG=TYPE" }, { "18446744073709551616=f32", "write ARG=TYPE" },
        { "0=", "the type is not" },       { "0=int32 int", "the type is not" },
        { "0=np.float", "unclear" },       { "0=np.byte", "unclear" },
        { "0=f32(4]", "a shape" },         { "0=f32()", "a shape" },
        { "0=FP8", "e4m3 or e5m2" },       { "0=f32[]", "a shape" },
        { "0=f32[0]", "a shape" },         { "0=f32[4 4]", "a shape" },
        { "0=f32[4,]", "a shape" },        { "0=f32[4", "a shape" },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++)
        EXPECT(kt_view_spec_parse(rows[i][0], &spec, &err) == -1 && strstr(err.message, rows[i][1]),
               rows[i][0]);
}

static void test_a_shape_may_be_a_python_tuple(void)
{
    CU_ASSERT(kt_view_spec_parse("0=torch.bfloat16(8, 100)", &spec, &err) == 0 &&
              spec.type == KT_BF16 && spec.rank == 2 && spec.elements == 800);
    CU_ASSERT(kt_view_spec_parse("0=f32 (4, )", &spec, &err) == 0 && spec.rank == 1 &&
              spec.elements == 4);
}

static void test_what_does_not_fit_is_not_mistaken_for_something_smaller(void)
{
    char text[KT_LABEL_SIZE + 8];
    CU_ASSERT(kt_view_spec_parse("0=u8[4294967296,4294967296,2]", &spec, &err) == 0 &&
              spec.elements == UINT64_MAX);
    CU_ASSERT(kt_view_spec_parse("0=u8[1,1,1,1,1,1,1,1,5]", &spec, &err) == 0 && spec.rank == 9 &&
              spec.elements == 5);
    memset(text, 'n', KT_LABEL_SIZE);
    memcpy(text + KT_LABEL_SIZE, "=f32", sizeof("=f32"));
    CU_ASSERT_EQUAL(kt_view_spec_parse(text, &spec, &err), -1);
    CU_ASSERT_EQUAL(kt_view_spec_parse(text + 1, &spec, &err), 0);
}

static const char *pick(const char *a, const char *b, const char *c)
{
    return (const char *[]){ a, b, c }[unit_below(3)];
}

static const char *spaces(void)
{
    return pick("", " ", "\t ");
}

/* Makes up a view, and spells it in one of the many ways that people do. */
static struct kt_view_spec write_any_view(char text[256])
{
    struct kt_view_spec view = { .argument = unit_below(40),
                                 .at = 8 * unit_below(3),
                                 .type = (enum kt_type)unit_below(KT_F64 + 1),
                                 .rank = unit_below(KT_RANK_LIMIT + 1),
                                 .elements = 1 };
    text += sprintf(text, "%s%s%" PRIu64 "%s", spaces(), pick("", "arg", "Arg"), view.argument,
                    spaces());
    if (view.at)
        text += sprintf(text, "+%s%" PRIu64, spaces(), view.at);
    text += sprintf(text, "=%s%s%s", spaces(), kt_type_name(view.type), spaces());
    for (size_t i = 0; i < view.rank; i++) {
        view.elements *= view.shape[i] = 1 + unit_below(20);
        text += sprintf(text, "%s%s%" PRIu64 "%s", i ? pick(",", "x", "X") : "[", spaces(),
                        view.shape[i], spaces());
    }
    sprintf(text, "%s%s", view.rank ? "]" : "", spaces());
    return view;
}

static void test_any_view_reads_back(void)
{
    for (int round = 0; round < 5000; round++) {
        char text[256];
        struct kt_view_spec view = write_any_view(text);
        EXPECT(kt_view_spec_parse(text, &spec, &err) == 0 && !spec.name[0] &&
                   spec.argument == view.argument && spec.at == view.at && spec.type == view.type &&
                   spec.rank == view.rank && spec.elements == view.elements &&
                   !memcmp(spec.shape, view.shape, sizeof(spec.shape)),
               text);
    }
}

static void test_a_recording_takes_any_list_of_numbered_views(void)
{
    for (int round = 0; round < 2000; round++) {
        char list[4 * 260], text[256];
        struct kt_view_spec views[4];
        struct kt_pointer_types types = { 0 };
        size_t count = 1 + unit_below(KT_COUNT(views));
        for (size_t i = 0, used = 0; i < count; i++) {
            views[i] = write_any_view(text);
            used += (size_t)sprintf(list + used, "%s%s", i ? pick(",", ", ", " ") : "", text);
        }
        EXPECT(kt_option_parse_views(list, &types, &err) == 0 && types.count == count, list);
        for (size_t i = 0; i < count; i++) {
            const struct kt_pointer_type *got = &types.items[i];
            uint64_t bytes = views[i].rank ? views[i].elements * kt_type_size(views[i].type) : 0;
            EXPECT(got->argument == views[i].argument && got->at == views[i].at &&
                       got->type == views[i].type && got->bytes == bytes,
                   list);
        }
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_pointer_is_a_number_or_else_a_name),
    TEST(test_a_bad_view_names_its_fault),
    TEST(test_a_shape_may_be_a_python_tuple),
    TEST(test_what_does_not_fit_is_not_mistaken_for_something_smaller),
    TEST(test_any_view_reads_back),
    TEST(test_a_recording_takes_any_list_of_numbered_views),
    CU_TEST_INFO_NULL,
};
