/* `ktrace tune`: searches for the fastest configuration of a kernel that is still right. */
#include <sched.h>
#include <stdlib.h>

#include "common/config/option_values.h"
#include "common/util/numbers.h"
#include "common/util/programs.h"
#include "replay/code/compile_triton.h"
#include "replay/tune/tuner.h"
#include "replay/worker/recorded_target.h"
#include "tools/cmd/command.h"
#include "tools/output/tune/tune_output.h"

#define DEFAULT_TRIES 100
#define JOB_LIMIT 256

enum {
    PARAM,
    WITH,
    ENTRY,
    NVCC_FLAGS,
    GRID,
    BLOCK,
    SHARED,
    ONLY_IF,
    SOURCE,
    KERNEL,
    RTOL,
    ATOL,
    AS,
    PERTURB,
    NO_POISON,
    WARM,
    WAIT,
    TRIES,
    SEED,
    JOBS,
    OUTPUT,
    ALL,
    JSON
};

struct search {
    struct kt_groups groups;
    struct kt_case_choice choice;
    struct kt_tune_request request;
    struct kt_tuning tuning;
};

static int read_numbers(const char *const *values, struct kt_tune_request *r, struct kt_error *err)
{
    const char *seed = values[SEED];
    cpu_set_t cpus;
    r->tries = DEFAULT_TRIES;
    r->jobs = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : 1;
    if (values[TRIES] && kt_is_word(values[TRIES], "all"))
        r->tries = UINT64_MAX;
    else if (values[TRIES] && kt_parse_count(values[TRIES], &r->tries, err) < 0)
        return kt_error_wrap(err, "--tries");
    if (values[JOBS] && kt_parse_count(values[JOBS], &r->jobs, err) < 0)
        return kt_error_wrap(err, "--jobs");
    r->jobs = kt_min(r->jobs, JOB_LIMIT);
    if (seed && (!kt_take_integer(&seed, &r->seed) || *seed || r->seed > UINT32_MAX))
        return kt_fail(err, "--seed: '%s' is not a whole number below 2^32", values[SEED]);
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &r->settings.judge.timeout, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (values[RTOL] && kt_parse_tolerance(values[RTOL], &r->settings.otherwise.rtol, err) < 0)
        return kt_error_wrap(err, "--rtol");
    if (values[ATOL] && kt_parse_tolerance(values[ATOL], &r->settings.otherwise.atol, err) < 0)
        return kt_error_wrap(err, "--atol");
    return 0;
}

static int check_is_used(const struct kt_tune_request *r, size_t parameter, struct kt_error *err)
{
    bool is_used = (r->code && (kt_is_cuda_source(r->code) || kt_is_python_source(r->code))) ||
                   kt_space_is_mentioned(&r->space, parameter, r->entry);
    for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
        is_used |= kt_space_is_mentioned(&r->space, parameter, r->settings.shape.parts[i]);
    return is_used ? 0
                   : kt_fail(err,
                             "nothing uses %s; give --with a .cu or .py file to compile, or use it "
                             "in --entry, --grid, --block or --shared",
                             r->space.items[parameter].name);
}

static int read_space(const struct kt_invocation *invocation, struct kt_tune_request *r,
                      struct kt_error *err)
{
    if (!invocation->parameters[0])
        return kt_fail(err, "'tune' needs something to try, such as --param TILE=16,32,64");
    for (size_t i = 0; invocation->parameters[i]; i++) {
        if (kt_space_add(&r->space, invocation->parameters[i], err) < 0)
            return kt_error_wrap(err, "--param");
        if (check_is_used(r, i, err) < 0)
            return -1;
    }
    if (r->only_if && kt_expression_evaluate(r->only_if, NULL, &(int64_t){ 0 }, 1, err) < 0)
        return kt_error_wrap(err, "--if");
    return kt_shape_rule_check(&r->settings.shape, err);
}

static int read_flags(const struct kt_invocation *invocation, struct kt_tune_request *r,
                      struct kt_error *err)
{
    const char *const *values = invocation->values;
    r->code = values[WITH];
    r->entry = values[ENTRY];
    r->nvcc_flags = values[NVCC_FLAGS];
    r->source = values[SOURCE];
    r->only_if = values[ONLY_IF];
    r->folder = values[OUTPUT] ? values[OUTPUT] : "ktrace-tune";
    r->settings.shape = (struct kt_shape_rule){ { values[GRID], values[BLOCK], values[SHARED] } };
    r->settings.judge = (struct kt_judge_options){ .warm = values[WARM] != NULL,
                                                   .poisons = !values[NO_POISON],
                                                   .perturbs = values[PERTURB] != NULL };
    r->settings.otherwise.tolerant = values[RTOL] || values[ATOL];
    for (const char *const *view = invocation->views; *view; view++)
        if (kt_strlist_add(&r->settings.otherwise.views, *view, SIZE_MAX) < 0)
            return kt_no_memory(err);
    if (r->code && !kt_is_file(r->code))
        return kt_fail(err, "--with: there is no file '%s'", r->code);
    if (r->nvcc_flags && !(r->code && kt_is_cuda_source(r->code)))
        return kt_fail(err, "--nvcc-flags needs --with FILE.cu");
    return read_numbers(values, r, err) < 0 ? -1 : read_space(invocation, r, err);
}

static int report(const struct kt_tune_view *view, const char *const *values, struct kt_error *err)
{
    char plot[PATH_MAX], t4[PATH_MAX];
    if (kt_path(plot, err, "%s/" KT_TUNE_PLOT_FILE, view->request->folder) < 0 ||
        kt_path(t4, err, "%s/" KT_TUNE_T4_FILE, view->request->folder) < 0 ||
        kt_write_file(plot, kt_tune_write_plot, view, err) < 0 ||
        kt_write_file(t4, kt_tune_write_t4, view, err) < 0)
        return -1;
    if (values[JSON])
        kt_tune_print_json(view);
    else if (kt_tune_print(view, values[ALL] != NULL, err) < 0)
        return -1;
    return view->tuning->has_winner ? KT_EXIT_OK : KT_EXIT_DIFFERENT;
}

static int tune(const struct kt_invocation *invocation, struct search *s, struct kt_error *err)
{
    char kernel[KT_QUERY_LIMIT] = "";
    struct kt_tune_view view = { &s->request, &s->tuning, NULL };
    s->request.choice = &s->choice;
    if (read_flags(invocation, &s->request, err) < 0)
        return -1;
    if (invocation->values[KERNEL] &&
        kt_option_parse_kernel(invocation->values[KERNEL], kernel, err) < 0)
        return kt_error_wrap(err, "--kernel");
    for (char **target = invocation->operands; *target; target++)
        if (kt_target_groups_cutting(*target, &s->groups, err) < 0)
            return -1;
    if (kt_choose_cases(&s->groups, &(struct kt_case_filter){ .kernel = kernel }, &s->choice, err) <
            0 ||
        kt_tune(&s->request, &s->tuning, err) < 0)
        return -1;
    char *command = kt_tune_replay_command(&view);
    view.command = command;
    int status = report(&view, invocation->values, err);
    free(command);
    return status;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct search s = { 0 };
    int status = tune(invocation, &s, err);
    kt_tuning_free(&s.tuning);
    kt_space_free(&s.request.space);
    kt_strlist_free(&s.request.settings.otherwise.views);
    kt_case_choice_free(&s.choice);
    kt_groups_free(&s.groups);
    return status;
}

const struct kt_command kt_tune_command = {
    .name = "tune",
    .usage = "CAPTURE... --param NAME=LIST... [OPTION...]",
    .summary = "find the fastest macros, constexprs or launch shape that are right on a kernel's real inputs",
    .operand = "CAPTURE",
    .takes_many = true,
    .flags = {
        [PARAM] = { "param", 0, "NAME=LIST", "values to try: TILE=16,32,64 or STAGES=1..4; repeats" },
        [WITH] = { "with", 0, "CODE", "the .cu or Triton .py file to compile for each; or code as for replay" },
        [ENTRY] = { "entry", 0, "NAME", "the kernel, with parameters as template arguments: 'blur<TILE>'" },
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling a .cu file" },
        [GRID] = { "grid", 0, "EXPR", "the grid, such as 'cdiv(w, TILE), cdiv(h, TILE)'" },
        [BLOCK] = { "block", 0, "EXPR", "the block" },
        [SHARED] = { "shared", 0, "EXPR", "the amount of dynamic shared memory" },
        [ONLY_IF] = { "if", 0, "EXPR", "try only what this allows: 'X * Y <= 1024'" },
        [SOURCE] = KT_FLAG_SOURCE,
        [KERNEL] = { "kernel", 'k', "NAME", "only this kernel's captures: a name or regex:EXPR" },
        [RTOL] = { "rtol", 0, "NUMBER", "the relative error that a float may have" },
        [ATOL] = { "atol", 0, "NUMBER", "the absolute error, likewise" },
        [AS] = KT_FLAG_AS,
        [PERTURB] = KT_FLAG_PERTURB,
        [NO_POISON] = KT_FLAG_NO_POISON,
        [WARM] = { "warm", 0, NULL, "time without flushing L2" },
        [WAIT] = { "wait", 0, "SECONDS", "when a candidate hangs (default: 2, or 200 times the recorded launch)" },
        [TRIES] = { "tries", 0, "N|all", "how many configurations to try at most (default 100)" },
        [SEED] = { "seed", 0, "N", "for the search of a larger space" },
        [JOBS] = { "jobs", 'j', "N", "builds at a time (default: one for each processor)" },
        [OUTPUT] = { "out", 'o', "DIR", "for the journal, the plot and the T4 results (default: ktrace-tune)" },
        [ALL] = { "all", 0, NULL, "list every configuration, not only the first few" },
        [JSON] = KT_FLAG_JSON,
    },
    .run = run,
};
