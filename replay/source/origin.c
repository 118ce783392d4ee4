#include "replay/source/origin.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/format/run_layout.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/source/includers.h"
#include "replay/source/nvrtc_record.h"

#define UNIT_LIMIT 4
#define NEAR_LEVELS 2
#define SEARCH_DEPTH 3
#define GIVEN_DEPTH 6
#define UNIT_SUFFIXES " cu cpp cc cxx "
#define SOURCE_SUFFIXES UNIT_SUFFIXES "cuh h hpp hh hxx inl inc ipp tpp tcc "

static bool is_unit(const char *path)
{
    return kt_has_suffix_of(path, UNIT_SUFFIXES);
}

static bool is_source(const char *path)
{
    return kt_has_suffix_of(path, SOURCE_SUFFIXES);
}

/* A build often names the toolkit through a link, such as /usr/local/cuda. */
static bool is_toolkits(const struct kt_origin *origin, const char *path, const char *part)
{
    char real[PATH_MAX];
    struct kt_pathname folder = kt_path_absolute(origin->toolkit.path, part);
    return *origin->toolkit.path && (kt_path_is_under(path, folder.path) ||
                                     (realpath(path, real) && kt_path_is_under(real, folder.path)));
}

bool kt_origin_owns(const struct kt_origin *origin, const char *path)
{
    static const char *const parts[] = { "include", "targets", "lib" };
    for (size_t i = 0; i < KT_COUNT(parts); i++)
        if (kt_path_is_under(path, kt_path_absolute("/usr", parts[i]).path) ||
            is_toolkits(origin, path, parts[i]))
            return false;
    /* These match the headers of another toolkit. */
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
    for (int up = 0; given && up <= (is_given_folder(origin) ? 0 : KT_LEVELS_UP);
         up++, tree = kt_path_parent(tree.path))
        for (const char *end = resolved.path; (end = strchr(end, '/'));)
            if (kt_is_file((moved = kt_path_absolute(tree.path, ++end)).path) &&
                (!up || strchr(end, '/')))
                return moved;
    return kt_is_file(resolved.path) ? resolved : (struct kt_pathname){ "" };
}

/* A copied file has a new modification time, so for a file that has moved only the size is
 * compared. */
static int note_change(struct kt_origin *origin, const struct kt_line_table_file *file,
                       const char *here)
{
    struct stat info;
    if (!file->size || stat(here, &info) < 0)
        return 0;
    if ((uint64_t)info.st_size != file->size)
        return kt_paths_add(&origin->changed, here) | kt_paths_add(&origin->resized, here);
    return (uint64_t)info.st_mtime != file->mtime &&
                   !strcmp(here, kt_path_absolute(NULL, file->path).path)
               ? kt_paths_add(&origin->changed, here)
               : 0;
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
        if (kt_paths_add(&origin->files, here.path) < 0 || note_change(origin, file, here.path) < 0)
            return -1;
    }
    return 0;
}

static int add_unit(struct kt_origin *origin, const char *path)
{
    return origin->units.count < UNIT_LIMIT ? kt_paths_add(&origin->units, path) : 0;
}

/* Without a line table, the candidates are the files that contain both "__global__" and the
 * kernel's name. */
static int search_folder(struct kt_origin *origin)
{
    static const char *const suffixes[] = { " cu ", " cuh ", " h ", " hpp " };
    struct kt_strlist paths = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < KT_COUNT(suffixes); i++)
        status = kt_list_sources(origin->hints.source, GIVEN_DEPTH, suffixes[i], &paths);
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
 * includes it. */
static int find_database(struct kt_origin *origin, const char *file)
{
    struct kt_strlist found = { 0 };
    int status = kt_build_files_near(file, KT_DATABASE_NAME, &found);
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

/* Adds the units under a folder or in the database that include `header`. Those that name the
 * kernel come first, and of those the .cu files. */
static int add_includers_in(struct kt_origin *origin, const char *folder, int depth,
                            const char *suffixes, const char *header)
{
    struct kt_strlist sources = { 0 }, includers = { 0 };
    int status = kt_database_units(&origin->database, &sources) |
                 kt_list_sources(folder, depth, suffixes, &sources);
    status |= kt_includers_find(header, &sources, &includers);
    for (int pass = 0; pass < 3; pass++)
        KT_EACH (path, includers)
            if (status == 0 && origin->units.count < UNIT_LIMIT - 1 &&
                (pass == 2 ? is_unit(*path) && !kt_is_cuda_source(header)
                           : kt_is_cuda_source(*path)) &&
                (pass || kt_source_mentions(*path, origin->inspector->name.bare)))
                status = add_unit(origin, *path);
    kt_strlist_free(&sources);
    kt_strlist_free(&includers);
    return status;
}

/* Adds the nearest files that include `header` as candidates. A line table names only the files
 * that produced code, so it may lack the file that was compiled. Even a .cu file may be included by
 * another, though only from nearby. */
static int add_includers(struct kt_origin *origin, const char *header)
{
    struct kt_pathname folder = kt_path_parent(header), top = kt_repository_of(folder.path);
    size_t before = origin->units.count;
    int status = 0;
    for (int up = 0; status == 0 && up <= KT_FAR_LEVELS_UP && strcmp(folder.path, "/") != 0 &&
                     origin->units.count == before;
         up++, folder = kt_path_parent(folder.path)) {
        if (!before && *top.path && kt_path_is_under(folder.path, top.path))
            status = add_includers_in(origin, folder.path, SEARCH_DEPTH, SOURCE_SUFFIXES, header);
        else if (up <= NEAR_LEVELS)
            status = add_includers_in(origin, folder.path, 1,
                                      before && up ? " cu " : SOURCE_SUFFIXES, header);
    }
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
    if (start && !origin->hints.compile_commands && find_database(origin, start) < 0)
        return -1;
    bool given = origin->hints.source && !is_given_folder(origin);
    if (!given && *origin->kernel_file.path)
        return add_includers(origin, origin->kernel_file.path);
    return start && !origin->units.count ? add_includers(origin, start) : 0;
}

static bool is_build_file(const char *path)
{
    return kt_is_file(path) &&
           (kt_has_suffix_of(path, " ninja mk ") || strcasestr(basename(path), "makefile"));
}

int kt_origin_find(struct kt_origin *origin, const struct kt_inspector *inspector,
                   const struct kt_source_hints *hints, struct kt_error *err)
{
    char nvcc[PATH_MAX], folder[PATH_MAX];
    *origin = (struct kt_origin){ .inspector = inspector, .hints = *hints };
    if (hints->source && !kt_is_file(hints->source) && !kt_is_folder(hints->source))
        return kt_fail(err, "--source: there is no file or folder '%s'", hints->source);
    if (hints->compile_commands && !is_build_file(hints->compile_commands) &&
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

static bool has_unit_name(const char *path, const char *unit_name)
{
    const char *name = basename(path);
    while (*name && *unit_name == (isalnum((unsigned char)*name) ? *name : '_'))
        name++, unit_name++;
    return !*name && !*unit_name;
}

static int add_named_units(struct kt_origin *origin, const char *folder, int depth)
{
    struct kt_strlist paths = { 0 };
    int status =
        origin->units.count || !*folder ? 0 : kt_list_sources(folder, depth, " cu ", &paths);
    KT_EACH (path, paths)
        if (has_unit_name(*path, origin->build.unit_name))
            status |= add_unit(origin, *path);
    kt_strlist_free(&paths);
    return status;
}

int kt_origin_find_library_user(struct kt_origin *origin)
{
    const char *file = origin->build.kernel_file;
    if (!*origin->build.unit_name || !file ||
        kt_origin_owns(origin, kt_path_absolute(NULL, file).path))
        return 0;
    if (is_given_folder(origin))
        return add_named_units(origin, origin->hints.source, GIVEN_DEPTH);
    /* A capture is RUN/PROCESS/captures/NAME, and a run is made where the application starts. */
    struct kt_pathname captures = kt_path_parent(kt_capture_file_path(origin->inspector->file));
    int status = add_named_units(origin, ".", SEARCH_DEPTH);
    if (kt_ends_with(captures.path, "/" KT_CAPTURES_FOLDER))
        status |=
            add_named_units(origin, kt_path_absolute(captures.path, "../../..").path, SEARCH_DEPTH);
    return status | add_named_units(origin, kt_repository_of(".").path, GIVEN_DEPTH);
}

void kt_origin_free(struct kt_origin *origin)
{
    kt_build_info_free(&origin->build);
    kt_database_close(&origin->database);
    kt_strlist_free(&origin->files);
    kt_strlist_free(&origin->changed);
    kt_strlist_free(&origin->resized);
    kt_strlist_free(&origin->units);
}
