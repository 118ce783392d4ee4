#include "common/cuda/cupti_folders.h"

#include <dirent.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/files.h"

static void add_toolkit(struct kt_strlist *folders, const char *root)
{
    static const char *const inside[] = { ".", "lib64", "lib", "extras/CUPTI/lib64" };
    for (size_t i = 0; root && i < KT_COUNT(inside); i++)
        kt_strlist_format(folders, "%s/%s", root, inside[i]);
}

/* Calls `add` with PARENT/NAME followed by `end`, for each NAME in `parent` that begins with
 * `start`, in alphabetical order. */
static void add_each(struct kt_strlist *folders, const char *parent, const char *start,
                     const char *end, void (*add)(struct kt_strlist *, const char *))
{
    struct dirent **entries;
    int count = scandir(parent, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct kt_error ignored;
        if (kt_starts_with(entries[i]->d_name, start) &&
            kt_path(path, &ignored, "%s/%s%s", parent, entries[i]->d_name, end) == 0)
            add(folders, path);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static void add_folder(struct kt_strlist *folders, const char *folder)
{
    if (!kt_strlist_contains(folders, folder))
        kt_strlist_add(folders, folder, SIZE_MAX);
}

/* NVIDIA's wheels, on which PyTorch depends, have nvidia/cuda_cupti/lib for CUDA 12 and
 * nvidia/cu13/lib for 13. */
static void add_packages(struct kt_strlist *folders, const char *packages)
{
    char nvidia[PATH_MAX];
    struct kt_error ignored;
    if (kt_path(nvidia, &ignored, "%s/nvidia", packages) == 0)
        add_each(folders, nvidia, "cu", "/lib", add_folder);
}

/* Adds the folders under a prefix that pip installs into: an environment, ~/.local, or the
 * folder of --target. */
static void add_prefix(struct kt_strlist *folders, const char *prefix)
{
    char lib[PATH_MAX];
    struct kt_error ignored;
    if (!prefix || !*prefix || kt_path(lib, &ignored, "%s/lib", prefix) < 0)
        return;
    add_packages(folders, prefix);
    add_each(folders, lib, "python3", "/site-packages", add_packages);
    add_each(folders, lib, "python3", "/dist-packages", add_packages);
    add_folder(folders, lib); /* conda's CUPTI */
}

static void add_list(struct kt_strlist *folders, const char *list,
                     void (*add)(struct kt_strlist *, const char *))
{
    char *copy = list ? strdup(list) : NULL;
    for (char *rest = copy, *item; (item = strsep(&rest, ":"));)
        if (*item == '/')
            add(folders, item);
    free(copy);
}

/* The path of a file that the process has loaded can reveal where its packages are installed. */
struct path_hint {
    const char *part; /* of a loaded file's path; what comes before it is given to `add` */
    void (*add)(struct kt_strlist *, const char *);
    struct kt_strlist *folders;
};

static int follow_hint(struct dl_phdr_info *loaded, size_t size, void *data)
{
    const struct path_hint *path_hint = data;
    char path[PATH_MAX], *part;
    (void)size;
    if (*loaded->dlpi_name)
        snprintf(path, sizeof(path), "%s", loaded->dlpi_name);
    else if (!realpath("/proc/self/exe", path))
        return 0;
    /* The search goes from the right, because a folder above the environment may have the same
     * name. */
    for (part = path + strlen(path); part > path; part--)
        if (kt_starts_with(part, path_hint->part)) {
            *part = '\0';
            path_hint->add(path_hint->folders, path);
            break;
        }
    return 0;
}

/* The application's own packages come first, so that ktrace loads the copy of CUPTI that the
 * application would load itself. */
void kt_cupti_add_python_folders(struct kt_strlist *folders)
{
    struct path_hint hints[] = { { "/libcupti.so.", add_folder, folders },
                                 { "/torch/lib/", add_packages, folders },
                                 { "/nvidia/", add_packages, folders },
                                 { "/libexec/ktrace/", add_prefix, folders } };
    char user[PATH_MAX];
    struct kt_error ignored;
    const char *home = getenv("HOME");
    for (size_t i = 0; i < KT_COUNT(hints); i++)
        dl_iterate_phdr(follow_hint, &hints[i]);
    add_list(folders, getenv("PYTHONPATH"), add_packages);
    add_prefix(folders, getenv("VIRTUAL_ENV"));
    add_prefix(folders, getenv("CONDA_PREFIX"));
    add_prefix(folders, getenv("PYTHONUSERBASE"));
    if (home && kt_path(user, &ignored, "%s/.local", home) == 0)
        add_prefix(folders, user);
    add_prefix(folders, "/usr/local");
}

/* A package that was built under /tmp names a toolkit folder that anyone can create on another
 * machine. A path is therefore trusted only if each part of it that lies in a world-writable
 * folder belongs to root or to this user. */
static bool is_trusted(const char *folder)
{
    char path[PATH_MAX];
    struct stat info = { 0 };
    size_t length = strlen(folder);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && folder[end] != '/')
            continue;
        bool world_writable = info.st_mode & S_IWOTH;
        snprintf(path, sizeof(path), "%.*s", (int)end, folder);
        if (lstat(path, &info) < 0 ||
            (world_writable && info.st_uid != 0 && info.st_uid != geteuid()) ||
            stat(path, &info) < 0)
            return false;
    }
    return true;
}

void kt_cupti_add_toolkit_folders(struct kt_strlist *folders, const char *of_build)
{
    add_toolkit(folders, getenv("CUDA_HOME"));
    add_toolkit(folders, of_build && is_trusted(of_build) ? of_build : NULL);
    add_toolkit(folders, "/usr/local/cuda");
}

void kt_cupti_add_library_path(struct kt_strlist *folders)
{
    add_list(folders, getenv("LD_LIBRARY_PATH"), add_folder);
}
