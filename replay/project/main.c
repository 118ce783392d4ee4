/* The program of a generated project. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cuda/driver.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/progress.h"
#include "replay/project/data.h"

#define REPEAT_LIMIT 1000000
#define USAGE                                                                                      \
    "[--recorded] [--code FILE] [--rtol R] [--atol A] [--repeat N] [--time] [--warm] [--move] "    \
    "[--once]"

struct program {
    struct kt_project *project;
    struct kt_replay replay;
    char folder[PATH_MAX];
    char *cubin, *code;
    size_t code_size;
    struct kt_argument *arguments;     /* copies of main()'s variables, as they were at first */
    unsigned char **inputs, **outputs; /* the values of each key of the JSON files */
};

/* Beside the program, so that the project can be moved, and run from anywhere. */
static int beside(const struct program *p, const char *name, char path[PATH_MAX],
                  struct kt_error *err)
{
    return kt_path(path, err, "%s/%s", name[0] == '/' ? "" : p->folder, name);
}

static int read_code(const struct program *p, const char *name, char **bytes, size_t *size,
                     struct kt_error *err)
{
    char path[PATH_MAX];
    return beside(p, name, path, err) < 0 ? -1
                                          : kt_read_file(path, KT_CUBIN_LIMIT, bytes, size, err);
}

static int read_raw(const struct program *p, const char *name, uint64_t whole, uint64_t offset,
                    void *data, uint64_t size, struct kt_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (beside(p, name, path, err) < 0)
        return -1;
    int fd = stat(path, &info) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC), status = 0;
    if (fd < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    if ((uint64_t)info.st_size != whole)
        status = kt_fail(err, "'%s' has %" PRIu64 " bytes, not %" PRIu64, name,
                         (uint64_t)info.st_size, whole);
    else if (kt_read_at(fd, data, size, offset) < 0)
        status = kt_fail(err, "cannot read '%s': %s", name, strerror(errno));
    close(fd);
    return status;
}

/* How many bytes an input shares with a part of a buffer, and where in the buffer they start. */
static uint64_t overlap(const struct kt_input *input, size_t region, uint64_t offset, uint64_t size,
                        uint64_t *start)
{
    uint64_t end = kt_min(offset + size, input->offset + kt_input_size(input));
    *start = kt_max(offset, input->offset);
    return input->holder == KT_IN_BUFFER && input->index == region && *start < end ? end - *start
                                                                                   : 0;
}

static int read_region(const struct kt_replay *replay, size_t index, enum kt_phase moment,
                       uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    const struct program *p = replay->source;
    const struct kt_region *region = &replay->regions[index];
    if (moment == KT_AFTER && region->after)
        return read_raw(p, region->after, region->size, offset, data, size, err);
    int zeros =
        region->before ? read_raw(p, region->before, region->size, offset, data, size, err) : 1;
    for (size_t i = 0; zeros >= 0 && i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        uint64_t start, shared = overlap(input, index, offset, size, &start);
        if (!shared)
            continue;
        if (zeros)
            memset(data, 0, size);
        zeros = 0;
        memcpy((char *)data + (start - offset), p->inputs[i] + (start - input->offset), shared);
    }
    return zeros;
}

static void keep_outputs(const struct kt_replay *replay, size_t region, uint64_t offset,
                         const void *data, uint64_t size)
{
    const struct program *p = replay->source;
    for (size_t i = 0; i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        uint64_t start, shared = overlap(input, region, offset, size, &start);
        if (shared && (p->outputs[i] || (p->outputs[i] = calloc(kt_input_size(input), 1))))
            memcpy(p->outputs[i] + (start - input->offset), (const char *)data + (start - offset),
                   shared);
    }
}

static int copy_arguments(struct program *p, struct kt_error *err)
{
    const struct kt_replay *own = &p->project->replay;
    if (!(p->replay.arguments = p->arguments =
              calloc(own->argument_count + 1, sizeof(*p->arguments))))
        return kt_no_memory(err);
    for (size_t i = 0; i < own->argument_count; i++) {
        void *copy = malloc(own->arguments[i].size);
        if (!copy)
            return kt_no_memory(err);
        memcpy(copy, own->arguments[i].value, own->arguments[i].size);
        p->arguments[i] = (struct kt_argument){ copy, own->arguments[i].size };
    }
    return 0;
}

static int load_inputs(struct program *p, struct kt_error *err)
{
    char path[PATH_MAX], library[PATH_MAX];
    const struct kt_input *inputs = p->project->inputs;
    size_t count = p->project->input_count;
    if (!count)
        return 0;
    if (!(p->inputs = calloc(count, sizeof(*p->inputs))) ||
        !(p->outputs = calloc(count, sizeof(*p->outputs))))
        return kt_no_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!(p->inputs[i] = malloc(kt_input_size(&inputs[i]))))
            return kt_no_memory(err);
    if (beside(p, KT_INPUTS_FILE, path, err) < 0 ||
        beside(p, KT_CJSON_IN_PROJECT, library, err) < 0 ||
        kt_data_read(path, library, inputs, count, p->inputs, err) < 0)
        return -1;
    for (const struct kt_input *input = inputs; input < inputs + count; input++) {
        if (input->holder != KT_IN_ARGUMENT)
            continue;
        if (input->index >= p->replay.argument_count ||
            input->offset + kt_input_size(input) > p->arguments[input->index].size)
            return kt_fail(err, "\"%s\" of " KT_INPUTS_FILE " no longer fits argument %zu",
                           input->key, input->index);
        memcpy((char *)p->arguments[input->index].value + input->offset, p->inputs[input - inputs],
               kt_input_size(input));
    }
    return 0;
}

static int put_outputs(FILE *out, const void *what, struct kt_error *err)
{
    const struct program *p = what;
    (void)err;
    kt_data_write(out, p->project->inputs, p->project->input_count, p->outputs);
    return 0;
}

static int write_outputs(const struct program *p, bool ran, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t edited = 0;
    if (!p->project->input_count)
        return 0;
    for (size_t i = 0; i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        if (kt_input_checksum(input, p->inputs[i]) != input->checksum)
            printf("%s \"%s\"",
                   edited++ ? ","
                            : "  " KT_INPUTS_FILE " has other values than the application had for",
                   input->key);
    }
    fputs(edited ? "\n" : "", stdout);
    if (beside(p, KT_OUTPUTS_FILE, path, err) < 0)
        return -1;
    unlink(path); /* an earlier run's must not pass for this one's */
    if (!ran)
        return 0;
    if (kt_write_file(path, put_outputs, p, err) < 0)
        return -1;
    puts("  what the kernel left is in " KT_OUTPUTS_FILE);
    return 0;
}

static int launch_linked(const struct kt_replay *replay, void **arguments, void *stream)
{
    const struct kt_project *project = ((const struct program *)replay->source)->project;
    for (size_t i = 0; i < replay->argument_count; i++)
        memcpy((void *)project->replay.arguments[i].value, arguments[i], replay->arguments[i].size);
    return project->launch(project->closure, stream);
}

static int choose_rebuilt(const struct kt_replay *replay, int device, struct kt_code *code,
                          struct kt_error *err)
{
    struct program *p = replay->source;
    const struct kt_project *project = p->project;
    (void)device;
    if (read_code(p, project->code_file ? project->code_file : "/proc/self/exe", &p->code,
                  &p->code_size, err) < 0)
        return -1;
    code->names = p->code;
    code->names_size = p->code_size;
    code->image = project->code_file ? p->code : NULL;
    if (project->code_file)
        return 0;
    code->launch = project->launch ? launch_linked : NULL;
    int result = project->find(project->symbol, &code->function);
    if (result)
        return kt_fail_unavailable(
            err,
            "cannot load the kernel: %s; was it built for this GPU? ARCH=sm_80, say, "
            "builds it for another",
            kt_driver_error_name((CUresult)result));
    return 0;
}

static bool take_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && *value >= 0 && *value < 1e300;
}

static bool take_flag(struct program *p, int letter)
{
    struct kt_replay *replay = &p->replay;
    double runs;
    replay->move |= letter == 'm';
    replay->once |= letter == 'o';
    replay->warm |= letter == 'w';
    replay->time |= letter == 'w' || letter == 't';
    replay->tolerant |= letter == 'r' || letter == 'a';
    if (letter == 'c' || letter == 'R')
        p->project->code_file = letter == 'c' ? optarg : KT_RECORDED_CODE;
    if (letter == 'r' || letter == 'a')
        return take_number(optarg, letter == 'r' ? &replay->rtol : &replay->atol);
    if (letter == 'n')
        return take_number(optarg, &runs) && runs <= REPEAT_LIMIT &&
               (replay->repeat = (uint64_t)runs);
    return letter != '?';
}

static int read_flags(struct program *p, char **argv, struct kt_error *err)
{
    static const struct option options[] = {
        { "recorded", 0, NULL, 'R' }, { "code", 1, NULL, 'c' },
        { "rtol", 1, NULL, 'r' },     { "atol", 1, NULL, 'a' },
        { "repeat", 1, NULL, 'n' },   { "time", 0, NULL, 't' },
        { "warm", 0, NULL, 'w' },     { "move", 0, NULL, 'm' },
        { "once", 0, NULL, 'o' },     { 0 },
    };
    int argc = 0, letter;
    while (argv[argc])
        argc++;
    opterr = 0;
    while ((letter = getopt_long(argc, argv, "+", options, NULL)) != -1 && take_flag(p, letter))
        continue;
    return letter == -1 && optind == argc ? 0 : kt_fail(err, "usage: %s " USAGE, argv[0]);
}

static int run(struct program *p, char **argv, struct kt_report *report, struct kt_error *err)
{
    const struct kt_project *project = p->project;
    struct kt_replay *replay = &p->replay;
    size_t size;
    if (read_flags(p, argv, err) < 0 || kt_folder_of("/proc/self/exe", p->folder, err) < 0 ||
        read_code(p, KT_RECORDED_CODE, &p->cubin, &size, err) < 0 || copy_arguments(p, err) < 0 ||
        load_inputs(p, err) < 0)
        return -1;
    replay->cubin = p->cubin;
    replay->argv = argv;
    replay->read = read_region;
    replay->saw = keep_outputs;
    replay->source = p;
    if (!project->code_file || strcmp(project->code_file, KT_RECORDED_CODE) != 0)
        replay->choose_code = choose_rebuilt;
    if (memcmp(&project->shape, &replay->shape, sizeof(replay->shape)) != 0)
        replay->other_shape = &project->shape;
    if (kt_replay_run(replay, report, err) < 0)
        return -1;
    kt_report_print(replay, report);
    return write_outputs(p, !report->error, err);
}

int kt_project_main(struct kt_project *project, char **argv)
{
    static struct program program; /* with all that it holds, until the process ends */
    struct kt_report report;
    struct kt_error err;
    kt_progress_enable();
    program = (struct program){ .project = project, .replay = project->replay };
    if (run(&program, argv, &report, &err) == 0)
        return (int)kt_verdict_exit_code(report.verdict);
    kt_log("%s", err.message);
    return (int)err.exit_code;
}
