/* `ktrace test`: replays captures as a regression suite. */
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/config/option_values.h"
#include "common/read/target.h"
#include "common/store/file_kind.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/map.h"
#include "common/util/numbers.h"
#include "replay/suite/run_suite.h"
#include "replay/worker/recorded_target.h"
#include "tools/cmd/command.h"
#include "tools/output/describe.h"
#include "tools/output/results.h"

enum {
    WITH,
    NVCC_FLAGS,
    PARAM,
    KERNEL,
    SHARD,
    TOLERANCES,
    RTOL,
    ATOL,
    GRID,
    BLOCK,
    SHARED,
    SOURCE,
    PERTURB,
    NO_POISON,
    SLOWDOWN,
    STRICT,
    WAIT,
    LIST,
    ALL,
    JSON,
    JUNIT
};

struct suite {
    struct kt_groups groups;
    char kernel[KT_QUERY_LIMIT];
    struct kt_case_filter filter;
    struct kt_case_choice choice;
    struct kt_build build;
    struct kt_suite_settings settings;
    struct kt_shape_names names;
    char tolerances[PATH_MAX];
    struct kt_map used_lines; /* of the file of tolerances */
    struct kt_results results;
};

static int read_shard(struct kt_case_filter *filter, const char *text, struct kt_error *err)
{
    char first[64];
    const char *slash = strchr(text, '/');
    snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, "/"), text);
    if (!slash || kt_parse_count(first, &filter->shard, err) < 0 ||
        kt_parse_count(slash + 1, &filter->shards, err) < 0 || filter->shard > filter->shards ||
        filter->shards > UINT32_MAX)
        return kt_fail(err, "--shard: '%s' is not I/N with I from 1 to N, such as 2/4", text);
    return 0;
}

/* A bare 10 could mean 10% or ten times, so it is refused. */
static int read_slowdown(struct suite *s, const char *text, struct kt_error *err)
{
    struct kt_judge_options *judge = &s->settings.judge;
    judge->limits_slowdown = true;
    if (kt_parse_tolerance(text, &judge->max_slowdown, err) < 0 ||
        (!strchr(text, '%') && judge->max_slowdown >= 1))
        return kt_fail(err, "--max-slowdown: write '%s' as a percentage, such as 10%%", text);
    if (!s->build.path)
        return kt_fail(err, "--max-slowdown needs --with: it compares that code with the recorded");
    return 0;
}

static int read_flags(struct suite *s, const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *const *values = invocation->values;
    struct kt_tolerance *otherwise = &s->settings.otherwise;
    otherwise->tolerant = values[RTOL] || values[ATOL];
    s->filter.kernel = s->kernel;
    s->results = (struct kt_results){ .strict = values[STRICT] != NULL,
                                      .with = values[WITH],
                                      .nvcc_flags = values[NVCC_FLAGS],
                                      .parameters = &s->build.parameters,
                                      .wait = values[WAIT],
                                      .perturbs = values[PERTURB] != NULL,
                                      .spares_poison = values[NO_POISON] != NULL,
                                      .tolerances = s->tolerances };
    s->names = (struct kt_shape_names){ .source = values[SOURCE],
                                        .code = values[WITH],
                                        .parameters = &s->build.parameters };
    s->settings.names = &s->names;
    s->settings.shape = (struct kt_shape_rule){ { values[GRID], values[BLOCK], values[SHARED] } };
    s->settings.judge.blames_shape = true;
    s->settings.judge.poisons = !values[NO_POISON];
    s->settings.judge.perturbs = values[PERTURB] != NULL;
    if (kt_build_init(&s->build, values[WITH], NULL, values[NVCC_FLAGS], err) < 0 ||
        kt_build_add_parameters(&s->build, invocation->parameters, err) < 0 ||
        kt_shape_rule_check(&s->settings.shape, err) < 0)
        return -1;
    if (values[PERTURB] && !values[WITH])
        return kt_fail(err, "--perturb needs --with: it compares that code with the recorded");
    if (values[WITH] && !kt_is_file(values[WITH]))
        return kt_fail(err, "--with: there is no file '%s'", values[WITH]);
    if (values[KERNEL] && kt_option_parse_kernel(values[KERNEL], s->kernel, err) < 0)
        return kt_error_wrap(err, "--kernel");
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &s->settings.judge.timeout, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (values[RTOL] && kt_parse_tolerance(values[RTOL], &otherwise->rtol, err) < 0)
        return kt_error_wrap(err, "--rtol");
    if (values[ATOL] && kt_parse_tolerance(values[ATOL], &otherwise->atol, err) < 0)
        return kt_error_wrap(err, "--atol");
    if (values[LIST] && (values[JSON] || values[JUNIT]))
        return kt_fail(err, "--list prints only text; leave out --json and --junit");
    if (values[JUNIT] && kt_is_hdf5_file(values[JUNIT]))
        return kt_fail(err, "'%s' is an HDF5 file, and is not overwritten with XML", values[JUNIT]);
    if (values[JUNIT] && !kt_is_stream(values[JUNIT]) && kt_check_writable(values[JUNIT], err) < 0)
        return -1;
    if (values[SHARD] && read_shard(&s->filter, values[SHARD], err) < 0)
        return -1;
    return values[SLOWDOWN] ? read_slowdown(s, values[SLOWDOWN], err) : 0;
}

/* The default file is in the first run's folder, or beside the first file. */
static int default_tolerances(const struct kt_group *group, char path[PATH_MAX],
                              struct kt_error *err)
{
    const char *holder = group->holder ? group->holder : group->files.items[0];
    const char *slash = strrchr(holder, '/');
    if (kt_is_folder(holder))
        return kt_path(path, err, "%s%s" KT_TOLERANCES_FILE, holder,
                       kt_ends_with(holder, "/") ? "" : "/");
    return kt_path(path, err, "%.*s" KT_TOLERANCES_FILE, slash ? (int)(slash - holder + 1) : 0,
                   holder);
}

static int read_tolerances(struct suite *s, const char *given, struct kt_error *err)
{
    if ((given ? kt_path(s->tolerances, err, "%s", given)
               : default_tolerances(s->groups.items, s->tolerances, err)) < 0)
        return -1;
    if (!given && access(s->tolerances, F_OK) < 0)
        return 0;
    return kt_tolerances_read(&s->settings.tolerances, s->tolerances, err);
}

/* ktrace_add_tests() reads this list, so the kernels' names are made safe for a CMake script. A
 * case that cannot be read is listed too, so that it becomes a test that fails. */
static enum kt_exit list_cases(const struct kt_case_choice *choice)
{
    enum kt_exit code = KT_EXIT_OK;
    KT_EACH (chosen, choice->groups)
        KT_EACH (index, chosen->cases) {
            struct kt_name name;
            struct kt_error failure;
            bool known = kt_case_read_kernel(chosen->group, *index, &name, &failure) == 0;
            if (!known) {
                kt_log("%s", failure.message);
                code = failure.exit_code;
            }
            for (const char *c = known ? name.bare : "unreadable"; *c; c++)
                putchar(isalnum((unsigned char)*c) ? *c : '_');
            putchar('\t');
            kt_print_sanitized(kt_case_target(chosen->group, *index).text, SIZE_MAX);
            putchar('\n');
            kt_name_free(&name);
        }
    return code;
}

static int collect(void *context, const struct kt_case_result *result, struct kt_error *err)
{
    struct suite *s = context;
    kt_map_put(&s->used_lines, result->tolerance_line, 0);
    return kt_results_add(&s->results, result, err);
}

static bool gives_shapes(const struct suite *s)
{
    KT_EACH (line, s->settings.tolerances)
        if (!kt_all_zero(line->shape, sizeof(line->shape)))
            return true;
    return kt_shape_rule_is_given(&s->settings.shape);
}

static int report(const struct suite *s, const char *const *values, struct kt_error *err)
{
    bool whole = !values[KERNEL] && !values[SHARD] && s->choice.count > 1 && !s->results.cut_short;
    KT_EACH (tolerance, s->settings.tolerances)
        if (whole && !kt_map_find(&s->used_lines, tolerance->line, 0))
            kt_log("warning: %s:%zu: '%s' was used for no case", s->tolerances, tolerance->line,
                   tolerance->kernel);
    if (values[WITH])
        kt_log("ran the kernels of '%s' with the recorded arguments and %slaunch shapes; host code "
               "is not tested",
               values[WITH],
               gives_shapes(s) ? "the given "
                               : (kt_build_depends_on_capture(&s->build) ? "their builds' " : ""));
    if (values[JSON])
        kt_results_print_json(&s->results);
    else if (kt_results_print(&s->results, values[ALL] != NULL, err) < 0)
        return -1;
    if (values[JUNIT] &&
        kt_write_output(values[JUNIT], kt_results_write_junit, &s->results, err) < 0)
        return -1;
    return (int)kt_results_exit_code(&s->results);
}

static int test(const struct kt_invocation *invocation, struct suite *s, struct kt_error *err)
{
    const char *const *values = invocation->values;
    const struct kt_suite_run run = { .choice = &s->choice,
                                      .settings = &s->settings,
                                      .build = &s->build,
                                      .collect = collect,
                                      .context = s };
    if (read_flags(s, invocation, err) < 0)
        return -1;
    for (char **target = invocation->operands; *target; target++)
        if (kt_target_groups_cutting(*target, &s->groups, err) < 0)
            return -1;
    if (read_tolerances(s, values[TOLERANCES], err) < 0 ||
        kt_choose_cases(&s->groups, &s->filter, &s->choice, err) < 0)
        return -1;
    if (values[LIST])
        return (int)list_cases(&s->choice);
    uint64_t start = kt_steady_clock();
    if (kt_suite_run(&run, &s->results.cut_short, err) < 0)
        return -1;
    s->results.seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
    return report(s, values, err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct suite suite = { 0 };
    int status = test(invocation, &suite, err);
    if (suite.results.rows)
        fclose(suite.results.rows);
    kt_case_choice_free(&suite.choice);
    kt_groups_free(&suite.groups);
    kt_build_free(&suite.build);
    kt_tolerances_free(&suite.settings.tolerances);
    kt_shape_names_free(&suite.names);
    kt_map_clear(&suite.used_lines);
    return status;
}

const struct kt_command kt_test_command = {
    .name = "test",
    .usage = "RUN|SUITE|CAPTURE... [OPTION...]",
    .summary = "replay every capture as a regression suite, with the recorded code or a new build",
    .operand = "RUN",
    .takes_many = true,
    .flags = {
        [WITH] = { "with", 0, "CODE", "the new build: a program, a library, or a .cu, Triton .py, cubin, fatbin or PTX file" },
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling a .cu file" },
        [PARAM] = KT_FLAG_PARAM,
        [KERNEL] = { "kernel", 'k', "NAME", "only this kernel's cases: a name or regex:EXPR" },
        [SHARD] = { "shard", 0, "I/N", "only part I of N, counted from 1" },
        [TOLERANCES] = { "tolerances", 0, "FILE", "tolerances and shapes by kernel (default: RUN/" KT_TOLERANCES_FILE ")" },
        [RTOL] = { "rtol", 0, "NUMBER", "the relative error of floats, for kernels not in that file" },
        [ATOL] = { "atol", 0, "NUMBER", "the absolute error, likewise" },
        [GRID] = KT_FLAG_GRID,
        [BLOCK] = KT_FLAG_BLOCK,
        [SHARED] = KT_FLAG_SHARED,
        [SOURCE] = KT_FLAG_SOURCE,
        [PERTURB] = KT_FLAG_PERTURB,
        [NO_POISON] = KT_FLAG_NO_POISON,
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
