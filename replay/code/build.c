#include "replay/code/build.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/format/triton_source.h"
#include "common/util/numbers.h"
#include "common/util/programs.h"
#include "replay/code/compile_triton.h"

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

int kt_build_add_parameters(struct kt_build *build, const char *const *words, struct kt_error *err)
{
    for (; words && *words; words++) {
        const char *name = kt_skip_spaces(*words), *equals = strchr(name, '=');
        if (!build->path || !(kt_is_cuda_source(build->path) || kt_is_python_source(build->path)))
            return kt_fail(err, "--param needs --with FILE.py or FILE.cu");
        if (!equals || equals == name)
            return kt_fail(err, "--param: '%s' is not NAME=VALUE", *words);
        if (kt_strlist_format(&build->parameters, "%.*s=%s", (int)strcspn(name, "= \t"), name,
                              kt_skip_spaces(equals + 1)) < 0)
            return kt_no_memory(err);
    }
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

bool kt_build_depends_on_capture(const struct kt_build *build)
{
    return build->path && kt_is_python_source(build->path);
}

static struct kt_digest digest_of_source(const struct kt_capture *capture)
{
    struct kt_triton_source source = kt_triton_source_of(capture);
    return kt_hash_wide(source.size ? source.text : "", source.size);
}

bool kt_build_needs_compiling(const struct kt_build *build, const struct kt_capture *capture,
                              uint32_t capability)
{
    if (kt_build_depends_on_capture(build))
        return build->capability != capability ||
               !kt_digest_equal(build->compiled_for, digest_of_source(capture));
    return build->path && kt_is_cuda_source(build->path) && build->capability != capability;
}

int kt_build_compile(struct kt_build *build, const struct kt_capture *capture, uint32_t capability,
                     struct kt_error *err)
{
    int status;
    kt_compiled_free(&build->compiled);
    if (kt_build_depends_on_capture(build)) {
        struct kt_triton_request request = { .path = build->path,
                                             .entry = build->entry,
                                             .parameters = &build->parameters,
                                             .capture = capture,
                                             .capability = capability };
        build->compiled_for = digest_of_source(capture);
        status = kt_compile_triton(&request, &build->compiled, err);
    } else {
        status = kt_compile_cubin(build->path, build->nvcc_flags, &build->parameters, capability,
                                  &build->compiled, err);
    }
    build->capability = status == 0 ? capability : 0;
    return status;
}

struct kt_shape kt_build_shape(const struct kt_build *build, const struct kt_capture *capture)
{
    struct kt_operation operation = kt_capture_operation(capture, 0);
    const struct kt_launch_needs *needs = &build->compiled.needs;
    struct kt_shape shape = { .shared_bytes = operation.shared_bytes };
    int64_t blocks_per_program;
    memcpy(shape.grid, operation.grid, sizeof(shape.grid));
    memcpy(shape.block, operation.block, sizeof(shape.block));
    if (!needs->threads)
        return shape;
    memcpy(shape.block, (uint32_t[]){ needs->threads, 1, 1 }, sizeof(shape.block));
    shape.shared_bytes = needs->shared_bytes;
    if (kt_triton_recorded_value(capture, "num_ctas", &blocks_per_program) &&
        blocks_per_program > 0)
        shape.grid[0] = (uint32_t)(shape.grid[0] / blocks_per_program) * needs->blocks_per_program;
    return shape;
}

void kt_build_free(struct kt_build *build)
{
    kt_compiled_free(&build->compiled);
    kt_strlist_free(&build->parameters);
    free(build->path);
    free(build->real_path);
    free(build->entry);
    free(build->nvcc_flags);
    *build = (struct kt_build){ 0 };
}
