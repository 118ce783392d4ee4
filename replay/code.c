#include "replay/code.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cubin.h"
#include "common/driver.h"
#include "common/programs.h"
#include "common/symbols.h"

#define FATBIN_MAGIC 0xba55ed50
#define CODE_LIMIT (4 * KT_GIB)

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

static int read_file(struct kt_other_code *other, const char *path, struct kt_error *err)
{
    return kt_read_file(path, CODE_LIMIT, &other->bytes, &other->size, err);
}

static int compile(struct kt_other_code *other, CUdevice device, struct kt_error *err)
{
    char folder[PATH_MAX], cubin[PATH_MAX], options[32];
    uint32_t capability;
    if (kt_driver_capability(device, &capability, err) < 0 ||
        kt_make_temporary_folder(folder, err) < 0)
        return -1;
    /* From Hopper on, the "a" form has every instruction of the GPU that is here. */
    snprintf(options, sizeof(options), "-cubin -arch=sm_%u%s", capability,
             capability >= 90 ? "a" : "");
    int status = kt_path(cubin, err, "%s/kernel.cubin", folder);
    if (status == 0 &&
        (status = kt_compile(other->path, cubin, options, other->nvcc_flags, err)) == 0) {
        status = read_file(other, cubin, err);
        unlink(cubin);
    }
    rmdir(folder);
    return status;
}

struct search {
    struct kt_other_code *other;
    struct kt_code *code;
    size_t images, loaded;
    CUresult refusal;
    struct kt_error
        namesake; /* a kernel of the same name with another signature, or a second match */
};

static int consider(struct search *s, const void *image, const char *mangled, struct kt_error *err)
{
    struct kt_other_code *other = s->other;
    struct kt_name name;
    if (kt_name_parse(&name, mangled) < 0) {
        kt_name_free(&name);
        return kt_no_memory(err);
    }
    /* Demangled, because the hash of an anonymous namespace changes from build to build. */
    bool wanted = other->entry ? kt_name_matches(&name, other->entry)
                               : strcmp(name.full, other->recorded->full) == 0 ||
                                     kt_symbols_agree(mangled, other->recorded->mangled);
    if (wanted && !other->chosen.mangled) {
        other->chosen = name;
        s->code->image = image;
        s->code->kernel = name.mangled;
        return 0;
    }
    int status = 0;
    if (wanted && strcmp(name.full, other->chosen.full) != 0)
        status =
            kt_fail(err, "--entry matches both %.300s and %.300s", other->chosen.full, name.full);
    else if (!other->entry && strcmp(name.bare, other->recorded->bare) == 0 &&
             (!s->namesake.message[0] || strcmp(name.qualified, other->recorded->qualified) == 0))
        kt_error_set(&s->namesake, KT_EXIT_BAD_INPUT, "%.400s", name.full);
    kt_name_free(&name);
    return status;
}

/* The driver lists the kernels, since only it can unpack a fatbin or compile PTX. */
static int search_image(struct search *s, const void *image, struct kt_error *err)
{
    CUmodule module;
    unsigned count = 0;
    CUresult result = kt_cu.cuModuleLoadData(&module, image);
    s->images++;
    if (result != CUDA_SUCCESS) {
        s->refusal = result;
        return 0;
    }
    s->loaded++;
    int status = KT_CU(err, cuModuleGetFunctionCount, &count, module);
    CUfunction *functions = calloc(count + 1, sizeof(CUfunction));
    if (status == 0 && count)
        status = functions ? KT_CU(err, cuModuleEnumerateFunctions, functions, count, module)
                           : kt_no_memory(err);
    for (unsigned i = 0; status == 0 && functions && i < count; i++) {
        const char *name;
        status =
            KT_CU(err, cuFuncGetName, &name, functions[i]) < 0 ? -1 : consider(s, image, name, err);
    }
    free(functions);
    kt_cu.cuModuleUnload(module);
    return status;
}

/* In a program they lie one after another, each at a multiple of 8 bytes. */
static int search_fatbins(struct search *s, struct kt_error *err)
{
    const char *bytes = s->other->bytes;
    struct fatbin_header header;
    for (size_t at = 0, size = s->other->size; at + sizeof(header) <= size; at += 8) {
        memcpy(&header, bytes + at, sizeof(header));
        if (header.magic != FATBIN_MAGIC || header.version != 1 ||
            header.header_size != sizeof(header) || header.size > size - at - sizeof(header))
            continue;
        if (search_image(s, bytes + at, err) < 0)
            return -1;
        if (s->other->chosen.mangled && !s->other->entry)
            break;
        at += kt_round_down(header.size, 8);
    }
    return 0;
}

static int search_file(struct search *s, struct kt_error *err)
{
    const char *bytes = s->other->bytes;
    size_t size = s->other->size;
    struct kt_cubin cubin;
    bool is_cubin = kt_cubin_read(&cubin, bytes, size, err) == 0;
    bool is_ptx = strlen(bytes) + 1 >= size && strstr(bytes, ".entry");
    kt_cubin_free(&cubin);
    return is_cubin || is_ptx ? search_image(s, bytes, err) : search_fatbins(s, err);
}

int kt_other_code_choose(const struct kt_replay *replay, int device, struct kt_code *code,
                         struct kt_error *err)
{
    struct kt_other_code *other = replay->chooser;
    struct search s = { .other = other, .code = code };
    const char *path = other->path ? other->path : "the recorded cubin";
    if (other->path &&
        (kt_is_cuda_source(path) ? compile(other, device, err) : read_file(other, path, err)) < 0)
        return -1;
    if ((other->path ? search_file(&s, err) : search_image(&s, replay->cubin, err)) < 0)
        return -1;
    code->names = other->bytes;
    code->names_size = other->size;
    if (other->chosen.mangled)
        return 0;
    if (!s.images)
        return kt_fail(
            err,
            "'%s' holds no GPU code: it is not a cubin, fatbin, PTX or .cu file, or a CUDA program",
            path);
    if (s.namesake.message[0])
        return kt_fail(
            err,
            "the kernel's signature has changed: '%s' has %s, not %.300s; --entry names another "
            "kernel with arguments of the same sizes",
            path, s.namesake.message, other->recorded->full);
    if (!s.loaded)
        return kt_cannot(err, "this GPU cannot load the code in '%s': %s", path,
                         kt_driver_error_name(s.refusal));
    return kt_fail(err, "'%s' has no kernel %.300s", path,
                   other->entry ? other->entry : other->recorded->full);
}

void kt_other_code_free(struct kt_other_code *other)
{
    free(other->bytes);
    kt_name_free(&other->chosen);
}
