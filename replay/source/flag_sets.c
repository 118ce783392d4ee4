#include "replay/source/flag_sets.h"

#include <stdlib.h>

#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/buildsystems/makefile.h"
#include "replay/buildsystems/ninja.h"
#include "replay/source/nvrtc_record.h"

#define SETS_FROM_BUILDS 3
#define NINJA_FILE "build.ninja"

struct search {
    struct kt_flag_sets *sets;
    const char *unit;
    bool out_of_memory;
};

static bool are_same(const struct kt_flags *a, const struct kt_flags *b)
{
    bool same = a->words.count == b->words.count && a->separate == b->separate;
    for (size_t i = 0; same && i < a->words.count; i++)
        same = strcmp(a->words.items[i], b->words.items[i]) == 0;
    return same;
}

/* Takes over the flags. */
static void add_set(struct search *s, struct kt_flags *flags)
{
    bool wanted = s->sets->count < SETS_FROM_BUILDS;
    KT_EACH (other, *s->sets)
        wanted &= !are_same(other, flags);
    struct kt_flags *added = wanted ? KT_PUSH(*s->sets) : NULL;
    s->out_of_memory |= wanted && !added;
    if (added)
        *added = *flags;
    else
        kt_flags_free(flags);
}

/* `folder` is where make runs. The files that CMake and cpp_extension write record what the build
 * did, but the variables of a Makefile may have been overridden. */
static int read_build_file(struct search *s, const char *path, const char *folder,
                           struct kt_error *err)
{
    struct kt_compile_commands commands = { .source = s->unit };
    bool ninja = kt_ends_with(path, ".ninja");
    int status = ninja ? kt_ninja_commands(path, &commands, err)
                       : kt_makefile_commands(path, folder, &commands, err);
    KT_EACH (command, commands.found) {
        struct kt_flags flags = { .known = ninja || kt_ends_with(path, "/build.make"),
                                  .from = kt_path_absolute(NULL, path) };
        if (status == 0 &&
            kt_flags_add(&flags, &command->words, command->folder.path, false, err) < 0)
            status = kt_error_wrap(err, "%s", path);
        if (status == 0)
            add_set(s, &flags);
        else
            kt_flags_free(&flags);
    }
    kt_compile_commands_free(&commands);
    return status;
}

static void try_build_file(struct search *s, const char *path, const char *folder)
{
    struct kt_error failure;
    if (read_build_file(s, path, folder, &failure) < 0)
        kt_log("note: %s, so no flags are taken from it", failure.message);
}

static int read_database(struct search *s, const struct kt_database *database, struct kt_error *err)
{
    struct kt_flags flags = { .from = database->file };
    int status = kt_database_flags(database, s->unit, &flags, err);
    if (status == 0 && flags.known)
        add_set(s, &flags);
    else
        kt_flags_free(&flags);
    return status;
}

/* A database that cannot be read was noted when the source was searched for. */
static void try_database(struct search *s, const char *path)
{
    struct kt_database database = { 0 };
    if (kt_database_open(&database, path, &(struct kt_error){ 0 }) == 0)
        read_database(s, &database, &(struct kt_error){ 0 });
    kt_database_close(&database);
}

static void try_ninja(struct search *s, const char *path)
{
    try_build_file(s, path, NULL);
}

/* CMake lists the folders of its targets. With its Makefile generator each has a build.make, which
 * takes the flags from the flags.make beside it and runs in the top folder. */
static void try_cmake_targets(struct search *s, const char *path)
{
    char *text;
    size_t size;
    if (kt_read_file(path, KT_SOURCE_LIMIT, &text, &size, &(struct kt_error){ 0 }) < 0)
        return;
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        struct kt_pathname rules = kt_path_absolute(line, "build.make");
        if (*line && kt_source_mentions(rules.path, basename(s->unit)))
            try_build_file(s, rules.path, kt_path_absolute(path, "../..").path);
    }
    free(text);
}

/* PyTorch builds the extensions of cpp_extension.load() in its cache, far from their source. */
static int list_torch_builds(struct kt_strlist *found)
{
    const char *named = getenv("TORCH_EXTENSIONS_DIR"), *cache = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    struct kt_pathname folder = named   ? kt_path_absolute(NULL, named)
                                : cache ? kt_path_absolute(cache, "torch_extensions")
                                        : kt_path_absolute(home, ".cache/torch_extensions");
    return kt_paths_glob(found, folder.path, "*/", NINJA_FILE) |
           kt_paths_glob(found, folder.path, "*/*/", NINJA_FILE);
}

static void search_records(struct search *s)
{
    static const struct {
        const char *name;
        void (*read)(struct search *s, const char *path);
        bool names_sources;
    } kinds[] = { { KT_DATABASE_NAME, try_database, true },
                  { NINJA_FILE, try_ninja, true },
                  { "CMakeFiles/TargetDirectories.txt", try_cmake_targets, false } };
    for (size_t i = 0; i < KT_COUNT(kinds) && !s->sets->count; i++) {
        struct kt_strlist found = { 0 };
        s->out_of_memory |= kt_build_files_near(s->unit, kinds[i].name, &found) < 0 ||
                            (kinds[i].read == try_ninja && list_torch_builds(&found) < 0);
        KT_EACH (path, found)
            if (!kinds[i].names_sources || kt_source_mentions(*path, basename(s->unit)))
                kinds[i].read(s, *path);
        kt_strlist_free(&found);
    }
}

static void try_makefile_in(struct search *s, const char *folder)
{
    static const char *const names[] = { "GNUmakefile", "makefile", "Makefile" };
    for (size_t i = 0; i < KT_COUNT(names) && !kt_is_project_folder(folder); i++) {
        struct kt_pathname path = kt_path_absolute(folder, names[i]);
        if (kt_is_file(path.path)) {
            try_build_file(s, path.path, folder);
            return;
        }
    }
}

static void search_makefiles(struct search *s)
{
    struct kt_pathname folder = kt_path_parent(s->unit), here = kt_path_absolute(NULL, ".");
    for (int up = 0; up <= KT_LEVELS_UP && !s->sets->count && strcmp(folder.path, "/") != 0;
         up++, folder = kt_path_parent(folder.path))
        try_makefile_in(s, folder.path);
    if (!s->sets->count && !kt_path_is_under(s->unit, here.path))
        try_makefile_in(s, here.path);
}

static int add_from_builds(struct search *s, const struct kt_origin *origin, struct kt_error *err)
{
    const char *named = origin->hints.compile_commands;
    if (named && !origin->database.entries) {
        struct kt_pathname path = kt_path_absolute(NULL, named);
        return read_build_file(s, path.path, kt_path_parent(path.path).path, err);
    }
    if (read_database(s, &origin->database, err) < 0)
        return -1;
    if (!named && !s->sets->count)
        search_records(s);
    if (!named && !s->sets->count)
        search_makefiles(s);
    return 0;
}

/* What the recorded code shows holds whatever a Makefile says. */
static int add_inferred(struct kt_flags *flags, const struct kt_origin *origin)
{
    int status = 0;
    if (!*flags->from.path)
        status = kt_paths_add(&flags->words, "--extended-lambda") |
                 kt_paths_add(&flags->words, "--expt-relaxed-constexpr");
    KT_EACH (flag, origin->build.flags)
        status |= kt_flags_guess(flags, *flag);
    flags->debug = flags->separate = false;
    return status;
}

static int complete(struct kt_flags *flags, const struct kt_origin *origin, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    int status = !flags->known && add_inferred(flags, origin) < 0 ? kt_no_memory(err) : 0;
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

int kt_flag_sets_find(struct kt_flag_sets *sets, const struct kt_origin *origin, const char *unit,
                      struct kt_error *err)
{
    struct search s = { sets, unit, false };
    *sets = (struct kt_flag_sets){ 0 };
    if (!*origin->nvrtc.path && add_from_builds(&s, origin, err) < 0)
        return -1;
    /* The last set is of no build, in case that the application came from another than these. */
    if (s.out_of_memory || (!(origin->hints.compile_commands && sets->count) && !KT_PUSH(*sets)))
        return kt_no_memory(err);
    if (*origin->nvrtc.path && kt_nvrtc_flags(origin->nvrtc.path, sets->items, err) < 0)
        return -1;
    KT_EACH (flags, *sets)
        if (complete(flags, origin, err) < 0)
            return -1;
    return 0;
}

void kt_flag_sets_free(struct kt_flag_sets *sets)
{
    KT_EACH (flags, *sets)
        kt_flags_free(flags);
    free(sets->items);
    *sets = (struct kt_flag_sets){ 0 };
}
