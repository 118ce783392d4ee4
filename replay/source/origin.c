#include "replay/source/origin.h"

#include <stdlib.h>
#include <sys/stat.h>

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
        if (kt_place_is_under(path, kt_place_of("/usr", parts[i]).path) ||
            (*origin->toolkit.path &&
             kt_place_is_under(path, kt_place_of(origin->toolkit.path, parts[i]).path)))
            return false;
    /* Another toolkit's, or this one's by another name. */
    return !strstr(path, "-linux/include/") && !strstr(path, "/include/c++/");
}

static bool is_given_folder(const struct kt_origin *o)
{
    return o->hints.source && kt_is_folder(o->hints.source);
}

/* Where a file of the line table is here. Under a given folder, the longest end of its path. */
static struct kt_place locate(const struct kt_origin *o, const char *recorded)
{
    const char *given = o->hints.source;
    struct kt_place place = kt_place_of(NULL, recorded), moved;
    if (given && !is_given_folder(o) && strcmp(basename(given), basename(recorded)) == 0)
        return kt_place_of(NULL, given);
    struct kt_place tree = !given               ? (struct kt_place){ "" }
                           : is_given_folder(o) ? kt_place_of(NULL, given)
                                                : kt_place_above(given);
    /* A given file may lie some way down in its tree, so the bare name counts only beside it. */
    for (int up = 0; given && up <= (is_given_folder(o) ? 0 : LEVELS_UP);
         up++, tree = kt_place_above(tree.path))
        for (const char *end = place.path; (end = strchr(end, '/'));)
            if (kt_is_file((moved = kt_place_of(tree.path, ++end)).path) &&
                (!up || strchr(end, '/')))
                return moved;
    return kt_is_file(place.path) ? place : (struct kt_place){ "" };
}

/* A copy has another time, so only its size tells. */
static bool has_changed(const struct kt_built_file *file, const char *here)
{
    struct stat info;
    return file->size && stat(here, &info) == 0 &&
           ((uint64_t)info.st_size != file->size ||
            ((uint64_t)info.st_mtime != file->mtime &&
             !strcmp(here, kt_place_of(NULL, file->path).path)));
}

static int locate_files(struct kt_origin *o)
{
    KT_EACH (file, o->built.files) {
        struct kt_place here = locate(o, file->path);
        if (!*here.path || !is_source(file->path) ||
            !kt_origin_owns(o, kt_place_of(NULL, file->path).path))
            continue;
        if (file->path == o->built.kernel_file)
            o->kernel_file = here;
        if (kt_places_add(&o->files, here.path) < 0 ||
            (has_changed(file, here.path) && kt_places_add(&o->changed, here.path) < 0))
            return -1;
    }
    return 0;
}

static int add_unit(struct kt_origin *o, const char *path)
{
    return o->units.count < UNIT_LIMIT ? kt_places_add(&o->units, path) : 0;
}

/* An earlier project has a copy of the kernel, which may be more like the recorded than the source
 * now is. */
static bool is_in_project_below(const char *path, const char *folder)
{
    struct kt_place top = kt_place_of(NULL, folder);
    for (struct kt_place at = kt_place_above(path); strlen(at.path) > strlen(top.path);
         at = kt_place_above(at.path))
        if (kt_place_is_project(at.path))
            return true;
    return false;
}

/* Those within a few levels of a folder. */
static int list_sources(const char *folder, int depth, const char *suffix, struct kt_strlist *paths)
{
    static const char levels[] = "*/*/*/*/*/*/*";
    struct kt_strlist found = { 0 };
    int status = 0;
    for (int i = 0; i <= depth; i++)
        status |= kt_places_find(&found, folder, levels + strlen(levels) - 1 - 2 * i, suffix);
    KT_EACH (path, found)
        if (!is_in_project_below(*path, folder))
            status |= kt_places_add(paths, *path);
    kt_strlist_free(&found);
    return status;
}

/* With no line table, the files that have a kernel and its name. */
static int search_folder(struct kt_origin *o)
{
    static const char *const suffixes[] = { ".cu", ".cuh", ".h", ".hpp" };
    struct kt_strlist paths = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < KT_COUNT(suffixes); i++)
        status = list_sources(o->hints.source, 6, suffixes[i], &paths);
    KT_EACH (path, paths) {
        if (status < 0 || !kt_source_mentions(*path, o->study->name.bare) ||
            !kt_source_mentions(*path, "__global__"))
            continue;
        if (is_unit(*path))
            status = add_unit(o, *path);
        else if (!*o->kernel_file.path)
            o->kernel_file = kt_place_of(NULL, *path);
    }
    kt_strlist_free(&paths);
    return status;
}

/* The nearest one, above the file or in a build folder beside, that knows the file or one that
 * includes it. */
static int find_database(struct kt_origin *o, const char *file)
{
    struct kt_strlist found = { 0 };
    struct kt_place folder = kt_place_above(file);
    int status = 0;
    for (int i = 0; i <= LEVELS_UP && strcmp(folder.path, "/") != 0;
         i++, folder = kt_place_above(folder.path))
        status |= kt_places_find(&found, folder.path, "", DATABASE_NAME) |
                  kt_places_find(&found, folder.path, "*/", DATABASE_NAME) |
                  kt_places_find(&found, folder.path, "*build*/*/", DATABASE_NAME);
    status |= kt_places_find(&found, ".", "", DATABASE_NAME) |
              kt_places_find(&found, ".", "*/", DATABASE_NAME);
    for (size_t i = 0; !o->database.entries && i < found.count; i++) {
        struct kt_strlist units = { 0 };
        struct kt_error ignored;
        bool knows = false;
        if (kt_database_open(&o->database, found.items[i], &ignored) == 0)
            status |= kt_database_units(&o->database, &units);
        KT_EACH (unit, units)
            knows |= kt_places_agree(*unit, file);
        for (size_t u = 0; !knows && u < units.count; u++)
            knows = kt_source_includes(units.items[u], file);
        if (!knows && (!is_unit(file) || kt_ends_with(file, ".cu")))
            kt_database_close(&o->database);
        kt_strlist_free(&units);
    }
    kt_strlist_free(&found);
    return status;
}

/* A line table names only files that gave code, so not always the one that was compiled. Even a .cu
 * may be included by another. */
static int add_includers(struct kt_origin *o, const char *header)
{
    struct kt_strlist paths = { 0 };
    struct kt_place folder = kt_place_above(header);
    int status = kt_database_units(&o->database, &paths);
    for (int up = 0; status == 0 && !o->database.entries && up < 3 && strcmp(folder.path, "/") != 0;
         up++, folder = kt_place_above(folder.path))
        status = list_sources(folder.path, 1, ".cu", &paths);
    for (int pass = 0; pass < 2; pass++)
        KT_EACH (path, paths)
            if (status == 0 && o->units.count < UNIT_LIMIT - 1 &&
                kt_source_includes(*path, header) &&
                (pass || kt_source_mentions(*path, o->study->name.bare)))
                status = add_unit(o, *path);
    kt_strlist_free(&paths);
    return status < 0 ? -1 : add_unit(o, header);
}

static int list_units(struct kt_origin *o)
{
    if (o->hints.source && !is_given_folder(o))
        return add_unit(o, kt_place_of(NULL, o->hints.source).path);
    if (is_unit(o->kernel_file.path))
        return add_unit(o, o->kernel_file.path);
    for (int pass = 0; pass < 2; pass++)
        KT_EACH (file, o->built.files) {
            struct kt_place here = locate(o, file->path);
            if ((pass || file->in_kernel) && is_unit(here.path) &&
                kt_strlist_contains(&o->files, here.path) && add_unit(o, here.path) < 0)
                return -1;
        }
    return !o->files.count && is_given_folder(o) ? search_folder(o) : 0;
}

static void explain(struct kt_origin *o)
{
    const char *file = o->built.kernel_file;
    unsigned line = o->built.kernel_line;
    if (file && !is_source(file) && strchr(basename(file), '.'))
        kt_error_set(&o->why, 0, "the kernel is from %s:%u, which is not C++", file, line);
    else if (file && !kt_origin_owns(o, kt_place_of(NULL, file).path))
        kt_error_set(&o->why, 0,
                     "the kernel is a library's, from %s:%u; --source names the file that uses it",
                     file, line);
    else if (file)
        kt_error_set(
            &o->why, 0,
            "the kernel is from %s:%u, which is not here; --source names the file or its tree, and "
            "for a kernel from NVRTC, 'ktrace run --nvrtc' keeps the source",
            file, line);
    else if (is_given_folder(o))
        kt_error_set(&o->why, 0, "no file in '%s' has a kernel named %.200s", o->hints.source,
                     o->study->name.bare);
    else
        kt_error_set(&o->why, 0,
                     "its code names no source file; build the application with -lineinfo, or give "
                     "--source FILE");
}

static int search(struct kt_origin *o)
{
    struct kt_place unit;
    if (!o->hints.source && kt_nvrtc_find(o->study, &o->nvrtc, &unit))
        return add_unit(o, (o->kernel_file = unit).path);
    if (locate_files(o) < 0 || list_units(o) < 0)
        return -1;
    /* With only a library's kernel and the user's header, that header is the lead. */
    const char *lead = o->units.count         ? o->units.items[0]
                       : *o->kernel_file.path ? o->kernel_file.path
                       : o->files.count       ? o->files.items[0]
                                              : NULL;
    if (lead && !o->database.entries && find_database(o, lead) < 0)
        return -1;
    bool given = o->hints.source && !is_given_folder(o);
    if (!given && *o->kernel_file.path)
        return add_includers(o, o->kernel_file.path);
    return lead && !o->units.count ? add_includers(o, lead) : 0;
}

int kt_origin_find(struct kt_origin *o, const struct kt_inspector *study,
                   const struct kt_source_hints *hints, struct kt_error *err)
{
    char nvcc[PATH_MAX], folder[PATH_MAX];
    *o = (struct kt_origin){ .study = study, .hints = *hints };
    if (hints->source && !kt_is_file(hints->source) && !kt_is_folder(hints->source))
        return kt_fail(err, "--source: there is no file or folder '%s'", hints->source);
    if (hints->compile_commands && kt_database_open(&o->database, hints->compile_commands, err) < 0)
        return kt_error_wrap(err, "--compile-commands");
    if (kt_find_nvcc(nvcc, &o->why) == 0 && kt_folder_of(nvcc, folder, &o->why) == 0)
        o->toolkit = kt_place_above(folder);
    if (study->cubin && kt_built_read(&o->built, study->cubin, study->capture->info.cubin_size,
                                      study->name.mangled, err) < 0)
        return -1;
    explain(o);
    return search(o) < 0 ? kt_no_memory(err) : 0;
}

/* Headers were found somehow, most likely through their own folders. */
static int guess_flags(const struct kt_origin *o, const char *unit, struct kt_strlist *words)
{
    int status = kt_places_add(words, "--extended-lambda") |
                 kt_places_add(words, "--expt-relaxed-constexpr");
    KT_EACH (flag, o->built.flags)
        status |= kt_places_add(words, *flag);
    KT_EACH (file, o->files) {
        char word[PATH_MAX + 2];
        snprintf(word, sizeof(word), KT_INCLUDE_FLAG "%s", kt_place_above(*file).path);
        if (!is_unit(*file) && strcmp(word + 2, kt_place_above(unit).path) != 0)
            status |= kt_places_add(words, word);
    }
    return status;
}

int kt_origin_flags(const struct kt_origin *o, const char *unit, struct kt_flags *flags,
                    struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    *flags = (struct kt_flags){ 0 };
    int known = *o->nvrtc.path ? kt_nvrtc_flags(o->nvrtc.path, flags, err)
                               : kt_database_flags(&o->database, unit, flags, err);
    if (known == 0 && guess_flags(o, unit, &words) < 0)
        known = kt_no_memory(err);
    if (known >= 0 && o->hints.nvcc_flags)
        known = kt_split_flags(o->hints.nvcc_flags, &words, err) < 0 ? -1 : 1;
    if (known >= 0 && kt_flags_add(flags, &words, NULL, true, err) < 0)
        known = -1;
    flags->debug |= o->built.debug;
    flags->separate |= o->built.linked;
    kt_strlist_free(&words);
    return known;
}

void kt_origin_free(struct kt_origin *origin)
{
    kt_built_free(&origin->built);
    kt_database_close(&origin->database);
    kt_strlist_free(&origin->files);
    kt_strlist_free(&origin->changed);
    kt_strlist_free(&origin->units);
}
