#include "replay/source/include_folders.h"

#include "common/util/programs.h"
#include "replay/source/nvrtc_record.h"

#define MISSING_START "fatal error: "
#define MISSING_END ": No such file or directory"
#define NEAR_LEVELS 3

/* Adds the -I under which `name`, which starts with a slash, leads to `path`. */
static bool add_folder(struct kt_flags *flags, const char *path, const char *name)
{
    char word[PATH_MAX + 2];
    snprintf(word, sizeof(word), KT_INCLUDE_FLAG "%.*s", (int)(strlen(path) - strlen(name)), path);
    return kt_check_for_nvcc(word, &(struct kt_error){ 0 }) == 0 &&
           !kt_strlist_contains(&flags->words, word) && kt_flags_guess(flags, word) == 0;
}

/* Far above the source are other people's trees, so there only the usual folders are searched,
 * unless they are all of one repository. */
static void search_around(const char *start, const char *name, struct kt_strlist *found)
{
    static const char *const depths[] = {
        "", "include/", "inc/", "*/", "*/*/", "*/*/*/", "*/*/*/*/"
    };
    struct kt_pathname folder = kt_path_absolute(NULL, start), top = kt_repository_of(start);
    for (int up = 0; up <= KT_FAR_LEVELS_UP && strcmp(folder.path, "/") != 0;
         up++, folder = kt_path_parent(folder.path)) {
        bool inside = *top.path && kt_path_is_under(folder.path, top.path);
        size_t count = inside ? KT_COUNT(depths) : up <= NEAR_LEVELS ? 5 : 3;
        for (size_t i = 0; !found->count && i < count; i++)
            kt_paths_glob(found, folder.path, depths[i], name);
    }
}

bool kt_include_missing(struct kt_flags *flags, const struct kt_origin *origin, const char *unit,
                        const char *message)
{
    const char *start = strstr(message, MISSING_START), *end = strstr(message, MISSING_END);
    struct kt_strlist found = { 0 };
    char name[PATH_MAX];
    if (!start || !end || end < (start += strlen(MISSING_START)))
        return false;
    while (kt_starts_with(start, "./"))
        start += 2;
    snprintf(name, sizeof(name), "/%.*s", (int)(end - start), start);
    KT_EACH (file, origin->files)
        if (kt_ends_with(*file, name))
            kt_paths_add(&found, *file);
    /* NVRTC reads from the disk what it was not handed, starting in the working directory. */
    struct kt_pathname folder =
        *origin->nvrtc.path ? kt_nvrtc_working_folder(origin->nvrtc.path) : kt_path_parent(unit);
    search_around(folder.path, name + 1, &found);
    bool added = found.count && kt_ends_with(found.items[0], name) &&
                 add_folder(flags, found.items[0], name);
    kt_strlist_free(&found);
    return added;
}

/* Returns the name by which a header of the toolkit or the system is included, after a slash. */
static const char *included_name(const char *path)
{
    const char *name = NULL;
    for (const char *at = path; (at = strstr(at, "/include/")); at++)
        name = at + strlen("/include");
    return name && kt_starts_with(name, "/cccl/") ? name + strlen("/cccl") : name;
}

bool kt_include_own_copy(struct kt_flags *flags, const struct kt_origin *origin,
                         const struct kt_strlist *read)
{
    KT_EACH (header, *read) {
        const char *name = kt_origin_owns(origin, *header) ? NULL : included_name(*header);
        KT_EACH (file, origin->files)
            if (name && kt_ends_with(*file, name) && !kt_strlist_contains(read, *file) &&
                add_folder(flags, *file, name))
                return true;
    }
    return false;
}
