#include "replay/tune/candidate.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/format/triton_source.h"
#include "common/util/files.h"
#include "common/util/programs.h"
#include "common/util/utf8.h"
#include "replay/code/compile_triton.h"

/* The compiling process writes this for each case, and then the cubin. */
struct record {
    struct kt_error failure; /* with an empty message for none */
    struct kt_digest compiled_for;
    struct kt_launch_needs needs;
    size_t size;
    double seconds;
    bool is_hopeless; /* every other configuration would fail in the same way */
};

static int list_values(const struct kt_space *space, uint64_t configuration,
                       struct kt_strlist *values, struct kt_error *err)
{
    for (size_t i = 0; i < space->count; i++)
        if (kt_strlist_format(values, "%s=%s", space->items[i].name,
                              kt_space_value(space, configuration, i)) < 0)
            return kt_no_memory(err);
    return 0;
}

int kt_configuration_check_names(struct kt_bench *b, struct kt_error *err)
{
    struct kt_strlist values = { 0 };
    int status = list_values(&b->request->space, 0, &values, err);
    b->names.parameters = &values;
    if (status == 0)
        status = kt_shape_rule_check_names(&b->request->settings.shape, &b->names,
                                           &b->cases->inspector, err);
    b->names.parameters = NULL;
    kt_strlist_free(&values);
    return status;
}

int kt_configuration_is_allowed(struct kt_bench *b, uint64_t configuration, struct kt_error *err)
{
    struct kt_strlist values = { 0 };
    int64_t is_allowed = 1;
    if (!b->request->only_if)
        return 1;
    int status = list_values(&b->request->space, configuration, &values, err);
    b->names.parameters = &values;
    for (size_t i = 0; status == 0 && is_allowed && i < b->count; i++) {
        struct kt_variables variables = kt_shape_variables(&b->names, &b->cases[i].inspector);
        status = kt_expression_evaluate(b->request->only_if, &variables, &is_allowed, 1, err);
    }
    b->names.parameters = NULL;
    kt_strlist_free(&values);
    return status < 0 ? kt_error_wrap(err, "--if") : is_allowed != 0;
}

/* One in the entry is not, because a macro would replace the name of a template's own parameter. */
bool kt_parameter_is_compiled(const struct kt_tune_request *r, const struct kt_capture *capture,
                              size_t parameter)
{
    bool is_in_shape = false;
    if (!r->code || kt_space_is_mentioned(&r->space, parameter, r->entry))
        return false;
    if (!kt_is_python_source(r->code))
        return kt_is_cuda_source(r->code);
    for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
        is_in_shape |= kt_space_is_mentioned(&r->space, parameter, r->settings.shape.parts[i]);
    return !is_in_shape ||
           kt_triton_recorded_value(capture, r->space.items[parameter].name, &(int64_t){ 0 });
}

struct instance {
    const char *source, *entry;
};

static int write_instance(FILE *out, const void *what, struct kt_error *err)
{
    const struct instance *instance = what;
    (void)err;
    fprintf(out, "#include \"%s\"\nvoid *ktrace_instance = (void *)%s;\n", instance->source,
            instance->entry);
    return 0;
}

/* A template has only the instances that its source uses, so a file of two lines uses this one. It
 * keeps its name and its time, for the cache's sake. */
static int find_code(const struct kt_tune_request *r, const char *entry, char path[PATH_MAX],
                     struct kt_error *err)
{
    char source[PATH_MAX], folder[PATH_MAX];
    if (!entry || !strchr(entry, '<') || !kt_is_cuda_source(r->code))
        return kt_path(path, err, "%s", r->code);
    if (!realpath(r->code, source))
        return kt_fail(err, "cannot read '%s': %s", r->code, strerror(errno));
    if (kt_check_for_nvcc(source, err) < 0 ||
        kt_make_subfolder(folder, r->folder, "instances", err) < 0 ||
        kt_path(path, err, "%s/%016" PRIx64 ".cu", folder,
                kt_hash(source, strlen(source)) + kt_hash(entry, strlen(entry))) < 0)
        return -1;
    return kt_is_file(path)
               ? 0
               : kt_write_file(path, write_instance, &(struct instance){ source, entry }, err);
}

static int describe_builds(struct kt_candidate *c, const struct kt_bench *b, const char *entry,
                           struct kt_error *err)
{
    const struct kt_tune_request *r = b->request;
    char path[PATH_MAX];
    if (r->code && find_code(r, entry, path, err) < 0)
        return -1;
    for (size_t i = 0; i < c->count; i++) {
        if (kt_build_init(&c->builds[i], r->code ? path : NULL, entry, r->nvcc_flags, err) < 0)
            return -1;
        for (size_t p = 0; p < c->values.count; p++)
            if (kt_parameter_is_compiled(r, b->cases[i].inspector.capture, p) &&
                kt_strlist_add(&c->builds[i].parameters, c->values.items[p], SIZE_MAX) < 0)
                return kt_no_memory(err);
    }
    return 0;
}

/* The line of a compiler's messages that best tells what is wrong. */
static void explain(const char *messages, struct kt_error *failure)
{
    const char *line = messages ? strcasestr(messages, "error") : NULL;
    while (line && line > messages && line[-1] != '\n')
        line--;
    if (line)
        snprintf(failure->message, sizeof(failure->message), "%.*s", (int)strcspn(line, "\n"),
                 line);
}

/* One build serves all the cases, and is compiled again only where a case needs that. */
static _Noreturn void compile(struct kt_candidate *c, const struct kt_bench *b)
{
    struct kt_build *build = c->builds;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (size_t i = 0; i < c->count; i++) {
        const struct kt_capture *capture = b->cases[i].inspector.capture;
        uint64_t start = kt_steady_clock();
        struct kt_error err;
        struct record record = { 0 };
        if (kt_build_needs_compiling(build, capture, b->capability) &&
            kt_build_compile(build, capture, b->capability, &err) < 0) {
            record.failure = err;
            record.is_hopeless =
                err.exit_code == KT_EXIT_UNAVAILABLE || build->compiled.lacks_parameter;
            explain(build->compiled.messages, &record.failure);
        }
        record.compiled_for = build->compiled_for;
        record.needs = build->compiled.needs;
        record.size = build->compiled.size;
        record.seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
        fwrite(&record, sizeof(record), 1, c->compiled);
        if (record.failure.message[0])
            break;
        fwrite(build->compiled.cubin, 1, record.size, c->compiled);
    }
    _exit(fflush(c->compiled) != 0);
}

int kt_candidate_start(struct kt_candidate *c, struct kt_bench *b, uint64_t configuration,
                       size_t case_count, struct kt_error *err)
{
    const struct kt_tune_request *r = b->request;
    *c = (struct kt_candidate){ .result.configuration = configuration,
                                .builds = calloc(case_count, sizeof(*c->builds)),
                                .count = case_count };
    char *entry = r->entry ? kt_space_substitute(&r->space, configuration, r->entry) : NULL;
    bool has_failed = !c->builds || (r->entry && !entry)
                          ? kt_no_memory(err) < 0
                          : list_values(&r->space, configuration, &c->values, err) < 0 ||
                                describe_builds(c, b, entry, err) < 0;
    free(entry);
    if (has_failed)
        return -1;
    if (!kt_build_needs_compiling(c->builds, b->cases->inspector.capture, b->capability))
        return 0;
    if (!(c->compiled = kt_open_scratch_file()) || (c->compiler = fork()) < 0)
        return kt_fail_unavailable(err, "cannot start a compiler: %s", strerror(errno));
    if (c->compiler == 0)
        compile(c, b);
    return 0;
}

static int reject(struct kt_candidate *c, unsigned outcome, const char *reason)
{
    struct kt_measurement *m = &c->result.measurement;
    *m = (struct kt_measurement){ .outcome = outcome };
    snprintf(m->reason, sizeof(m->reason), "%.255s", reason);
    kt_sanitize(m->reason);
    return 0;
}

static int read_builds(struct kt_candidate *c, uint32_t capability, struct kt_error *err)
{
    waitpid(c->compiler, NULL, 0);
    c->compiler = 0;
    rewind(c->compiled);
    for (struct kt_build *build = c->builds; build < c->builds + c->count; build++) {
        struct record record;
        if (fread(&record, sizeof(record), 1, c->compiled) != 1)
            return reject(c, KT_TUNE_DOES_NOT_COMPILE, "the process that compiled it has died");
        c->result.compile_seconds += record.seconds;
        if (record.is_hopeless) {
            *err = record.failure;
            return -1;
        }
        if (record.failure.message[0])
            return reject(c, KT_TUNE_DOES_NOT_COMPILE, record.failure.message);
        build->compiled = (struct kt_compiled){ .cubin = calloc(record.size + 1, 1),
                                                .size = record.size,
                                                .needs = record.needs };
        if (!build->compiled.cubin ||
            fread(build->compiled.cubin, 1, record.size, c->compiled) != record.size)
            return kt_fail_unavailable(err, "cannot keep a cubin in a temporary file");
        build->compiled_for = record.compiled_for;
        build->capability = capability;
    }
    return 1;
}

static uint64_t identity_of(const struct kt_candidate *c, const struct kt_bench *b)
{
    struct kt_digest identity = b->identity;
    for (size_t i = 0; i < b->searched; i++) {
        const struct kt_build *build = &c->builds[i];
        kt_digest_add(&identity, &c->shapes[i], sizeof(*c->shapes));
        if (build->entry)
            kt_digest_add(&identity, build->entry, strlen(build->entry));
        if (build->compiled.cubin)
            kt_digest_add(&identity, build->compiled.cubin, build->compiled.size);
    }
    return identity.low;
}

int kt_candidate_await(struct kt_candidate *c, struct kt_bench *b, struct kt_error *err)
{
    struct kt_error failure;
    int status = c->compiler ? read_builds(c, b->capability, err) : 1;
    c->result.time = kt_wall_clock();
    b->names.parameters = &c->values;
    for (size_t i = 0; status == 1 && i < c->count; i++) {
        struct kt_inspector *inspector = &b->cases[i].inspector;
        c->shapes[i] = kt_build_shape(&c->builds[i], inspector->capture);
        if (kt_shape_rule_apply(&b->request->settings.shape, &b->names, inspector, &c->shapes[i],
                                &failure) < 0)
            status = reject(c, KT_TUNE_CANNOT_RUN, failure.message);
    }
    b->names.parameters = NULL;
    if (status == 1)
        c->result.identity = identity_of(c, b);
    return status;
}

void kt_candidate_free(struct kt_candidate *c)
{
    if (c->compiler > 0) {
        kill(c->compiler, SIGTERM);
        waitpid(c->compiler, NULL, 0);
    }
    if (c->compiled)
        fclose(c->compiled);
    for (size_t i = 0; c->builds && i < c->count; i++)
        kt_build_free(&c->builds[i]);
    free(c->builds);
    kt_strlist_free(&c->values);
    *c = (struct kt_candidate){ 0 };
}
