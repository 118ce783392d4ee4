#include "replay/access/sanitizer.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/cuda/cupti_folders.h"
#include "common/util/files.h"
#include "common/util/install.h"

#define LIBRARY "libsanitizer-public.so"

struct kt_sanitizer kt_sanitizer;

/* The folders are those of CUPTI. Packages and toolkits have this library there or beside them. */
static bool find_near(const struct kt_strlist *folders, char path[PATH_MAX])
{
    struct kt_error ignored;
    KT_EACH (folder, *folders) {
        int parent = (int)(basename(*folder) - *folder);
        if ((kt_path(path, &ignored, "%.*scompute-sanitizer/" LIBRARY, parent, *folder) == 0 &&
             kt_is_file(path)) ||
            (kt_path(path, &ignored, "%s/" LIBRARY, *folder) == 0 && kt_is_file(path)))
            return true;
    }
    return false;
}

int kt_sanitizer_find(char path[PATH_MAX], struct kt_error *err)
{
    const char *given = getenv(KT_SANITIZER_VARIABLE);
    struct kt_strlist folders = { 0 };
    if (given && *given)
        return kt_is_file(given) && realpath(given, path)
                   ? 0
                   : kt_fail_unavailable(err, KT_SANITIZER_VARIABLE ": there is no file '%s'",
                                         given);
    if (kt_installed_path("lib/ktrace/" LIBRARY, path, err) == 0) /* from ./bootstrap */
        return 0;
    kt_cupti_add_python_folders(&folders);
    kt_cupti_add_library_path(&folders);
    kt_cupti_add_toolkit_folders(&folders, NULL);
    bool is_found = find_near(&folders, path);
    kt_strlist_free(&folders);
    if (is_found)
        return 0;
    return kt_fail_unavailable(err,
                               "NVIDIA's " LIBRARY " is not here; install it with 'pip install "
                               "nvidia-cuda-sanitizer-api', or name it in " KT_SANITIZER_VARIABLE);
}

static void ignore(void *data, int domain, uint32_t id, const void *details)
{
    (void)data, (void)domain, (void)id, (void)details;
}

int kt_sanitizer_start(struct kt_error *err)
{
    char path[PATH_MAX];
    void *subscriber;
    if (kt_sanitizer_find(path, err) < 0)
        return -1;
    void *library = dlopen(path, RTLD_NOW);
#define LOAD(name) (kt_sanitizer.name = dlsym(library, #name))
    if (!library || !LOAD(sanitizerSubscribe) || !LOAD(sanitizerAddPatches) ||
        !LOAD(sanitizerPatchInstructions) || !LOAD(sanitizerPatchModule) ||
        !LOAD(sanitizerUnpatchModule) || !LOAD(sanitizerSetCallbackData) ||
        !LOAD(sanitizerGetFunctionPcAndSize) || !LOAD(sanitizerGetResultString))
        return kt_fail_unavailable(err, "%s", dlerror());
    return KT_SANITIZER(err, sanitizerSubscribe, &subscriber, ignore, NULL);
}

bool kt_sanitizer_has_rival(void)
{
    static const char *const marks[] = { "CUDA_INJECTION64_PATH=", "NV_NSIGHT_INJECTION",
                                         "NV_SANITIZER_INJECTION", "NV_COMPUTE_PROFILER" };
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < KT_COUNT(marks); i++)
            if (kt_starts_with(*variable, marks[i]))
                return true;
    return false;
}

int kt_sanitizer_check(int result, const char *call, struct kt_error *err)
{
    const char *text = "an unknown error";
    if (!result)
        return 0;
    kt_sanitizer.sanitizerGetResultString(result, &text);
    return kt_fail_unavailable(err, "%s failed with %s", call, text);
}
