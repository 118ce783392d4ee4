/* The cache has two levels. The digest of a command leads to the list of files that it last read,
 * and the digest of the command with those files' bytes leads to the cubin. */
#include "replay/code/compile.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/cuda/cubin.h"
#include "common/format/schema.h"
#include "common/util/programs.h"
#include "replay/code/cache.h"

#define TEXT_LIMIT (256 * KT_MIB) /* of a header, a list of them, or nvcc's messages */

struct job {
    struct kt_strlist command; /* without its output */
    char scratch[PATH_MAX], cubin[PATH_MAX], list[PATH_MAX], log[PATH_MAX];
    struct kt_digest key;
};

static void add_to_digest(struct kt_digest *digest, const void *bytes, size_t size)
{
    struct kt_digest pair[] = { *digest, kt_hash_wide(bytes, size) };
    *digest = kt_hash_wide(pair, sizeof(pair));
}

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

static bool digest_command(const struct kt_strlist *command, struct kt_digest *key)
{
    static const char *const variables[] = { "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                             "NVCC_CCBIN", "PTXAS_FLAGS" };
    char folder[PATH_MAX];
    struct stat nvcc;
    if (!getcwd(folder, sizeof(folder)) || stat(command->items[0], &nvcc) < 0)
        return false;
    *key = kt_hash_wide(folder, strlen(folder));
    add_to_digest(key, &nvcc.st_size, sizeof(nvcc.st_size));
    add_to_digest(key, &nvcc.st_mtime, sizeof(nvcc.st_mtime));
    KT_EACH (word, *command)
        add_to_digest(key, *word, strlen(*word));
    for (size_t i = 0; i < KT_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        add_to_digest(key, value ? value : "", value ? strlen(value) : 0);
    }
    return true;
}

/* Adds the names and bytes of the files in a list from nvcc. Fails if one cannot be read, or was
 * changed at or after `limit`, since the compiler may then have seen other bytes. */
static bool digest_inputs(const char *list, uint64_t limit, struct kt_digest *digest)
{
    struct kt_strlist files = { 0 };
    struct kt_error ignored;
    bool whole = kt_parse_dependencies(list, &files, &ignored) == 0 && files.count;
    KT_EACH (path, files) {
        char *bytes = NULL;
        size_t size;
        struct stat info;
        whole = whole && kt_read_file(*path, TEXT_LIMIT, &bytes, &size, &ignored) == 0 &&
                stat(*path, &info) == 0 &&
                (uint64_t)info.st_ctim.tv_sec * KT_SECOND + (uint64_t)info.st_ctim.tv_nsec < limit;
        if (whole) {
            add_to_digest(digest, *path, strlen(*path));
            add_to_digest(digest, bytes, size);
        }
        free(bytes);
    }
    kt_strlist_free(&files);
    return whole;
}

static char *read_text(const char *path)
{
    char *text;
    size_t size;
    return kt_read_file(path, TEXT_LIMIT, &text, &size, &(struct kt_error){ 0 }) < 0 ? NULL : text;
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
    char *list = run_nvcc(job, more, &(struct kt_error){ 0 }) == 0 ? read_text(job->list) : NULL;
    bool same = list && digest_inputs(list, UINT64_MAX, &now) && kt_digest_equal(now, inputs);
    free(list);
    return same;
}

static bool find_in_cache(const struct job *job, struct kt_compiled *compiled)
{
    struct kt_digest inputs = job->key;
    size_t size;
    char *list = kt_cache_get(job->key, "d", &size);
    bool found = list && digest_inputs(list, UINT64_MAX, &inputs) &&
                 (compiled->cubin = kt_cache_get(inputs, "cubin", &compiled->size)) &&
                 (compiled->messages = kt_cache_get(inputs, "log", &size)) &&
                 includes_the_same(job, inputs);
    free(list);
    if (!found)
        kt_compiled_free(compiled);
    return found;
}

static void add_to_cache(const struct job *job, uint64_t started,
                         const struct kt_compiled *compiled)
{
    struct kt_digest inputs = job->key;
    char *list = read_text(job->list);
    if (list && compiled->messages && digest_inputs(list, started, &inputs)) {
        kt_cache_put(inputs, "cubin", compiled->cubin, compiled->size);
        kt_cache_put(inputs, "log", compiled->messages, strlen(compiled->messages));
        kt_cache_put(job->key, "d", list, strlen(list));
    }
    free(list);
}

static int compile(struct job *job, const char *source, struct kt_compiled *compiled,
                   struct kt_error *err)
{
    bool cached = can_be_cached(&job->command) && digest_command(&job->command, &job->key);
    if (cached && find_in_cache(job, compiled))
        return 0;
    char output[PATH_MAX + 16];
    snprintf(output, sizeof(output), "--output-file=%s", job->cubin);
    const char *more[] = { output, cached ? "-MD" : NULL, "-MF", job->list, NULL };
    uint64_t started = kt_wall_clock();
    int status = run_nvcc(job, more, err);
    compiled->messages = read_text(job->log);
    if (status)
        return status < 0 ? -1 : kt_fail(err, "'%s' does not compile", source);
    if (kt_read_file(job->cubin, KT_CUBIN_LIMIT, &compiled->cubin, &compiled->size, err) < 0)
        return -1;
    if (cached)
        add_to_cache(job, started, compiled);
    return 0;
}

int kt_compile_cubin(const char *source, const char *flags, uint32_t capability,
                     struct kt_compiled *compiled, struct kt_error *err)
{
    struct job job = { 0 };
    char options[32];
    *compiled = (struct kt_compiled){ 0 };
    /* From Hopper on, only the "a" form of an architecture has every instruction of the GPU. */
    snprintf(options, sizeof(options), "-cubin -arch=sm_%u%s", capability,
             capability >= 90 ? "a" : "");
    int status = -1;
    if (kt_nvcc_command(source, options, flags, &job.command, err) == 0 &&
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

void kt_compiled_free(struct kt_compiled *compiled)
{
    free(compiled->cubin);
    free(compiled->messages);
    *compiled = (struct kt_compiled){ 0 };
}
