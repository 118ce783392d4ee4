#include "tools/output/results.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/files.h"
#include "common/util/map.h"
#include "common/util/utf8.h"
#include "tools/output/describe.h"
#include "tools/output/where_output.h"

#define FAILURES_SHOWN 10
#define IDS_SHOWN 8
#define NAME_WIDTH 64

static const char *const status_names[] = { "passed", "failed", "skipped" };

static enum kt_case_status status_of(const struct kt_results *results,
                                     const struct kt_case_result *result)
{
    enum kt_case_status status = kt_case_status(result);
    return status == KT_SKIPPED && results->strict ? KT_FAILED : status;
}

int kt_results_add(struct kt_results *results, const struct kt_case_result *r, struct kt_error *err)
{
    if ((!results->rows && !(results->rows = kt_open_scratch_file())) ||
        fwrite(r, sizeof(*r), 1, results->rows) != 1 || fflush(results->rows))
        return kt_fail_unavailable(err, "cannot keep the results in a temporary file: %s",
                                   strerror(errno));
    results->counts[status_of(results, r)]++;
    if (r->report.cause == KT_CAUSE_DAMAGED)
        results->damaged++;
    if (r->report.challenge.no_poison[0] && !results->unpoisoned++)
        memcpy(results->first_unpoisoned, r->report.challenge.no_poison,
               sizeof(results->first_unpoisoned));
    results->unperturbed +=
        r->report.challenge.was_asked_to_perturb && !r->report.challenge.perturbed_bytes;
    return 0;
}

enum kt_exit kt_results_exit_code(const struct kt_results *results)
{
    return results->damaged                                    ? KT_EXIT_BAD_INPUT
           : results->counts[KT_FAILED]                        ? KT_EXIT_DIFFERENT
           : results->counts[KT_PASSED] && !results->cut_short ? KT_EXIT_OK
                                                               : KT_EXIT_UNAVAILABLE;
}

static void rewind_rows(const struct kt_results *results)
{
    if (results->rows)
        rewind(results->rows);
}

static bool next_row(const struct kt_results *results, struct kt_case_result *r)
{
    return results->rows && fread(r, sizeof(*r), 1, results->rows) == 1;
}

/* The caller frees it. NULL when memory runs out. */
static char *command_of(const struct kt_results *results, const struct kt_case_result *r)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "ktrace replay %s", kt_shell_word(kt_case_target(r->group, r->index).text).text);
    if (results->with)
        fprintf(out, " --with %s", kt_shell_word(results->with).text);
    if (results->nvcc_flags)
        fprintf(out, " --nvcc-flags %s", kt_shell_word(results->nvcc_flags).text);
    for (size_t i = 0; results->parameters && i < results->parameters->count; i++)
        fprintf(out, " --param %s", kt_shell_word(results->parameters->items[i]).text);
    if (results->wait)
        fprintf(out, " --wait %s", kt_shell_word(results->wait).text);
    fprintf(out, "%s%s%s%s", r->settings, results->perturbs ? " --perturb" : "",
            results->spares_poison ? " --no-poison" : "",
            r->report.cause == KT_CAUSE_SLOWER   ? " --time"
            : r->report.cause == KT_CAUSE_VARIES ? " --repeat 12"
                                                 : "");
    fclose(out);
    return text;
}

/* End the result with kt_stored_where_clear(). If memory runs out, it knows less. */
static void read_where(const struct kt_case_result *r, struct kt_stored_where *stored)
{
    kt_where_parse(stored, r->identity.where, sizeof(r->identity.where), &(struct kt_error){ 0 });
}

static struct kt_where_text where_of(const struct kt_case_result *r)
{
    struct kt_stored_where stored;
    read_where(r, &stored);
    struct kt_where_text text = kt_where_phrase(&stored.where);
    kt_stored_where_clear(&stored);
    return text;
}

/* The first line that names a kernel counts, so one that is added below it would do nothing. */
static void print_suggestion(const struct kt_results *results, struct kt_case_result *r)
{
    if (!r->suggestion[0])
        return;
    printf("  to judge it, add to %s", results->tolerances);
    if (r->tolerance_line)
        printf(", above line %zu", r->tolerance_line);
    printf(": %s\n", kt_sanitize(r->suggestion));
}

static void print_failure(const struct kt_results *results, struct kt_case_result *r)
{
    char *command = command_of(results, r);
    printf("FAILED ");
    kt_print_sanitized(kt_case_target(r->group, r->index).text, SIZE_MAX);
    putchar(' ');
    kt_print_sanitized(r->identity.signature, 160);
    printf(r->identity.nth ? ", its launch %" PRIu64 "\n" : "\n", r->identity.nth);
    if (r->identity.where[0])
        printf("  %s\n", where_of(r).text);
    printf("  %s: %s\n", kt_cause_names.items[r->report.cause], kt_sanitize(r->report.reason));
    kt_report_write_details(stdout, &r->report);
    print_suggestion(results, r);
    if (command && r->report.cause != KT_CAUSE_DAMAGED && r->report.cause != KT_CAUSE_SHAPE)
        printf("  to reproduce: %s\n", kt_sanitize(command));
    putchar('\n');
    free(command);
}

/* The cases of one kernel; or those of one kernel that were skipped for one cause. */
struct tally {
    struct kt_case_result example; /* of those skipped, the one that varies most */
    uint64_t counts[KT_SKIPPED + 1], ids[IDS_SHOWN];
};

struct tallies {
    KT_ARRAY(struct tally) list;
    struct kt_map places;
};

static int add_to_tally(struct tallies *tallies, const struct kt_case_result *r,
                        enum kt_case_status status, uint64_t cause)
{
    struct kt_map_entry *place =
        kt_map_put(&tallies->places, kt_hash(r->identity.label, strlen(r->identity.label)), cause);
    if (place && !place->number && KT_PUSH(tallies->list))
        tallies->list.items[(place->number = tallies->list.count) - 1].example = *r;
    if (!place || !place->number)
        return -1;
    struct tally *tally = &tallies->list.items[place->number - 1];
    if (r->report.memory.largest_error > tally->example.report.memory.largest_error)
        tally->example = *r;
    if (status == KT_SKIPPED && tally->counts[status] < IDS_SHOWN)
        tally->ids[tally->counts[status]] = r->identity.id;
    tally->counts[status]++;
    return 0;
}

static void print_skipped(const struct kt_results *results, struct tally *tally)
{
    uint64_t count = tally->counts[KT_SKIPPED];
    printf("SKIPPED %s, %s", kt_sanitize(tally->example.identity.label),
           kt_plural(count, "launch", "launches"));
    for (uint64_t i = 0; i < kt_min(count, IDS_SHOWN); i++)
        printf("%s %" PRIu64, i ? "," : "", tally->ids[i]);
    if (count > IDS_SHOWN)
        printf(" and %" PRIu64 " more", count - IDS_SHOWN);
    printf("\n  %s\n", kt_sanitize(tally->example.report.reason));
    print_suggestion(results, &tally->example);
}

static const char *name_of(struct tally *tally)
{
    return tally->example.identity.label[0] ? kt_sanitize(tally->example.identity.label)
                                            : "(unreadable)";
}

static void print_table(struct tallies *kernels)
{
    int width = (int)strlen("kernel");
    KT_EACH (tally, kernels->list)
        width = (int)kt_min(kt_max((uint64_t)width, strlen(name_of(tally))), NAME_WIDTH);
    printf("%-*s  %7s  %7s  %7s\n", width, "kernel", status_names[0], status_names[1],
           status_names[2]);
    KT_EACH (tally, kernels->list)
        printf("%-*.*s  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "\n", width, width, name_of(tally),
               tally->counts[0], tally->counts[1], tally->counts[2]);
    putchar('\n');
}

static void free_tallies(struct tallies *tallies)
{
    free(tallies->list.items);
    kt_map_clear(&tallies->places);
}

static void print_unchallenged(const struct kt_results *results)
{
    if (results->unpoisoned)
        printf(
            "note: the outputs of %" PRIu64
            " %s were not poisoned, so they may have held the answer already; in the first, %s\n",
            results->unpoisoned, kt_plural(results->unpoisoned, "case", "cases"),
            results->first_unpoisoned);
    if (results->unperturbed)
        printf("note: %" PRIu64
               " %s not perturbed, for lack of inputs that are known to be floats\n",
               results->unperturbed, kt_plural(results->unperturbed, "case was", "cases were"));
}

int kt_results_print(const struct kt_results *results, bool all, struct kt_error *err)
{
    struct tallies kernels = { 0 }, skipped = { 0 };
    struct kt_case_result r;
    uint64_t failures = 0;
    int failed = 0;
    for (rewind_rows(results); next_row(results, &r);) {
        enum kt_case_status status = status_of(results, &r);
        if (add_to_tally(&kernels, &r, status, 0) < 0 ||
            (status == KT_SKIPPED && add_to_tally(&skipped, &r, status, r.report.cause) < 0))
            failed = kt_no_memory(err);
    }
    if (kernels.list.count)
        print_table(&kernels);
    KT_EACH (tally, skipped.list)
        print_skipped(results, tally);
    fputs(skipped.list.count ? "\n" : "", stdout);
    for (rewind_rows(results); next_row(results, &r);)
        if (status_of(results, &r) == KT_FAILED && (++failures <= FAILURES_SHOWN || all))
            print_failure(results, &r);
    if (failures > FAILURES_SHOWN && !all)
        printf("and %" PRIu64 " more, which --all describes\n\n", failures - FAILURES_SHOWN);
    print_unchallenged(results);
    printf("%" PRIu64 " passed, %" PRIu64 " failed, %" PRIu64 " skipped in %.1f s%s\n",
           results->counts[KT_PASSED], results->counts[KT_FAILED], results->counts[KT_SKIPPED],
           results->seconds,
           results->cut_short                                     ? "; the test was cut short"
           : kt_results_exit_code(results) == KT_EXIT_UNAVAILABLE ? "; nothing was tested"
                                                                  : "");
    free_tallies(&kernels);
    free_tallies(&skipped);
    return failed;
}

static void put_case(struct kt_json *json, const struct kt_results *results,
                     const struct kt_case_result *r)
{
    char *command = r->report.cause ? command_of(results, r) : NULL;
    kt_json_object(json, NULL);
    kt_json_string(json, "process", r->group->process);
    kt_json_number(json, "id", (int64_t)r->identity.id);
    kt_json_string(json, "kernel", r->identity.kernel);
    kt_json_string(json, "label", r->identity.label);
    kt_json_string(json, "signature", r->identity.signature);
    struct kt_stored_where stored;
    read_where(r, &stored);
    kt_where_json(json, &stored.where);
    kt_stored_where_clear(&stored);
    kt_json_number(json, "nth", (int64_t)r->identity.nth);
    kt_json_triple(json, "grid", r->identity.grid);
    kt_json_triple(json, "block", r->identity.block);
    kt_json_path(json, "capture",
                 r->group->suite ? kt_case_target(r->group, r->index).text
                                 : r->group->files.items[r->index]);
    kt_json_string(json, "status", status_names[status_of(results, r)]);
    kt_json_string(json, "cause", r->report.cause ? kt_cause_names.items[r->report.cause] : NULL);
    kt_json_string(json, "command", command);
    kt_json_string(json, "suggestion", r->suggestion[0] ? r->suggestion : NULL);
    kt_json_value(json, "seconds", KT_F32, &(float){ (float)r->seconds });
    kt_describe_report(json, &r->report);
    kt_json_end(json);
    free(command);
}

void kt_results_print_json(const struct kt_results *results)
{
    struct kt_json json = { .out = stdout };
    struct kt_case_result r;
    kt_json_object(&json, NULL);
    for (size_t i = 0; i < KT_COUNT(status_names); i++)
        kt_json_number(&json, status_names[i], (int64_t)results->counts[i]);
    kt_json_value(&json, "seconds", KT_F32, &(float){ (float)results->seconds });
    kt_json_array(&json, "cases");
    for (rewind_rows(results); next_row(results, &r);)
        put_case(&json, results, &r);
    kt_json_end(&json);
    kt_json_end(&json);
}

/* XML has no way to write most control characters, or U+FFFE and U+FFFF. */
static void put_xml(FILE *out, const char *before, const char *text)
{
    char *valid = strdup(text ? text : "");
    fputs(before, out);
    for (const unsigned char *c = (unsigned char *)(valid ? kt_utf8_repair(valid) : ""); *c; c++) {
        bool no_character = c[0] == 0xef && c[1] == 0xbf && c[2] >= 0xbe;
        if (no_character || (*c < ' ' && *c != '\n'))
            fputc('?', out);
        else
            fprintf(out, strchr("<>&\"", *c) ? "&#%d;" : "%c", *c);
        c += no_character ? 2 : 0;
    }
    free(valid);
}

static void put_test_case(FILE *out, const struct kt_results *results,
                          const struct kt_case_result *r)
{
    enum kt_case_status status = status_of(results, r);
    const char *tag = status == KT_SKIPPED                  ? "skipped"
                      : r->report.cause == KT_CAUSE_DAMAGED ? "error"
                                                            : "failure";
    put_xml(out, "  <testcase classname=\"", r->identity.kernel);
    put_xml(out, "\" name=\"", kt_case_target(r->group, r->index).text);
    fprintf(out, "\" time=\"%.4f\"%s>\n", r->seconds, status == KT_PASSED ? "/" : "");
    if (status == KT_PASSED)
        return;
    char *command = command_of(results, r), details[8192] = "";
    FILE *lines = fmemopen(details, sizeof(details) - 1, "w");
    if (lines) {
        kt_report_write_details(lines, &r->report);
        fclose(lines);
    }
    fprintf(out, "    <%s", tag);
    if (status == KT_FAILED)
        fprintf(out, " type=\"%s\"", kt_cause_names.items[r->report.cause]);
    put_xml(out, " message=\"", r->report.reason);
    put_xml(out, "\">", r->identity.signature);
    if (r->identity.where[0])
        put_xml(out, "\n", where_of(r).text);
    put_xml(out, "\n", details);
    put_xml(out, "to reproduce: ", command);
    fprintf(out, "</%s>\n  </testcase>\n", tag);
    free(command);
}

int kt_results_write_junit(FILE *out, const void *what, struct kt_error *err)
{
    const struct kt_results *results = what;
    const uint64_t *counts = results->counts;
    bool untested = kt_results_exit_code(results) == KT_EXIT_UNAVAILABLE;
    struct kt_case_result r;
    (void)err;
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"ktrace\" tests=\"%" PRIu64
        "\" failures=\"%" PRIu64 "\" errors=\"%" PRIu64 "\" skipped=\"%" PRIu64
        "\" time=\"%.3f\">\n",
        counts[0] + counts[1] + counts[2] + untested, counts[KT_FAILED] - results->damaged,
        results->damaged + untested, counts[KT_SKIPPED], results->seconds);
    for (rewind_rows(results); next_row(results, &r);)
        put_test_case(out, results, &r);
    if (untested)
        fprintf(
            out,
            "  <testcase classname=\"ktrace\" name=\"suite\"><error message=\"%s\"/></testcase>\n",
            results->cut_short ? "the test was cut short" : "nothing was tested");
    fputs("</testsuite>\n", out);
    return 0;
}
