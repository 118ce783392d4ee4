#include "common/cuda/cupti_loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "common/cuda/cupti_folders.h"
#include "common/cuda/driver.h"
#include "common/util/files.h"

/* The members of CUPTI's records that ktrace reads have the same places in these major versions. */
#define OLDEST_MAJOR 12
#define NEWEST_MAJOR 13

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

static void *open_by_name(int newest, int flags)
{
    void *library = NULL;
    char name[32];
    for (int major = newest; !library && major >= OLDEST_MAJOR; major--) {
        snprintf(name, sizeof(name), "libcupti.so.%d", major);
        library = dlopen(name, RTLD_NOW | flags);
    }
    return library;
}

static void *open_first(const struct kt_strlist *folders, int newest)
{
    void *library = NULL;
    char path[PATH_MAX];
    for (size_t i = 0; !library && i < folders->count; i++)
        for (int major = newest; !library && major >= OLDEST_MAJOR; major--)
            if (cupti_path(path, folders->items[i], major))
                library = dlopen(path, RTLD_NOW);
    return library;
}

/* Says why no CUPTI was loaded. One that is too new is named in the message, but never loaded. */
static int explain_absence(const struct kt_strlist *folders, int newest, struct kt_error *err)
{
    char path[PATH_MAX];
    for (int major = OLDEST_MAJOR; major <= NEWEST_MAJOR + 2; major++)
        for (size_t i = 0; i < folders->count; i++) {
            if (!cupti_path(path, folders->items[i], major))
                continue;
            if (major > newest)
                return kt_fail_unavailable(
                    err,
                    "'%s' is CUDA %d's CUPTI, which is too new for %s; add the folder of "
                    "libcupti.so.%d to LD_LIBRARY_PATH",
                    path, major, major > NEWEST_MAJOR ? "this ktrace" : "the driver", newest);
            if (!dlopen(path, RTLD_NOW))
                return kt_fail_unavailable(err, "cannot load CUPTI: %s", dlerror());
        }
    return kt_fail_unavailable(
        err,
        "cannot find libcupti.so.%d%s, which comes with the CUDA toolkit and with PyTorch; set "
        "CUDA_HOME or add its folder to LD_LIBRARY_PATH",
        newest, newest > OLDEST_MAJOR ? " or an earlier one" : "");
}

/* A CUPTI needs a driver of its own major version or later. */
static int newest_for_driver(void)
{
    int version;
    if (!kt_cu.cuDriverGetVersion || kt_cu.cuDriverGetVersion(&version) != CUDA_SUCCESS)
        return NEWEST_MAJOR;
    return version / 1000 > OLDEST_MAJOR ? NEWEST_MAJOR : OLDEST_MAJOR;
}

static void *open_cupti(struct kt_error *err)
{
    struct kt_strlist folders = { 0 };
    void *library = open_by_name(NEWEST_MAJOR, RTLD_NOLOAD);
    if (library)
        return library;
    /* The loader alone would prefer a newer CUPTI in its cache to the one on the user's path. */
    int newest = newest_for_driver();
    kt_cupti_add_library_path(&folders);
    if (!(library = open_first(&folders, newest)) && !(library = open_by_name(newest, 0))) {
        kt_cupti_add_toolkit_folders(&folders, KT_BUILD_CUPTI_FOLDER);
        if (!(library = open_first(&folders, newest))) {
            kt_cupti_add_python_folders(&folders);
            library = open_first(&folders, newest);
        }
    }
    if (!library)
        explain_absence(&folders, newest, err);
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
    return KT_CUPTI(err, cuptiGetVersion, &kt_cupti.version);
}

int kt_cupti_check(CUptiResult result, const char *call, struct kt_error *err)
{
    const char *name = NULL;
    if (result == CUPTI_SUCCESS)
        return 0;
    kt_cupti.cuptiGetResultString(result, &name);
    return kt_fail_unavailable(err, "%s gave %s", call, name ? name : "an unknown CUPTI error");
}
