#include "replay/source/unit.h"

#include <stdlib.h>

#include "common/util/programs.h"
#include "replay/source/include_folders.h"

#define GUESS_LIMIT 32
#define LINKED_LIMIT 32

int kt_compiler_failure(const char *log, struct kt_error *err)
{
    static const char *const marks[] = {
        "error:", "error #", "undefined reference", "multiple definition", "fatal  ", "error  "
    };
    char *text, *first = NULL;
    size_t size;
    if (kt_read_file(log, KT_SOURCE_LIMIT, &text, &size, err) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(marks); i++) {
        char *at = strstr(text, marks[i]);
        first = at && (!first || at < first) ? at : first;
    }
    for (first = first ? first : text; first > text && first[-1] != '\n';)
        first--;
    first += strspn(first, "\n");
    const char *line = *first ? first : "the compiler failed without a message";
    kt_error_set(err, KT_EXIT_BAD_INPUT, "%.*s", (int)kt_min(strcspn(line, "\n"), 400), line);
    free(text);
    return -1;
}

/* Joins two paths without removing "..". After a symbolic link, ".." leads somewhere other than
 * kt_path_absolute() would say. */
static struct kt_pathname join_unresolved(const char *folder, const char *path)
{
    struct kt_pathname resolved;
    return kt_path(resolved.path, &(struct kt_error){ 0 }, "%s/%s", *path == '/' ? "" : folder,
                   path) < 0
               ? (struct kt_pathname){ "" }
               : resolved;
}

static int add_file(struct kt_unit *unit, const char *path, const char *original)
{
    return kt_strlist_contains(&unit->files, path) ||
                   (kt_strlist_add(&unit->originals, original, PATH_MAX) >= 0 &&
                    kt_strlist_add(&unit->files, path, PATH_MAX) >= 0)
               ? 0
               : -1;
}

/* Returns 1, and adds no file, if the list shows that the flags lacked an -I, which they now have.
 */
static int read_dependencies(struct kt_unit *unit, const struct kt_origin *origin, const char *path,
                             const char *folder, struct kt_error *err)
{
    char *text;
    size_t size;
    if (kt_read_file(path, KT_SOURCE_LIMIT, &text, &size, err) < 0)
        return -1;
    struct kt_strlist files = { 0 }, resolved = { 0 };
    int status = kt_parse_dependencies(text, &files, err);
    KT_EACH (file, files)
        if (kt_strlist_add(&resolved, kt_path_absolute(folder, *file).path, PATH_MAX) < 0)
            status = kt_no_memory(err);
    if (status == 0 && kt_include_own_copy(&unit->flags, origin, &resolved))
        status = 1;
    for (size_t i = 1; status == 0 && i < resolved.count; i++) { /* the first is the unit itself */
        struct kt_pathname read = join_unresolved(folder, files.items[i]);
        if (kt_origin_owns(origin, resolved.items[i]) && kt_is_file(read.path) &&
            add_file(unit, resolved.items[i], read.path) < 0)
            status = kt_no_memory(err);
    }
    kt_strlist_free(&files);
    kt_strlist_free(&resolved);
    free(text);
    return status;
}

static int preprocess(struct kt_unit *unit, const struct kt_origin *origin, const char *path,
                      const char *scratch, struct kt_error *err)
{
    struct kt_pathname list = kt_path_absolute(scratch, "headers"),
                       log = kt_path_absolute(scratch, "log");
    struct kt_pathname folder = kt_path_parent(path);
    struct kt_strlist words = { 0 };
    char nvcc[PATH_MAX];
    if (kt_check_for_nvcc(path, err) < 0 || kt_find_nvcc(nvcc, err) < 0)
        return -1;
    /* LC_ALL=C keeps the messages in English, which kt_include_missing() parses. */
    const char *fixed[] = { "env", "LC_ALL=C", nvcc, "-M",      "-MT", "all",
                            "-x",  "cu",       "-o", list.path, path };
    int status = 0;
    for (size_t i = 0; i < KT_COUNT(fixed); i++)
        status |= kt_strlist_add(&words, fixed[i], SIZE_MAX) < 0;
    const char *arch = *origin->build.virtual ? origin->build.virtual : origin->build.real;
    if (*arch)
        status |= kt_strlist_format(&words, "-arch=compute_%s", arch) < 0;
    /* Include paths are made relative, because nvcc garbles a folder name that has an apostrophe or
     * a comma. */
    KT_EACH (word, unit->flags.words) {
        const char *named = kt_flag_path(*word);
        struct kt_pathname relative = kt_path_relative(folder.path, named ? named : "/");
        if (named && kt_origin_owns(origin, named) &&
            kt_same_file(join_unresolved(folder.path, relative.path).path, named))
            status |=
                kt_strlist_format(&words, "%.*s%s", (int)(named - *word), *word, relative.path) < 0;
        else
            status |= kt_strlist_add(&words, *word, SIZE_MAX) < 0;
    }
    status =
        status ? kt_no_memory(err) : kt_run_program(&words, folder.path, scratch, log.path, err);
    kt_strlist_free(&words);
    if (status)
        return status < 0 ? -1 : kt_compiler_failure(log.path, err);
    return read_dependencies(unit, origin, list.path, folder.path, err);
}

static int list_compiled(struct kt_unit *unit, const struct kt_origin *origin, const char *path)
{
    int status = kt_paths_add(&unit->compiled, path);
    KT_EACH (file, origin->files)
        if (unit->flags.separate && kt_is_cuda_source(*file) && !kt_source_includes(path, *file) &&
            unit->compiled.count < LINKED_LIMIT)
            status |= kt_paths_add(&unit->compiled, *file);
    KT_EACH (file, unit->compiled)
        status |= add_file(unit, *file, *file);
    return status;
}

static int find_root(struct kt_unit *unit, struct kt_error *err)
{
    unit->root = kt_path_parent(unit->files.items[0]);
    KT_EACH (file, unit->files) {
        if (kt_check_for_nvcc(*file, err) < 0)
            return -1;
        while (!kt_path_is_under(*file, unit->root.path))
            unit->root = kt_path_parent(unit->root.path);
    }
    /* An #include may name folders above the header, so the root must reach up to any -I folder
     * that contains it. A file with no headers of its own stays at the top. */
    KT_EACH (word, unit->flags.words)
        if (unit->files.count > 1 && kt_starts_with(*word, KT_INCLUDE_FLAG) &&
            kt_path_is_under(unit->root.path, kt_flag_path(*word)))
            unit->root = kt_path_absolute(NULL, kt_flag_path(*word));
    return 0;
}

int kt_unit_gather(struct kt_unit *unit, const struct kt_origin *origin, const char *path,
                   struct kt_flags *flags, const char *scratch, struct kt_error *err)
{
    *unit = (struct kt_unit){ .flags = *flags };
    *flags = (struct kt_flags){ 0 };
    int guesses = 0;
    if (list_compiled(unit, origin, path) < 0)
        return kt_no_memory(err);
    KT_EACH (file, unit->compiled)
        for (int status; (status = preprocess(unit, origin, *file, scratch, err));)
            if (status < 0 && (guesses++ == GUESS_LIMIT ||
                               !kt_include_missing(&unit->flags, origin, path, err->message)))
                return -1;
    return find_root(unit, err);
}

struct kt_pathname kt_unit_project_path(const struct kt_unit *unit, const char *path)
{
    struct kt_pathname resolved;
    bool own = kt_path_is_under(path, unit->root.path);
    size_t skipped = own && strcmp(unit->root.path, "/") != 0 ? strlen(unit->root.path) : 0;
    snprintf(resolved.path, sizeof(resolved.path), "%s%s", own ? "src" : "", path + skipped);
    return resolved;
}

void kt_unit_free(struct kt_unit *unit)
{
    kt_strlist_free(&unit->compiled);
    kt_strlist_free(&unit->files);
    kt_strlist_free(&unit->originals);
    kt_flags_free(&unit->flags);
}
