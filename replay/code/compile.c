#include "replay/code/compile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/format/schema.h"
#include "common/util/numbers.h"
#include "common/util/programs.h"

#define REGISTER_LIMIT "maxrregcount="

struct job {
    struct kt_strlist command; /* without its output */
    char scratch[PATH_MAX], cubin[PATH_MAX], list[PATH_MAX], log[PATH_MAX];
    struct kt_digest key;
};

/* These flags read files that nvcc does not list, or write files that a cached run would not. */
static bool can_be_cached(const struct kt_strlist *command)
{
    static const char *const flags[] = { "-M",     "--generate-",   "--dependency",  "-keep",
                                         "--keep", "-save-temps",   "--save-temps",  "-optf",
                                         "-dlink", "--device-link", "--options-file" };
    KT_EACH (word, *command)
        for (size_t i = 0; i < KT_COUNT(flags); i++)
            if (kt_starts_with(*word, flags[i]) && !kt_starts_with(*word, "--generate-code") &&
                !kt_starts_with(*word, "--generate-line-info"))
                return false;
    return true;
}

/* Runs the command with more words, up to a NULL. Returns as kt_run_program() does. */
static int run_nvcc(const struct job *job, const char *const *more, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    int status = 0;
    KT_EACH (word, job->command)
        if (kt_strlist_add(&words, *word, SIZE_MAX) < 0)
            status = kt_no_memory(err);
    for (; *more; more++)
        if (kt_strlist_add(&words, *more, SIZE_MAX) < 0)
            status = kt_no_memory(err);
    if (status == 0)
        status = kt_run_program(&words, NULL, job->scratch, job->log, err);
    kt_strlist_free(&words);
    return status;
}

/* A new header can hide one that is later on the include path, and only the preprocessor knows. */
static bool includes_the_same(const struct job *job, struct kt_digest inputs)
{
    struct kt_digest now = job->key;
    const char *more[] = { "-M", "--output-file", job->list, NULL };
    char *list = run_nvcc(job, more, &(struct kt_error){ 0 }) == 0
                     ? kt_read_compiler_output(job->list)
                     : NULL;
    bool same = list && kt_digest_inputs(list, UINT64_MAX, &now) && kt_digest_equal(now, inputs);
    free(list);
    return same;
}

static bool find_in_cache(const struct job *job, struct kt_compiled *compiled)
{
    struct kt_digest inputs;
    if (kt_build_cache_find(job->key, compiled, &inputs) && includes_the_same(job, inputs))
        return true;
    kt_compiled_free(compiled);
    return false;
}

static int compile(struct job *job, const char *source, struct kt_compiled *compiled,
                   struct kt_error *err)
{
    static const char *const variables[] = { "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                             "NVCC_CCBIN", "PTXAS_FLAGS", NULL };
    bool cached =
        can_be_cached(&job->command) && kt_digest_command(&job->command, variables, &job->key);
    if (cached && find_in_cache(job, compiled))
        return 0;
    char output[PATH_MAX + 16];
    snprintf(output, sizeof(output), "--output-file=%s", job->cubin);
    const char *more[] = { output, cached ? "-MD" : NULL, "-MF", job->list, NULL };
    uint64_t started = kt_wall_clock();
    int status = run_nvcc(job, more, err);
    compiled->messages = kt_read_compiler_output(job->log);
    if (status)
        return status < 0 ? -1
                          : kt_fail(err, "'%s' does not compile%s", source,
                                    compiled->messages && strstr(compiled->messages, "No such file")
                                        ? "; --nvcc-flags takes the -I and -D of its build"
                                        : "");
    if (kt_read_file(job->cubin, KT_CUBIN_LIMIT, &compiled->cubin, &compiled->size, err) < 0)
        return -1;
    if (cached)
        kt_build_cache_add(job->key, job->list, started, compiled);
    return 0;
}

/* nvcc splits a macro at commas, and hands it to a shell inside double quotes. */
static int add_macro(struct kt_strlist *command, const char *parameter, struct kt_error *err)
{
    char escaped[2 * KT_PARAMETER_LIMIT + 1], *out = escaped;
    if (strpbrk(parameter, "$`\"\\\n"))
        return kt_fail(err, "nvcc cannot be given '%s', which holds a quote, a backslash or a $",
                       parameter);
    for (const char *c = parameter; *c; c++) {
        if (*c == ',')
            *out++ = '\\';
        *out++ = *c;
    }
    *out = '\0';
    return kt_strlist_format(command, "-D%s", escaped) < 0 ? kt_no_memory(err) : 0;
}

static int add_parameter(struct kt_strlist *command, const char *parameter, struct kt_error *err)
{
    uint64_t registers;
    if (strlen(parameter) > KT_PARAMETER_LIMIT)
        return kt_fail(err, "a parameter is longer than %d bytes", KT_PARAMETER_LIMIT);
    if (!kt_starts_with(parameter, REGISTER_LIMIT))
        return add_macro(command, parameter, err);
    const char *at = parameter + strlen(REGISTER_LIMIT);
    if (!kt_take_integer(&at, &registers) || *at)
        return kt_fail(err, "'%s' needs a number of registers, or 0 for no limit", parameter);
    if (registers && kt_strlist_format(command, "-" REGISTER_LIMIT "%" PRIu64, registers) < 0)
        return kt_no_memory(err);
    return 0;
}

static int add_parameters(struct kt_strlist *command, const struct kt_strlist *parameters,
                          struct kt_error *err)
{
    KT_EACH (parameter, *parameters)
        if (add_parameter(command, *parameter, err) < 0)
            return -1;
    return 0;
}

int kt_compile_cubin(const char *source, const char *flags, const struct kt_strlist *parameters,
                     uint32_t capability, struct kt_compiled *compiled, struct kt_error *err)
{
    struct job job = { 0 };
    char options[32];
    *compiled = (struct kt_compiled){ 0 };
    /* From Hopper on, only the "a" form of an architecture has every instruction of the GPU. */
    snprintf(options, sizeof(options), "-cubin -arch=sm_%u%s", capability,
             capability >= 90 ? "a" : "");
    int status = -1;
    if (kt_nvcc_command(source, options, flags, &job.command, err) == 0 &&
        add_parameters(&job.command, parameters, err) == 0 &&
        kt_make_temporary_folder(job.scratch, err) == 0) {
        if (kt_path(job.cubin, err, "%s/kernel.cubin", job.scratch) == 0 &&
            kt_path(job.list, err, "%s/kernel.d", job.scratch) == 0 &&
            kt_path(job.log, err, "%s/log", job.scratch) == 0)
            status = compile(&job, source, compiled, err);
        kt_remove_temporary_folder(job.scratch);
    }
    kt_strlist_free(&job.command);
    return status;
}
