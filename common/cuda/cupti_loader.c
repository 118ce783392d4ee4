#include "common/cuda/cupti_loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "common/cuda/cupti_folders.h"
#include "common/util/files.h"

/* The layout of CUPTI's records changes between major versions, so only the major version that
 * ktrace was compiled against will do. */
#define MAJOR (CUDA_VERSION / 1000)
#define OLDEST_MAJOR 12

struct kt_cupti kt_cupti;

#define SYMBOL(name) { #name, offsetof(struct kt_cupti, name) },

static const struct symbol {
    const char *name;
    size_t offset;
} symbols[] = { KT_CUPTI_FUNCTIONS(SYMBOL) };

static bool cupti_path(char path[PATH_MAX], const char *folder, int major)
{
    struct kt_error ignored;
    return kt_path(path, &ignored, "%s/libcupti.so.%d", folder, major) == 0 && kt_is_file(path);
}

static void *open_first(const struct kt_strlist *folders)
{
    void *library = NULL;
    char path[PATH_MAX];
    for (size_t i = 0; !library && i < folders->count; i++)
        if (cupti_path(path, folders->items[i], MAJOR))
            library = dlopen(path, RTLD_NOW);
    return library;
}

/* Says why no CUPTI was loaded. One of another major version is named in the message, but never
 * loaded. */
static void explain_absence(struct kt_strlist *folders, struct kt_error *err)
{
    char path[PATH_MAX];
    kt_cupti_add_library_path(folders);
    for (size_t i = 0; i < folders->count; i++)
        if (cupti_path(path, folders->items[i], MAJOR) && !dlopen(path, RTLD_NOW)) {
            kt_error_set(err, KT_EXIT_UNAVAILABLE, "cannot load CUPTI: %s", dlerror());
            return;
        }
    for (size_t i = 0; i < folders->count; i++)
        for (int other = MAJOR + 2; other >= OLDEST_MAJOR; other--)
            if (other != MAJOR && cupti_path(path, folders->items[i], other)) {
                kt_error_set(
                    err, KT_EXIT_UNAVAILABLE,
                    "this ktrace was built for CUDA %d, but '%s' is CUDA %d's CUPTI; build ktrace "
                    "with CUDA %d, or add the folder of libcupti.so.%d to LD_LIBRARY_PATH",
                    MAJOR, path, other, other, MAJOR);
                return;
            }
    kt_error_set(
        err, KT_EXIT_UNAVAILABLE,
        "cannot find libcupti.so.%d, which comes with the CUDA %d toolkit and with PyTorch "
        "for it; set CUDA_HOME or add its folder to LD_LIBRARY_PATH",
        MAJOR, MAJOR);
}

static void *open_cupti(struct kt_error *err)
{
    char name[32];
    struct kt_strlist folders = { 0 };
    snprintf(name, sizeof(name), "libcupti.so.%d", MAJOR);
    void *library = dlopen(name, RTLD_NOW);
    if (library)
        return library;
    kt_cupti_add_toolkit_folders(&folders, KT_BUILD_CUPTI_FOLDER);
    if (!(library = open_first(&folders))) {
        kt_cupti_add_python_folders(&folders);
        library = open_first(&folders);
    }
    if (!library)
        explain_absence(&folders, err);
    kt_strlist_free(&folders);
    return library;
}

int kt_cupti_load(struct kt_error *err)
{
    void *library = open_cupti(err);
    if (!library)
        return -1;
    struct link_map *map;
    kt_cupti.library = library;
    kt_cupti.path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "CUPTI";
    for (size_t i = 0; i < KT_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return kt_fail_unavailable(err, "'%s' has no %s: ktrace needs CUPTI 12.4 or later",
                                       kt_cupti.path, symbols[i].name);
        memcpy((char *)&kt_cupti + symbols[i].offset, &function, sizeof(function));
    }
    return 0;
}

int kt_cupti_check(CUptiResult result, const char *call, struct kt_error *err)
{
    const char *name = NULL;
    if (result == CUPTI_SUCCESS)
        return 0;
    kt_cupti.cuptiGetResultString(result, &name);
    return kt_fail_unavailable(err, "%s gave %s", call, name ? name : "an unknown CUPTI error");
}
