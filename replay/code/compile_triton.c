#include "replay/code/compile_triton.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/cuda/cubin.h"
#include "common/format/triton_source.h"
#include "common/util/embedded.h"
#include "common/util/numbers.h"
#include "common/util/paths.h"
#include "common/util/programs.h"

#define SOURCE_LIMIT (64 * KT_MIB)

extern const struct kt_embedded kt_triton_files[];

struct job {
    const struct kt_triton_request *request;
    struct kt_triton_source recorded;
    struct kt_triton_fact function;
    struct kt_strlist command; /* Python, and the arguments that follow the script */
    char scratch[PATH_MAX];
};

bool kt_is_python_source(const char *path)
{
    return kt_ends_with(path, ".py");
}

int kt_find_python(char path[PATH_MAX], struct kt_error *err)
{
    const char *named = getenv("PYTHON"), *name = named && *named ? named : "python3";
    if (kt_find_program(name, path))
        return kt_fail_unavailable(err, "cannot find '%s'; set PYTHON to a Python that has Triton",
                                   name);
    return 0;
}

static int check_capture(const struct job *job, struct kt_compiled *compiled, struct kt_error *err)
{
    struct kt_triton_fact lack = kt_triton_about(job->recorded, "lack");
    if (kt_capture_is_recording(job->request->capture))
        return kt_fail(err, "a .py file is for one launch; name one as RUN:ID");
    if (job->function.text[0] && kt_triton_about(job->recorded, "triton").text[0])
        return 0;
    compiled->misfit = KT_CAUSE_NOT_IN_BUILD;
    return kt_fail(err, "'%s' cannot be compiled for %.200s, because %s", job->request->path,
                   kt_capture_kernel(job->request->capture),
                   lack.text[0] ? lack.text : "the capture does not say that Triton compiled it");
}

/* A suite may have hundreds of other kernels, for which it is not worth starting Python. */
static int check_mentioned(const struct job *job, struct kt_compiled *compiled,
                           struct kt_error *err)
{
    const char *path = job->request->path;
    const char *function = job->request->entry ? job->request->entry : job->function.text;
    char *text;
    size_t size;
    if (kt_read_file(path, SOURCE_LIMIT, &text, &size, err) < 0)
        return -1;
    bool mentioned = memmem(text, size, function, strlen(function)) || strstr(text, "import *");
    free(text);
    if (mentioned)
        return 0;
    compiled->misfit = KT_CAUSE_NOT_IN_BUILD;
    return kt_fail(err, "'%s' has no kernel %.300s", path, function);
}

static int make_command(struct job *job, struct kt_error *err)
{
    const struct kt_triton_request *request = job->request;
    char python[PATH_MAX];
    if (kt_find_python(python, err) < 0)
        return -1;
    bool added =
        kt_strlist_format(&job->command, "%s", python) >= 0 &&
        kt_strlist_format(&job->command, "%s", request->path) >= 0 &&
        kt_strlist_format(&job->command, "%s", request->entry ? request->entry : "") >= 0 &&
        kt_strlist_format(&job->command, "%u", request->capability) >= 0;
    KT_EACH (parameter, *request->parameters)
        added = added && kt_strlist_add(&job->command, *parameter, SIZE_MAX) >= 0;
    return added ? 0 : kt_no_memory(err);
}

/* Triton has dozens of variables, so all that may be its own count. */
static bool digest_job(const struct job *job, struct kt_digest *key)
{
    static const char *const variables[] = { "PATH", "PYTHONPATH", "PYTHONHOME", NULL };
    static const char *const prefixes[] = { "TRITON_", "PTXAS_", "DISABLE_", "LLVM_", "MLIR_" };
    if (!kt_digest_command(&job->command, variables, key))
        return false;
    kt_digest_add(key, job->recorded.text, job->recorded.size);
    for (const struct kt_embedded *file = kt_triton_files; file->name; file++)
        kt_digest_add(key, file->bytes, file->size);
    for (char **variable = environ; variable && *variable; variable++)
        for (size_t i = 0; i < KT_COUNT(prefixes); i++)
            if (kt_starts_with(*variable, prefixes[i]))
                kt_digest_add(key, *variable, strlen(*variable));
    return true;
}

static struct kt_pathname in_scratch(const struct job *job, const char *name)
{
    return kt_path_absolute(job->scratch, name);
}

static int write_inputs(const struct job *job, struct kt_error *err)
{
    for (const struct kt_embedded *file = kt_triton_files; file->name; file++)
        if (kt_write_file(in_scratch(job, file->name).path, kt_write_bytes,
                          &(struct kt_bytes){ file->bytes, file->size }, err) < 0)
            return -1;
    return kt_write_file(in_scratch(job, "recorded").path, kt_write_bytes,
                         &(struct kt_bytes){ job->recorded.text, job->recorded.size }, err);
}

/* Returns as kt_run_program() does. */
static int run_python(const struct job *job, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    bool added = kt_strlist_format(&words, "%s", job->command.items[0]) >= 0 &&
                 kt_strlist_format(&words, "%s", in_scratch(job, "compile_file.py").path) >= 0;
    for (size_t i = 1; i < job->command.count; i++)
        added = added && kt_strlist_add(&words, job->command.items[i], SIZE_MAX) >= 0;
    int status = added
                     ? kt_run_program(&words, NULL, job->scratch, in_scratch(job, "log").path, err)
                     : kt_no_memory(err);
    kt_strlist_free(&words);
    return status;
}

static bool take_number(const char **text, uint32_t *number)
{
    uint64_t value = 0;
    bool taken = kt_take_integer(text, &value) && value <= UINT32_MAX;
    *number = (uint32_t)value;
    return taken;
}

/* The script's result is a word, and then either three numbers or a message. */
static int read_result(const struct job *job, const char *result, struct kt_compiled *compiled,
                       struct kt_error *err)
{
    const char *space = strchr(result, ' '), *rest = space ? space + 1 : "";
    struct kt_launch_needs *needs = &compiled->needs;
    if (kt_starts_with(result, "compiled ") && take_number(&rest, &needs->threads) &&
        take_number(&rest, &needs->shared_bytes) && take_number(&rest, &needs->blocks_per_program))
        return kt_read_file(in_scratch(job, "kernel.cubin").path, KT_CUBIN_LIMIT, &compiled->cubin,
                            &compiled->size, err);
    if (kt_starts_with(result, "absent "))
        compiled->misfit = KT_CAUSE_NOT_IN_BUILD;
    if (kt_starts_with(result, "signature "))
        compiled->misfit = KT_CAUSE_SIGNATURE;
    compiled->lacks_parameter = kt_starts_with(result, "misnamed ");
    if (kt_starts_with(result, "unavailable "))
        return kt_fail_unavailable(err, "%s", rest);
    return *rest ? kt_fail(err, "%s", rest)
                 : kt_fail(err, "'%s' does not compile", job->request->path);
}

static int compile(const struct job *job, struct kt_compiled *compiled, struct kt_error *err)
{
    if (write_inputs(job, err) < 0 || run_python(job, err) < 0)
        return -1;
    compiled->messages = kt_read_compiler_output(in_scratch(job, "log").path);
    char *result = kt_read_compiler_output(in_scratch(job, "result").path);
    int status = read_result(job, result ? result : "", compiled, err);
    free(result);
    return status;
}

static int find_or_compile(struct job *job, struct kt_compiled *compiled, struct kt_error *err)
{
    struct kt_digest key, inputs;
    bool cached = digest_job(job, &key);
    if (cached && kt_build_cache_find(key, compiled, &inputs))
        return 0;
    if (kt_make_temporary_folder(job->scratch, err) < 0)
        return -1;
    uint64_t started = kt_wall_clock();
    int status = compile(job, compiled, err);
    if (status == 0 && cached)
        kt_build_cache_add(key, in_scratch(job, "kernel.d").path, started, compiled);
    kt_remove_temporary_folder(job->scratch);
    return status;
}

int kt_compile_triton(const struct kt_triton_request *request, struct kt_compiled *compiled,
                      struct kt_error *err)
{
    struct job job = { .request = request, .recorded = kt_triton_source_of(request->capture) };
    int status = -1;
    job.function = kt_triton_about(job.recorded, "function");
    *compiled = (struct kt_compiled){ 0 };
    if (check_capture(&job, compiled, err) == 0 && check_mentioned(&job, compiled, err) == 0 &&
        make_command(&job, err) == 0)
        status = find_or_compile(&job, compiled, err);
    kt_strlist_free(&job.command);
    return status;
}
