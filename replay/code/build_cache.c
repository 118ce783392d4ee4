#include "replay/code/build_cache.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/programs.h"
#include "replay/code/cache.h"

#define TEXT_LIMIT (256 * KT_MIB) /* of a header, a list of them, or a compiler's messages */

void kt_compiled_free(struct kt_compiled *compiled)
{
    free(compiled->cubin);
    free(compiled->messages);
    *compiled = (struct kt_compiled){ 0 };
}

void kt_digest_add(struct kt_digest *digest, const void *bytes, size_t size)
{
    struct kt_digest pair[] = { *digest, kt_hash_wide(size ? bytes : "", size) };
    *digest = kt_hash_wide(pair, sizeof(pair));
}

bool kt_digest_command(const struct kt_strlist *command, const char *const *variables,
                       struct kt_digest *key)
{
    char folder[PATH_MAX];
    struct stat program;
    if (!getcwd(folder, sizeof(folder)) || stat(command->items[0], &program) < 0)
        return false;
    *key = kt_hash_wide(folder, strlen(folder));
    kt_digest_add(key, &program.st_size, sizeof(program.st_size));
    kt_digest_add(key, &program.st_mtime, sizeof(program.st_mtime));
    KT_EACH (word, *command)
        kt_digest_add(key, *word, strlen(*word));
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        kt_digest_add(key, value ? value : "", value ? strlen(value) : 0);
    }
    return true;
}

bool kt_digest_inputs(const char *list, uint64_t limit, struct kt_digest *digest)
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
            kt_digest_add(digest, *path, strlen(*path));
            kt_digest_add(digest, bytes, size);
        }
        free(bytes);
    }
    kt_strlist_free(&files);
    return whole;
}

char *kt_read_compiler_output(const char *path)
{
    char *text;
    size_t size;
    return kt_read_file(path, TEXT_LIMIT, &text, &size, &(struct kt_error){ 0 }) < 0 ? NULL : text;
}

static bool find_needs(struct kt_digest inputs, struct kt_launch_needs *needs)
{
    size_t size;
    char *bytes = kt_cache_get(inputs, "needs", &size);
    bool found = bytes && size == sizeof(*needs);
    if (found)
        memcpy(needs, bytes, size);
    free(bytes);
    return found;
}

bool kt_build_cache_find(struct kt_digest command, struct kt_compiled *compiled,
                         struct kt_digest *inputs)
{
    size_t size;
    char *list = kt_cache_get(command, "d", &size);
    *inputs = command;
    bool found = list && kt_digest_inputs(list, UINT64_MAX, inputs) &&
                 (compiled->cubin = kt_cache_get(*inputs, "cubin", &compiled->size)) &&
                 (compiled->messages = kt_cache_get(*inputs, "log", &size)) &&
                 find_needs(*inputs, &compiled->needs);
    free(list);
    if (!found)
        kt_compiled_free(compiled);
    return found;
}

void kt_build_cache_add(struct kt_digest command, const char *list, uint64_t started,
                        const struct kt_compiled *compiled)
{
    struct kt_digest inputs = command;
    char *files = kt_read_compiler_output(list);
    if (files && compiled->messages && kt_digest_inputs(files, started, &inputs)) {
        kt_cache_put(inputs, "cubin", compiled->cubin, compiled->size);
        kt_cache_put(inputs, "log", compiled->messages, strlen(compiled->messages));
        kt_cache_put(inputs, "needs", &compiled->needs, sizeof(compiled->needs));
        kt_cache_put(command, "d", files, strlen(files));
    }
    free(files);
}
