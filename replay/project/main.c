/* The program of a generated project: a session of one case, in this process. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/cuda/driver.h"
#include "common/util/log.h"
#include "common/util/numbers.h"
#include "common/util/progress.h"
#include "replay/engine/judge.h"
#include "replay/project/inputs.h"
#include "replay/project/restart.h"

#define USAGE                                                                                      \
    "[--recorded] [--code FILE] [--rtol R] [--atol A] [--repeat N] [--time] [--warm] [--move] "    \
    "[--bounds] [--wait SECONDS] [--once]"

struct program {
    struct kt_project *project;
    char **argv;
    struct kt_judge_options options;
    bool move, bounds;
    struct kt_restart restart;
    struct kt_project_inputs inputs;
    struct kt_replay replay;
    struct kt_replay_operation operation;
    char *cubin, *code;
    size_t code_size;
    struct kt_session *session;
};

static int launch_linked(void *context, void **arguments, void *stream)
{
    const struct kt_project *project = context;
    for (size_t i = 0; i < project->argument_count; i++)
        memcpy((void *)project->arguments[i].value, arguments[i], project->arguments[i].size);
    return project->launch(project->closure, stream);
}

static int find_linked(void *context, void **function, struct kt_error *err)
{
    const struct kt_project *project = context;
    int result = project->find(project->symbol, function);
    if (!result)
        return 0;
    return kt_fail_unavailable(err,
                               "cannot load the kernel: %s; was it built for this GPU? "
                               "ARCH=sm_80, say, builds it for another",
                               kt_driver_error_name((CUresult)result));
}

/* A project has one kernel, which is in a file of code or else linked into this program. */
static enum kt_lookup find_rebuilt(void *context, size_t index, struct kt_code *code,
                                   struct kt_error *err)
{
    struct program *p = context;
    const char *file = p->project->code_file;
    if (index > 0) {
        kt_error_set(err, KT_EXIT_BAD_INPUT, "the project has one kernel");
        return KT_LOOKUP_ABSENT;
    }
    if (!p->code && kt_project_read_code(&p->inputs, file ? file : "/proc/self/exe", &p->code,
                                         &p->code_size, err) < 0)
        return KT_LOOKUP_FAILED;
    code->find_function = file ? NULL : find_linked;
    code->launch = !file && p->project->launch ? launch_linked : NULL;
    code->context = p->project;
    code->image = file ? p->code : NULL;
    code->names = p->code;
    code->names_size = p->code_size;
    return KT_LOOKUP_FOUND;
}

static int read_flag(struct program *p, int letter, struct kt_error *err)
{
    struct kt_judge_options *options = &p->options;
    switch (letter) {
    case 'R':
        p->project->code_file = KT_RECORDED_CODE;
        return 0;
    case 'c':
        p->project->code_file = optarg;
        return 0;
    case 'r':
    case 'a':
        options->compare.tolerant = true;
        return kt_parse_tolerance(
            optarg, letter == 'r' ? &options->compare.rtol : &options->compare.atol, err);
    case 'n':
        if (kt_parse_count(optarg, &options->repeat, err) < 0)
            return -1;
        return options->repeat > KT_REPEAT_LIMIT ? kt_fail(err, "the limit is %d", KT_REPEAT_LIMIT)
                                                 : 0;
    case 'W':
        return kt_parse_seconds(optarg, &options->timeout, err);
    case 't':
    case 'w':
        options->time = true;
        options->warm = options->warm || letter == 'w';
        return 0;
    case 'm':
    case 'b':
        p->move = true;
        p->bounds = p->bounds || letter == 'b';
        return 0;
    default:
        options->once = true;
        return 0;
    }
}

static int read_flags(struct program *p, struct kt_error *err)
{
    static const struct option flags[] = {
        { "recorded", no_argument, NULL, 'R' },     { "code", required_argument, NULL, 'c' },
        { "rtol", required_argument, NULL, 'r' },   { "atol", required_argument, NULL, 'a' },
        { "repeat", required_argument, NULL, 'n' }, { "time", no_argument, NULL, 't' },
        { "warm", no_argument, NULL, 'w' },         { "move", no_argument, NULL, 'm' },
        { "bounds", no_argument, NULL, 'b' },       { "wait", required_argument, NULL, 'W' },
        { "once", no_argument, NULL, 'o' },         { 0 },
    };
    int argc = 0, letter, index;
    while (p->argv[argc])
        argc++;
    opterr = 0;
    while ((letter = getopt_long(argc, p->argv, "+", flags, &index)) != -1 && letter != '?')
        if (read_flag(p, letter, err) < 0)
            return kt_error_wrap(err, "--%s", flags[index].name);
    return letter == -1 && optind == argc ? 0 : kt_fail(err, "usage: %s " USAGE, p->argv[0]);
}

static int describe_case(struct program *p, struct kt_error *err)
{
    const struct kt_project *project = p->project;
    size_t size;
    if (kt_project_inputs_load(&p->inputs, project, err) < 0 ||
        kt_project_read_code(&p->inputs, KT_RECORDED_CODE, &p->cubin, &size, err) < 0)
        return -1;
    p->operation = project->operation;
    p->operation.arguments = p->inputs.arguments;
    p->operation.argument_count = project->argument_count;
    p->replay = project->replay;
    p->replay.cubin = p->cubin;
    p->replay.source = kt_project_memory_source(&p->inputs);
    p->replay.operations = &p->operation;
    p->replay.operation_count = 1;

    p->options.compare.views = project->views;
    p->options.compare.view_count = project->view_count;
    p->options.compare.observed = true;
    p->options.shape = project->shape;
    p->options.has_shape =
        memcmp(&project->shape, &p->operation.shape, sizeof(project->shape)) != 0;
    return 0;
}

/* A sanitizer tells an allocation by its address, so this says which tensor has which. */
static void list_bounds(const struct program *p)
{
    for (size_t i = 0; i < p->replay.tensor_count; i++) {
        const struct kt_tensor_row *tensor = &p->replay.tensors[i];
        const struct kt_span *storage = kt_session_storage(p->session, tensor->address);
        if (storage)
            kt_log("%s lies in the allocation of %" PRIu64 " bytes at 0x%" PRIx64, tensor->name,
                   storage->end - storage->start, storage->now);
        else
            kt_log("%s has only the bounds of its buffer", tensor->name);
    }
}

static int open_session(struct program *p, struct kt_error *err)
{
    struct kt_session_setup setup = { .compute_capability = p->replay.compute_capability,
                                      .bounds_tensors = p->bounds };
    int status = 0;
    for (size_t i = 0; !p->move && i < p->replay.region_count; i++) {
        const struct kt_region *region = &p->replay.regions[i];
        if (kt_region_is_allocation(region) && region->size &&
            !kt_spans_add(&setup.spans, kt_span_of_granules(region->address, region->size)))
            status = kt_no_memory(err);
    }
    if (status == 0)
        status = kt_session_open(&setup, &p->session, err);
    free(setup.spans.items);
    if (status < 0)
        return -1;
    if (!kt_session_has_addresses(p->session)) {
        if (p->restart.address_restarts++ < KT_RESTART_LIMIT)
            kt_restart(&p->restart, p->argv);
        if (!p->restart.has_report)
            kt_log(
                "some of the recorded addresses are taken in this process; moving, as with --move");
    }
    if (kt_session_start(p->session, kt_replay_size(&p->replay), err) < 0 ||
        kt_session_mount(p->session, &p->replay, err) < 0)
        return -1;
    if (p->bounds && !p->restart.has_report)
        list_bounds(p);
    return 0;
}

static int judge(struct program *p, struct kt_report *report, struct kt_error *err)
{
    const char *file = p->project->code_file;
    bool rebuilt = !file || strcmp(file, KT_RECORDED_CODE) != 0;
    struct kt_code_finder finder = { .find = find_rebuilt, .context = p };
    if (p->restart.has_report) {
        *report = p->restart.report;
        if (open_session(p, err) == 0)
            kt_judge_recorded_code(p->session, &p->options, report);
        return 0;
    }
    if (open_session(p, err) < 0 ||
        kt_judge(p->session, &p->options, rebuilt ? &finder : NULL, report, err) < 0)
        return -1;
    if (report->needs_recorded_run)
        kt_restart(&(struct kt_restart){ .has_report = true, .report = *report }, p->argv);
    return 0;
}

static int run(struct program *p, struct kt_error *err)
{
    struct kt_report report;
    kt_restart_read(&p->restart);
    if (read_flags(p, err) < 0 || describe_case(p, err) < 0 || judge(p, &report, err) < 0)
        return -1;
    kt_report_write(stdout, &report, p->project->changed_bytes);
    if (kt_project_write_outputs(&p->inputs, !report.error && report.runs, err) < 0)
        return -1;
    return (int)kt_verdict_exit_code(report.verdict);
}

int kt_project_main(struct kt_project *project, char **argv)
{
    static struct program program; /* with all that it holds, until the process ends */
    struct kt_error err;
    program = (struct program){ .project = project, .argv = argv };
    kt_progress_enable();
    int exit_code = run(&program, &err);
    if (exit_code < 0) {
        kt_log("%s", err.message);
        exit_code = (int)err.exit_code;
    }
    if (program.session && kt_session_is_hung(program.session)) {
        fflush(NULL);
        _exit(exit_code);
    }
    return exit_code;
}
