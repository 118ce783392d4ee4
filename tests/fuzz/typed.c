/* What people type or edit. */
#include <ctype.h>

#include "common/config/option_table.h"
#include "common/read/element.h"
#include "common/read/target.h"
#include "common/util/utf8.h"
#include "replay/project/data.h"
#include "replay/source/database.h"
#include "replay/suite/tolerances.h"
#include "tests/fuzz/fuzz.h"
#include "tools/analysis/checked.h"

/* Repetition lets a short pattern take any time and memory in regcomp(), which is libc's. */
static bool may_swamp_regcomp(struct fuzz_input input)
{
    bool regex = false, repeats = false;
    for (size_t i = 0; i < input.size; i++) {
        regex |=
            input.size - i >= 6 && !strncasecmp((const char *)input.bytes + i, KT_REGEX_PREFIX, 6);
        repeats |= regex && input.bytes[i] && strchr("{+*?\\", input.bytes[i]);
    }
    return repeats;
}

/* The text goes to every option of a recording, and to the parsers of the other commands. */
void fuzz_option(struct fuzz_input input)
{
    static struct kt_options options, untouched;
    struct kt_error err;
    uint64_t number;
    uint32_t shape[3];
    double tolerance;
    if (may_swamp_regcomp(input))
        return;
    char *text = strndup((const char *)input.bytes, input.size);
    FUZZ_REQUIRE(text);
    kt_options_init(&untouched);
    for (size_t i = 0; i < kt_option_count; i++) {
        kt_options_init(&options);
        if (kt_options_set(&options, &kt_option_table[i], text, &err) < 0)
            FUZZ_REQUIRE(memcmp((char *)&options, (char *)&untouched, sizeof(options)) == 0);
        else
            (void)(kt_options_check_watch(&options, &err) | kt_options_check_kill(&options, &err));
    }
    FUZZ_REQUIRE(kt_parse_count(text, &number, &err) < 0 || number);
    FUZZ_REQUIRE(kt_parse_shape(text, shape, &err) < 0 || (shape[0] && shape[1] && shape[2]));
    FUZZ_REQUIRE(kt_parse_tolerance(text, &tolerance, &err) < 0 || tolerance >= 0);
    kt_parse_size(text, &number, &err);
    kt_parse_seconds(text, &number, &err);
    for (const char *c = kt_sanitize(text); *c; c++)
        FUZZ_REQUIRE(!iscntrl((unsigned char)*c));
    free(text);
}

/* The value of --as. */
void fuzz_view(struct fuzz_input input)
{
    static struct kt_inspector study;
    struct kt_tensor tensor;
    struct kt_statistics statistics;
    struct kt_error err;
    char *text = fuzz_take_line(&input);
    FUZZ_REQUIRE(study.file ||
                 kt_target_inspect(KT_SOURCE "/docs/example/blur.h5", &study, &err) == 0);
    /* A view that is accepted can be read. */
    if (kt_tensor_parse(&study, text, &tensor, &err) == 0)
        FUZZ_REQUIRE(kt_tensor_statistics(&study, &tensor, KT_BEFORE, &statistics, &err) == 0);
    free(text);
}

/* The ARG[INDEX] of `history`. */
void fuzz_element(struct fuzz_input input)
{
    static struct kt_capture_file *file;
    static struct kt_recording_index index;
    static struct kt_recorded_launch launch;
    struct kt_element_name name;
    struct kt_tensor_row tensor;
    struct kt_error err;
    uint64_t address;
    char *text = fuzz_take_line(&input);
    FUZZ_REQUIRE(file ||
                 (kt_capture_file_open(FIXTURES "v3/recording-reuse.h5", &file, &err) == 0 &&
                  kt_recording_index_make(&index, kt_capture_file_capture(file), &err) == 0 &&
                  kt_recorded_launch_open(&launch, file, &index, 0, &err) == 0));
    /* An element that is accepted lies in its tensor. */
    if (kt_element_name_parse(text, &name, &err) == 0 &&
        kt_element_find(&launch, &(struct kt_tensors){ 0 }, &name, &tensor, &address, &err) == 0)
        FUZZ_REQUIRE(kt_tensor_spans(&tensor, address));
    free(text);
}

/* inputs.json: a byte that picks the type, then the text. What is read must survive a round trip.
 */
void fuzz_data(struct fuzz_input input)
{
    enum kt_type type = (enum kt_type)(fuzz_take_number(&input, 1) % (KT_F64 + 1));
    const struct kt_input inputs[] = { { "a", type, .shape = { 0 } },
                                       { "b", type, .shape = { 2, 2 } } };
    size_t size = kt_type_size(type);
    unsigned char *read[] = { malloc(size), malloc(4 * size) },
                  *again[] = { malloc(size), malloc(4 * size) };
    struct kt_error err;
    fuzz_write_file("file", input);
    if (kt_data_read("file", KT_CJSON_LIBRARY, inputs, 2, read, &err) == 0) {
        FILE *file = fopen("file", "w");
        FUZZ_REQUIRE(file);
        kt_data_write(file, inputs, 2, read);
        FUZZ_REQUIRE(fclose(file) == 0);
        FUZZ_REQUIRE(kt_data_read("file", KT_CJSON_LIBRARY, inputs, 2, again, &err) == 0);
        FUZZ_REQUIRE(!memcmp(read[0], again[0], size) && !memcmp(read[1], again[1], 4 * size));
    }
    for (size_t i = 0; i < 2; i++) {
        free(read[i]);
        free(again[i]);
    }
}

void fuzz_tolerances(struct fuzz_input input)
{
    struct kt_tolerances tolerances;
    struct kt_name name;
    if (may_swamp_regcomp(input))
        return;
    fuzz_write_file("file", input);
    FUZZ_REQUIRE(kt_name_parse(&name, "_ZN3img4blurIfEEvPKT_i") == 0);
    if (kt_tolerances_read(&tolerances, "file", &(struct kt_error){ 0 }) == 0)
        kt_tolerances_find(&tolerances, &name);
    kt_tolerances_free(&tolerances);
    kt_name_free(&name);
}

static size_t count_suppressed(const struct kt_check_result *result, struct fuzz_input text)
{
    struct kt_check_finding finding = result->findings.items[0];
    struct kt_check_result copy = *result;
    struct kt_suppressions suppressions;
    size_t count = 0;
    copy.findings.items = &finding;
    copy.findings.count = 1;
    fuzz_write_file("file", text);
    if (kt_suppressions_read(&suppressions, "file", &(struct kt_error){ 0 }) == 0)
        count = kt_suppressions_apply(&suppressions, &copy);
    kt_suppressions_free(&suppressions);
    FUZZ_REQUIRE(count + copy.findings.count == 1);
    return count;
}

/* ktrace.suppress. */
void fuzz_suppressions(struct fuzz_input input)
{
    static const char *const folders[] = { SAMPLES "missing-wait/vm-21837",
                                           SAMPLES "dangling-table/vm-21867" };
    static struct kt_checked checked[KT_COUNT(folders)];
    for (size_t i = 0; i < KT_COUNT(folders); i++) {
        const struct kt_check_result *result = &checked[i].result;
        if (!checked[i].is_wanted) {
            kt_checked_read(&checked[i], folders[i], &(struct kt_suppressions){ 0 });
            FUZZ_REQUIRE(result->findings.count);
            /* The line that ktrace suggests for a finding suppresses it. */
            struct kt_suppression_text line = kt_suppression_of(result, result->findings.items);
            struct fuzz_input text = { (unsigned char *)line.text, strlen(line.text) };
            FUZZ_REQUIRE(count_suppressed(result, text) == 1);
        }
        count_suppressed(result, input);
    }
}

/* compile_commands.json. */
void fuzz_database(struct fuzz_input input)
{
    struct kt_database database = { 0 };
    struct kt_strlist units = { 0 };
    struct kt_error err;
    fuzz_write_file("file", input);
    if (kt_database_open(&database, "file", &err) == 0)
        FUZZ_REQUIRE(kt_database_units(&database, &units) == 0);
    KT_EACH (unit, units) {
        struct kt_flags flags = { 0 };
        kt_database_flags(&database, *unit, &flags, &err);
        kt_flags_free(&flags);
    }
    kt_strlist_free(&units);
    kt_database_close(&database);
}
