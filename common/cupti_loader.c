#include "common/cupti_loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"

struct kt_cupti kt_cupti;

#define SYMBOL(name) { #name, offsetof(struct kt_cupti, name) },

static const struct symbol {
    const char *name;
    size_t offset;
} symbols[] = { KT_CUPTI_FUNCTIONS(SYMBOL) };

static void *open_under(const char *root, const char *name)
{
    static const char *const folders[] = { ".", "lib64", "lib", "extras/CUPTI/lib64" };
    void *library = NULL;
    for (size_t i = 0; root && !library && i < KT_COUNT(folders); i++) {
        char path[PATH_MAX];
        struct kt_error ignored;
        if (kt_path(path, &ignored, "%s/%s/%s", root, folders[i], name) == 0)
            library = dlopen(path, RTLD_NOW);
    }
    return library;
}

int kt_cupti_load(struct kt_error *err)
{
    /* Records are laid out as the loaded library pleases, so only this build's major will do. */
    char name[32];
    snprintf(name, sizeof(name), "libcupti.so.%d", CUDA_VERSION / 1000);
    const char *roots[] = { getenv("CUDA_HOME"), KT_BUILD_CUPTI_FOLDER, "/usr/local/cuda" };
    void *library = dlopen(name, RTLD_NOW);
    for (size_t i = 0; !library && i < KT_COUNT(roots); i++)
        library = open_under(roots[i], name);
    if (!library)
        return kt_cannot(err,
                         "cannot find %s, which comes with the CUDA %d toolkit; set CUDA_HOME "
                         "or add its folder to LD_LIBRARY_PATH",
                         name, CUDA_VERSION / 1000);
    struct link_map *map;
    kt_cupti.library = library;
    kt_cupti.path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "CUPTI";
    for (size_t i = 0; i < KT_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return kt_cannot(err, "'%s' has no %s: ktrace needs CUPTI 12.4 or later", kt_cupti.path,
                             symbols[i].name);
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
    return kt_cannot(err, "%s gave %s", call, name ? name : "an unknown CUPTI error");
}
