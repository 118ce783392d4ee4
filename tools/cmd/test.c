#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/config/option_table.h"
#include "common/store/file_kind.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "tools/cmd/command.h"
#include "tools/output/describe.h"
#include "tools/output/results.h"

enum {
    WITH,
    NVCC_FLAGS,
    KERNEL,
    SHARD,
    TOLERANCES,
    RTOL,
    ATOL,
    SLOWDOWN,
    STRICT,
    WAIT,
    LIST,
    ALL,
    JSON,
    JUNIT
};

struct suite {
    struct kt_examiner examiner; /* first, for the crew */
    struct kt_groups groups;
    struct kt_results results;
    struct kt_options selection;
    uint64_t shard, shards;
    char tolerances[PATH_MAX];
    struct kt_map used_lines;
    struct kt_progress progress;
};

/* The indexes of the cases to run, one group after another. */
struct choice {
    KT_ARRAY(size_t) cases, counts;
};

static int read_shard(struct suite *s, const char *text, struct kt_error *err)
{
    char first[64];
    const char *slash = strchr(text, '/');
    snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, "/"), text);
    if (!slash || kt_parse_count(first, &s->shard, err) < 0 ||
        kt_parse_count(slash + 1, &s->shards, err) < 0 || s->shard > s->shards ||
        s->shards > UINT32_MAX)
        return kt_fail(err, "--shard: '%s' is not I/N with I from 1 to N, such as 2/4", text);
    return 0;
}

/* A bare 10 could be 10% or ten times. */
static int read_slowdown(struct kt_examiner *examiner, const char *text, struct kt_error *err)
{
    examiner->timed = true;
    if (kt_parse_tolerance(text, &examiner->slowdown, err) < 0 ||
        (!strchr(text, '%') && examiner->slowdown >= 1))
        return kt_fail(err, "--max-slowdown: write '%s' as a percentage, such as 10%%", text);
    return examiner->other.path
               ? 0
               : kt_fail(err,
                         "--max-slowdown needs --with: it compares that code with the recorded");
}

static int read_flags(struct suite *s, const char *const *values, struct kt_error *err)
{
    struct kt_examiner *examiner = &s->examiner;
    examiner->other =
        (struct kt_other_code){ .path = values[WITH], .nvcc_flags = values[NVCC_FLAGS] };
    examiner->otherwise.tolerant = values[RTOL] || values[ATOL];
    s->results = (struct kt_results){ .strict = values[STRICT] != NULL,
                                      .with = values[WITH],
                                      .nvcc_flags = values[NVCC_FLAGS],
                                      .tolerances = s->tolerances };
    s->shard = s->shards = 1;
    if (values[NVCC_FLAGS] && !(values[WITH] && kt_is_cuda_source(values[WITH])))
        return kt_fail(err, "--nvcc-flags needs --with FILE.cu");
    if (values[WITH] && !kt_is_file(values[WITH]))
        return kt_fail(err, "--with: there is no file '%s'", values[WITH]);
    if (values[KERNEL] &&
        kt_options_set(&s->selection, kt_option_named("kernel"), values[KERNEL], err) < 0)
        return kt_error_wrap(err, "--kernel");
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &examiner->wait, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (values[RTOL] && kt_parse_tolerance(values[RTOL], &examiner->otherwise.rtol, err) < 0)
        return kt_error_wrap(err, "--rtol");
    if (values[ATOL] && kt_parse_tolerance(values[ATOL], &examiner->otherwise.atol, err) < 0)
        return kt_error_wrap(err, "--atol");
    if (values[LIST] && (values[JSON] || values[JUNIT]))
        return kt_fail(err, "--list prints only text; leave out --json and --junit");
    if (values[JUNIT] && kt_is_hdf5_file(values[JUNIT]))
        return kt_fail(err, "'%s' is an HDF5 file, and is not overwritten with XML", values[JUNIT]);
    if (values[SHARD] && read_shard(s, values[SHARD], err) < 0)
        return -1;
    return values[SLOWDOWN] ? read_slowdown(examiner, values[SLOWDOWN], err) : 0;
}

/* By default in the first run's folder, or beside the first file. */
static int read_tolerances(struct suite *s, const char *given, struct kt_error *err)
{
    const struct kt_group *group = s->groups.items;
    const char *holder = group->holder ? group->holder : group->files.items[0],
               *slash = strrchr(holder, '/');
    if (given                  ? kt_path(s->tolerances, err, "%s", given)
        : kt_is_folder(holder) ? kt_path(s->tolerances, err, "%s%s" KT_TOLERANCES_FILE, holder,
                                         kt_ends_with(holder, "/") ? "" : "/")
                               : kt_path(s->tolerances, err, "%.*s" KT_TOLERANCES_FILE,
                                         slash ? (int)(slash - holder + 1) : 0, holder))
        return -1;
    return given || access(s->tolerances, F_OK) == 0
               ? kt_tolerances_read(&s->examiner.tolerances, s->tolerances, err)
               : 0;
}

/* End the name with kt_name_free(). It is empty for a case that cannot be read. */
static void name_of(const struct kt_group *group, size_t index, struct kt_name *name)
{
    struct kt_capture capture;
    *name = (struct kt_name){ 0 };
    if (kt_group_read_outline(group, index, &capture, &(struct kt_error){ 0 }) == 0 &&
        capture.names.count && kt_name_parse(name, kt_capture_kernel(&capture)) < 0)
        kt_name_free(name);
    kt_capture_clear(&capture);
}

/* A shard is a run of cases that follow each other, since those share most of their memory. */
static void take_shard(const struct suite *s, struct choice *choice)
{
    size_t first = (s->shard - 1) * choice->cases.count / s->shards,
           end = s->shard * choice->cases.count / s->shards, at = 0;
    KT_EACH (count, choice->counts) {
        size_t start = at;
        at += *count;
        *count = kt_max(kt_min(at, end), kt_max(start, first)) - kt_max(start, first);
    }
    if ((choice->cases.count = end - first))
        memmove(choice->cases.items, choice->cases.items + first,
                choice->cases.count * sizeof(size_t));
}

static int choose(const struct suite *s, struct choice *choice, struct kt_error *err)
{
    KT_EACH (group, s->groups) {
        size_t *count = KT_PUSH(choice->counts);
        for (size_t i = 0, *slot; count && i < group->count; i++) {
            struct kt_name name = { 0 };
            if (s->selection.kernel[0])
                name_of(group, i, &name);
            bool wanted = !name.mangled || kt_selection_names(s->selection.kernel, &name);
            kt_name_free(&name);
            if (wanted && !(slot = KT_PUSH(choice->cases)))
                return kt_no_memory(err);
            if (wanted)
                *slot = i, ++*count;
        }
        if (!count)
            return kt_no_memory(err);
    }
    if (!choice->cases.count)
        return kt_fail(err, "no case is of a kernel that matches '%s'; --list names them",
                       s->selection.kernel);
    take_shard(s, choice);
    return 0;
}

/* The names are safe in a CMake script. */
static void list_cases(const struct suite *s, const struct choice *choice)
{
    const size_t *index = choice->cases.items;
    for (size_t g = 0; g < s->groups.count; g++)
        for (size_t i = 0; i < choice->counts.items[g]; i++, index++) {
            struct kt_name name;
            name_of(&s->groups.items[g], *index, &name);
            for (const char *c = name.bare ? name.bare : "unreadable"; *c; c++)
                putchar(isalnum((unsigned char)*c) ? *c : '_');
            putchar('\t');
            kt_print_sanitized(kt_case_target(&s->groups.items[g], *index).text, SIZE_MAX);
            putchar('\n');
            kt_name_free(&name);
        }
}

static int collect(void *opaque, const struct kt_group *group, const struct kt_outcome_sheet *sheet,
                   struct kt_error *err)
{
    struct suite *s = opaque;
    struct kt_result_row row = { group, sheet->index,
                                 *(const struct kt_case_result *)sheet->notes };
    struct kt_report *report = &row.result.report;
    if (sheet->death) {
        row.result.cause = KT_CAUSE_FAULT;
        *report = (struct kt_report){ .verdict = KT_VERDICT_FAULT };
        snprintf(report->reason, sizeof(report->reason), "the process that replayed it ended (%s)",
                 WIFSIGNALED(sheet->death) ? strsignal(WTERMSIG(sheet->death)) : "it exited");
    }
    row.result.id = row.result.id ? row.result.id : kt_group_id(group, sheet->index);
    kt_map_put(&s->used_lines, row.result.tolerance_line, 0);
    kt_progress_add(&s->progress, 1);
    return kt_results_add(&s->results, &row, err);
}

/* The results so far must not be lost: there may be failures among them. */
static int skip_the_rest(struct suite *s, const struct choice *choice, struct kt_error *err)
{
    struct kt_result_row row = { .result = { .cause = KT_CAUSE_UNCHECKED,
                                             .report.verdict = KT_VERDICT_UNCHECKED } };
    const uint64_t *counts = s->results.counts;
    size_t done = counts[KT_PASSED] + counts[KT_FAILED] + counts[KT_SKIPPED], at = 0;
    if (!done)
        return -1;
    kt_log("%s", err->message);
    s->results.cut_short = true;
    snprintf(row.result.report.reason, sizeof(row.result.report.reason), "it was not run: %.400s",
             err->message);
    for (size_t g = 0; g < s->groups.count; g++)
        for (size_t i = 0; i < choice->counts.items[g]; i++, at++) {
            struct kt_name name;
            if (at < done)
                continue;
            row.group = &s->groups.items[g];
            row.index = choice->cases.items[at];
            row.result.id = kt_group_id(row.group, row.index);
            name_of(row.group, row.index, &name);
            snprintf(row.result.kernel, sizeof(row.result.kernel), "%s",
                     name.bare ? name.bare : "");
            kt_name_free(&name);
            if (kt_results_add(&s->results, &row, err) < 0)
                return -1;
        }
    return 0;
}

static int run_cases(struct suite *s, const struct kt_crew_job *job, const struct choice *choice,
                     struct kt_error *err)
{
    const size_t *cases = choice->cases.items;
    uint64_t start = kt_steady_clock();
    int status = 0;
    s->progress = kt_progress_begin("testing", choice->cases.count);
    s->progress.counts = true;
    for (size_t g = 0; status == 0 && g < s->groups.count; cases += choice->counts.items[g++])
        status = kt_crew_direct(job, &s->groups, g, cases, choice->counts.items[g], err);
    kt_progress_end(&s->progress);
    s->results.seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
    return status < 0 ? skip_the_rest(s, choice, err) : 0;
}

static int report(const struct suite *s, const char *const *values, bool whole,
                  struct kt_error *err)
{
    KT_EACH (tolerance, s->examiner.tolerances)
        if (whole && !s->results.cut_short && !kt_map_find(&s->used_lines, tolerance->line, 0))
            kt_log("warning: %s:%zu: '%s' was used for no case", s->tolerances, tolerance->line,
                   tolerance->kernel);
    if (values[WITH])
        kt_log("ran the kernels of '%s' with the recorded arguments and launch shapes; host code "
               "is not tested",
               values[WITH]);
    if (values[JSON])
        kt_results_print_json(&s->results);
    else if (kt_results_print(&s->results, values[ALL] != NULL, err) < 0)
        return -1;
    if (values[JUNIT] && kt_write_file(values[JUNIT], kt_results_write_junit, &s->results, err) < 0)
        return -1;
    return (int)kt_results_exit_code(&s->results);
}

static int test(const struct kt_invocation *invocation, struct suite *s, struct choice *choice,
                struct kt_error *err)
{
    const char *const *values = invocation->values;
    const struct kt_crew_job job = { invocation->argv,
                                     sizeof(struct kt_case_result),
                                     sizeof(struct kt_case_result),
                                     false,
                                     kt_examiner_prepare,
                                     kt_examiner_work,
                                     collect,
                                     s };
    if (read_flags(s, values, err) < 0)
        return -1;
    for (char **target = invocation->operands; *target; target++)
        if (kt_target_groups(*target, &s->groups, err) < 0)
            return -1;
    if (read_tolerances(s, values[TOLERANCES], err) < 0)
        return -1;
    if (kt_crew_is_worker())
        kt_crew_serve(&job, &s->groups);
    if (choose(s, choice, err) < 0)
        return -1;
    if (values[LIST]) {
        list_cases(s, choice);
        return KT_EXIT_OK;
    }
    return run_cases(s, &job, choice, err) < 0
               ? -1
               : report(s, values, !values[KERNEL] && !values[SHARD] && choice->cases.count > 1,
                        err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    static struct suite suite;
    struct choice choice = { 0 };
    int status = test(invocation, &suite, &choice, err);
    if (suite.results.rows)
        fclose(suite.results.rows);
    kt_groups_free(&suite.groups);
    kt_tolerances_free(&suite.examiner.tolerances);
    kt_map_clear(&suite.used_lines);
    free(choice.cases.items);
    free(choice.counts.items);
    return status;
}

const struct kt_command kt_test_command = {
    .name = "test",
    .usage = "RUN|SUITE|CAPTURE... [OPTION...]",
    .summary = "replay every capture as a regression suite, with the recorded code or a new build",
    .operand = "RUN",
    .takes_many = true,
    .flags = {
        [WITH] = { "with", 0, "CODE", "the new build: a program, a library, or a .cu, cubin, fatbin or PTX file" },
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling a .cu file" },
        [KERNEL] = { "kernel", 'k', "NAME", "only this kernel's cases: a name or regex:EXPR" },
        [SHARD] = { "shard", 0, "I/N", "only part I of N, counted from 1" },
        [TOLERANCES] = { "tolerances", 0, "FILE", "tolerances by kernel (default: RUN/" KT_TOLERANCES_FILE ")" },
        [RTOL] = { "rtol", 0, "NUMBER", "the relative error of floats, for kernels not in that file" },
        [ATOL] = { "atol", 0, "NUMBER", "the absolute error, likewise" },
        [SLOWDOWN] = { "max-slowdown", 0, "PERCENT", "fail a kernel that is this much slower than the recorded: 10%" },
        [STRICT] = { "strict", 0, NULL, "count a skipped case as failed" },
        [WAIT] = { "wait", 0, "SECONDS", "how long a kernel may take (default 60)" },
        [LIST] = { "list", 0, NULL, "name the cases, and run none" },
        [ALL] = { "all", 0, NULL, "describe every failure, not only the first ten" },
        [JSON] = KT_FLAG_JSON,
        [JUNIT] = { "junit", 0, "FILE", "also write JUnit XML" },
    },
    .run = run,
};
