#include "replay/source/origin.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/source/nvrtc_record.h"

#define UNIT_LIMIT 4
#define LEVELS_UP 4
#define DATABASE_NAME "compile_commands.json"

static bool has_suffix_of(const char *path, const char *suffixes)
{
    char word[16];
    const char *dot = strrchr(basename(path), '.');
    return dot && snprintf(word, sizeof(word), " %s ", dot + 1) < (int)sizeof(word) &&
           strcasestr(suffixes, word);
}

static bool is_unit(const char *path)
{
    return has_suffix_of(path, " cu cpp cc cxx ");
}

static bool is_source(const char *path)
{
    return is_unit(path) || has_suffix_of(path, " cuh h hpp hh hxx inl inc ipp tpp tcc ");
}

bool kt_origin_owns(const struct kt_origin *origin, const char *path)
{
    static const char *const parts[] = { "include", "targets", "lib" };
    for (size_t i = 0; i < KT_COUNT(parts); i++)
        if (kt_path_is_under(path, kt_path_absolute("/usr", parts[i]).path) ||
            (*origin->toolkit.path &&
             kt_path_is_under(path, kt_path_absolute(origin->toolkit.path, parts[i]).path)))
            return false;
    /* These match the headers of another toolkit, or of this one under another path. */
    return !strstr(path, "-linux/include/") && !strstr(path, "/include/c++/");
}

static bool is_given_folder(const struct kt_origin *origin)
{
    return origin->hints.source && kt_is_folder(origin->hints.source);
}

/* Finds a file of the line table on this machine, or gives an empty path. Under the folder that
 * --source names, the longest matching tail of the recorded path wins. */
static struct kt_pathname locate(const struct kt_origin *origin, const char *recorded)
{
    const char *given = origin->hints.source;
    struct kt_pathname resolved = kt_path_absolute(NULL, recorded), moved;
    if (given && !is_given_folder(origin) && strcmp(basename(given), basename(recorded)) == 0)
        return kt_path_absolute(NULL, given);
    struct kt_pathname tree = !given                    ? (struct kt_pathname){ "" }
                              : is_given_folder(origin) ? kt_path_absolute(NULL, given)
                                                        : kt_path_parent(given);
    /* The file that --source names may be deep in its tree, so the folders above it are searched
     * too. In those a match needs more than the base name, which could belong to an unrelated
     * file. */
    for (int up = 0; given && up <= (is_given_folder(origin) ? 0 : LEVELS_UP);
         up++, tree = kt_path_parent(tree.path))
        for (const char *end = resolved.path; (end = strchr(end, '/'));)
            if (kt_is_file((moved = kt_path_absolute(tree.path, ++end)).path) &&
                (!up || strchr(end, '/')))
                return moved;
    return kt_is_file(resolved.path) ? resolved : (struct kt_pathname){ "" };
}

/* A copied file has a new modification time, so for a file that has moved only the size is
 * compared. */
static bool has_changed(const struct kt_line_table_file *file, const char *here)
{
    struct stat info;
    return file->size && stat(here, &info) == 0 &&
           ((uint64_t)info.st_size != file->size ||
            ((uint64_t)info.st_mtime != file->mtime &&
             !strcmp(here, kt_path_absolute(NULL, file->path).path)));
}

static int locate_files(struct kt_origin *origin)
{
    KT_EACH (file, origin->build.files) {
        struct kt_pathname here = locate(origin, file->path);
        if (!*here.path || !is_source(file->path) ||
            !kt_origin_owns(origin, kt_path_absolute(NULL, file->path).path))
            continue;
        if (file->path == origin->build.kernel_file)
            origin->kernel_file = here;
        if (kt_paths_add(&origin->files, here.path) < 0 ||
            (has_changed(file, here.path) && kt_paths_add(&origin->changed, here.path) < 0))
            return -1;
    }
    return 0;
}

static int add_unit(struct kt_origin *origin, const char *path)
{
    return origin->units.count < UNIT_LIMIT ? kt_paths_add(&origin->units, path) : 0;
}

/* Files of an earlier generated project must be skipped. Its copy of the kernel may match the
 * recorded code better than the current source does, and would then be chosen. */
static bool is_in_project_below(const char *path, const char *folder)
{
    struct kt_pathname top = kt_path_absolute(NULL, folder);
    for (struct kt_pathname at = kt_path_parent(path); strlen(at.path) > strlen(top.path);
         at = kt_path_parent(at.path))
        if (kt_is_project_folder(at.path))
            return true;
    return false;
}

/* Lists the files with this suffix in a folder and in its subfolders, down to `depth` levels. */
static int list_sources(const char *folder, int depth, const char *suffix, struct kt_strlist *paths)
{
    static const char levels[] = "*/*/*/*/*/*/*";
    struct kt_strlist found = { 0 };
    int status = 0;
    for (int i = 0; i <= depth; i++)
        status |= kt_paths_glob(&found, folder, levels + strlen(levels) - 1 - 2 * i, suffix);
    KT_EACH (path, found)
        if (!is_in_project_below(*path, folder))
            status |= kt_paths_add(paths, *path);
    kt_strlist_free(&found);
    return status;
}

/* Without a line table, the candidates are the files that contain both "__global__" and the
 * kernel's name. */
static int search_folder(struct kt_origin *origin)
{
    static const char *const suffixes[] = { ".cu", ".cuh", ".h", ".hpp" };
    struct kt_strlist paths = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < KT_COUNT(suffixes); i++)
        status = list_sources(origin->hints.source, 6, suffixes[i], &paths);
    KT_EACH (path, paths) {
        if (status < 0 || !kt_source_mentions(*path, origin->inspector->name.bare) ||
            !kt_source_mentions(*path, "__global__"))
            continue;
        if (is_unit(*path))
            status = add_unit(origin, *path);
        else if (!*origin->kernel_file.path)
            origin->kernel_file = kt_path_absolute(NULL, *path);
    }
    kt_strlist_free(&paths);
    return status;
}

/* Opens the nearest compile_commands.json that has an entry for this file, or for a file that
 * includes it. It looks in the folders above the file, in build folders beside those, and in the
 * working directory. */
static int find_database(struct kt_origin *origin, const char *file)
{
    struct kt_strlist found = { 0 };
    struct kt_pathname folder = kt_path_parent(file);
    int status = 0;
    for (int i = 0; i <= LEVELS_UP && strcmp(folder.path, "/") != 0;
         i++, folder = kt_path_parent(folder.path))
        status |= kt_paths_glob(&found, folder.path, "", DATABASE_NAME) |
                  kt_paths_glob(&found, folder.path, "*/", DATABASE_NAME) |
                  kt_paths_glob(&found, folder.path, "*build*/*/", DATABASE_NAME);
    status |= kt_paths_glob(&found, ".", "", DATABASE_NAME) |
              kt_paths_glob(&found, ".", "*/", DATABASE_NAME);
    for (size_t i = 0; !origin->database.entries && i < found.count; i++) {
        struct kt_strlist units = { 0 };
        struct kt_error failure;
        bool has_entry = false;
        if (kt_database_open(&origin->database, found.items[i], &failure) < 0) {
            kt_log("note: %s, so no flags are taken from it", failure.message);
            kt_database_close(&origin->database);
            continue;
        }
        status |= kt_database_units(&origin->database, &units);
        KT_EACH (unit, units)
            has_entry |= kt_same_file(*unit, file);
        for (size_t u = 0; !has_entry && u < units.count; u++)
            has_entry = kt_source_includes(units.items[u], file);
        if (!has_entry && (!is_unit(file) || kt_ends_with(file, ".cu")))
            kt_database_close(&origin->database);
        kt_strlist_free(&units);
    }
    kt_strlist_free(&found);
    return status;
}

/* Adds the .cu files that include `header` as candidates. A line table names only the files that
 * produced code, so it may lack the file that was compiled. Even a .cu file may be included by
 * another. */
static int add_includers(struct kt_origin *origin, const char *header)
{
    struct kt_strlist paths = { 0 };
    struct kt_pathname folder = kt_path_parent(header);
    int status = kt_database_units(&origin->database, &paths);
    for (int up = 0;
         status == 0 && !origin->database.entries && up < 3 && strcmp(folder.path, "/") != 0;
         up++, folder = kt_path_parent(folder.path))
        status = list_sources(folder.path, 1, ".cu", &paths);
    for (int pass = 0; pass < 2; pass++)
        KT_EACH (path, paths)
            if (status == 0 && origin->units.count < UNIT_LIMIT - 1 &&
                kt_source_includes(*path, header) &&
                (pass || kt_source_mentions(*path, origin->inspector->name.bare)))
                status = add_unit(origin, *path);
    kt_strlist_free(&paths);
    return status < 0 ? -1 : add_unit(origin, header);
}

static int list_units(struct kt_origin *origin)
{
    if (origin->hints.source && !is_given_folder(origin))
        return add_unit(origin, kt_path_absolute(NULL, origin->hints.source).path);
    if (is_unit(origin->kernel_file.path))
        return add_unit(origin, origin->kernel_file.path);
    for (int pass = 0; pass < 2; pass++)
        KT_EACH (file, origin->build.files) {
            struct kt_pathname here = locate(origin, file->path);
            if ((pass || file->in_kernel) && is_unit(here.path) &&
                kt_strlist_contains(&origin->files, here.path) && add_unit(origin, here.path) < 0)
                return -1;
        }
    return !origin->files.count && is_given_folder(origin) ? search_folder(origin) : 0;
}

static void explain(struct kt_origin *origin)
{
    const char *file = origin->build.kernel_file;
    unsigned line = origin->build.kernel_line;
    if (file && !is_source(file) && strchr(basename(file), '.'))
        kt_error_set(&origin->why, 0, "the kernel is from %s:%u, which is not C++", file, line);
    else if (file && !kt_origin_owns(origin, kt_path_absolute(NULL, file).path))
        kt_error_set(&origin->why, 0,
                     "the kernel is a library's, from %s:%u; --source names the file that uses it",
                     file, line);
    else if (file)
        kt_error_set(
            &origin->why, 0,
            "the kernel is from %s:%u, which is not here; --source names the file or its tree, and "
            "for a kernel from NVRTC, 'ktrace run --nvrtc' keeps the source",
            file, line);
    else if (is_given_folder(origin))
        kt_error_set(&origin->why, 0, "no file in '%s' has a kernel named %.200s",
                     origin->hints.source, origin->inspector->name.bare);
    else
        kt_error_set(&origin->why, 0,
                     "its code names no source file; build the application with -lineinfo, or give "
                     "--source FILE");
}

static int search(struct kt_origin *origin)
{
    struct kt_pathname unit;
    if (!origin->hints.source && kt_nvrtc_find(origin->inspector, &origin->nvrtc, &unit))
        return add_unit(origin, (origin->kernel_file = unit).path);
    if (locate_files(origin) < 0 || list_units(origin) < 0)
        return -1;
    /* If the kernel is a library's and the line table has only a header of the user's, the search
     * starts from that header. */
    const char *start = origin->units.count         ? origin->units.items[0]
                        : *origin->kernel_file.path ? origin->kernel_file.path
                        : origin->files.count       ? origin->files.items[0]
                                                    : NULL;
    if (start && !origin->database.entries && find_database(origin, start) < 0)
        return -1;
    bool given = origin->hints.source && !is_given_folder(origin);
    if (!given && *origin->kernel_file.path)
        return add_includers(origin, origin->kernel_file.path);
    return start && !origin->units.count ? add_includers(origin, start) : 0;
}

int kt_origin_find(struct kt_origin *origin, const struct kt_inspector *inspector,
                   const struct kt_source_hints *hints, struct kt_error *err)
{
    char nvcc[PATH_MAX], folder[PATH_MAX];
    *origin = (struct kt_origin){ .inspector = inspector, .hints = *hints };
    if (hints->source && !kt_is_file(hints->source) && !kt_is_folder(hints->source))
        return kt_fail(err, "--source: there is no file or folder '%s'", hints->source);
    if (hints->compile_commands &&
        kt_database_open(&origin->database, hints->compile_commands, err) < 0)
        return kt_error_wrap(err, "--compile-commands");
    if (kt_find_nvcc(nvcc, &origin->why) == 0 && kt_folder_of(nvcc, folder, &origin->why) == 0)
        origin->toolkit = kt_path_parent(folder);
    if (inspector->cubin &&
        kt_build_info_read(&origin->build, inspector->cubin, inspector->capture->info.cubin_size,
                           inspector->name.mangled, err) < 0)
        return -1;
    explain(origin);
    return search(origin) < 0 ? kt_no_memory(err) : 0;
}

/* Guesses flags when there is no compile command. The build found each header somehow, most likely
 * through an -I for the header's own folder. */
static int guess_flags(const struct kt_origin *origin, const char *unit, struct kt_strlist *words)
{
    int status =
        kt_paths_add(words, "--extended-lambda") | kt_paths_add(words, "--expt-relaxed-constexpr");
    KT_EACH (flag, origin->build.flags)
        status |= kt_paths_add(words, *flag);
    KT_EACH (file, origin->files) {
        char word[PATH_MAX + 2];
        snprintf(word, sizeof(word), KT_INCLUDE_FLAG "%s", kt_path_parent(*file).path);
        if (!is_unit(*file) && strcmp(word + 2, kt_path_parent(unit).path) != 0)
            status |= kt_paths_add(words, word);
    }
    return status;
}

int kt_origin_flags(const struct kt_origin *origin, const char *unit, struct kt_flags *flags,
                    struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    *flags = (struct kt_flags){ 0 };
    int status = *origin->nvrtc.path ? kt_nvrtc_flags(origin->nvrtc.path, flags, err)
                                     : kt_database_flags(&origin->database, unit, flags, err);
    if (status == 0 && !flags->known && guess_flags(origin, unit, &words) < 0)
        status = kt_no_memory(err);
    if (status == 0 && origin->hints.nvcc_flags) {
        status = kt_split_flags(origin->hints.nvcc_flags, &words, err);
        flags->known = true;
    }
    if (status == 0)
        status = kt_flags_add(flags, &words, NULL, true, err);
    flags->debug |= origin->build.debug;
    flags->separate |= origin->build.linked;
    kt_strlist_free(&words);
    return status;
}

void kt_origin_free(struct kt_origin *origin)
{
    kt_build_info_free(&origin->build);
    kt_database_close(&origin->database);
    kt_strlist_free(&origin->files);
    kt_strlist_free(&origin->changed);
    kt_strlist_free(&origin->units);
}
