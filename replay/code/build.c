#include "replay/code/build.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/util/programs.h"

int kt_build_init(struct kt_build *build, const char *path, const char *entry,
                  const char *nvcc_flags, struct kt_error *err)
{
    struct stat info;
    *build = (struct kt_build){ 0 };
    /* A worker takes an empty name for the recorded code, which would pass for the new build. */
    if (path && !path[0])
        return kt_fail(err, "cannot read '': the name of the code is empty");
    if (nvcc_flags && !(path && kt_is_cuda_source(path)))
        return kt_fail(err, "--nvcc-flags needs --with FILE.cu");
    if ((path && !(build->path = strdup(path))) || (entry && !(build->entry = strdup(entry))) ||
        (nvcc_flags && !(build->nvcc_flags = strdup(nvcc_flags))))
        return kt_no_memory(err);
    build->real_path = path ? realpath(path, NULL) : NULL;
    if (build->real_path && stat(build->real_path, &info) == 0)
        build->modified = info.st_mtim;
    return 0;
}

bool kt_build_is_given(const struct kt_build *build)
{
    return build->path || build->entry;
}

int kt_build_check_unchanged(const struct kt_build *build, struct kt_error *err)
{
    struct stat info;
    if (!build->real_path || kt_is_cuda_source(build->path) || stat(build->real_path, &info) < 0 ||
        (info.st_mtim.tv_sec == build->modified.tv_sec &&
         info.st_mtim.tv_nsec == build->modified.tv_nsec))
        return 0;
    return kt_fail(err, "'%s' has changed since it was first loaded", build->path);
}

bool kt_build_needs_compiling(const struct kt_build *build, uint32_t capability)
{
    return build->path && kt_is_cuda_source(build->path) && build->capability != capability;
}

int kt_build_compile(struct kt_build *build, uint32_t capability, struct kt_error *err)
{
    kt_compiled_free(&build->compiled);
    build->capability = 0;
    if (kt_compile_cubin(build->path, build->nvcc_flags, capability, &build->compiled, err) < 0)
        return -1;
    build->capability = capability;
    return 0;
}

void kt_build_free(struct kt_build *build)
{
    kt_compiled_free(&build->compiled);
    free(build->path);
    free(build->real_path);
    free(build->entry);
    free(build->nvcc_flags);
    *build = (struct kt_build){ 0 };
}
