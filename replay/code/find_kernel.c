#include "replay/code/find_kernel.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cuda/cubin.h"
#include "common/cuda/driver.h"
#include "common/cuda/symbols.h"
#include "common/util/programs.h"

#define FATBIN_MAGIC 0xba55ed50

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

static int read_file(struct kt_other_code *other, const char *path, struct kt_error *err)
{
    return kt_read_file(path, KT_CUBIN_LIMIT, &other->bytes, &other->size, err);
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

struct kt_found_kernel {
    struct kt_name name;
    char *key;
    const void *image;
};

/* The driver lists the kernels, since only it can unpack a fatbin or compile PTX. */
static int list_image(struct kt_other_code *other, const void *image, struct kt_error *err)
{
    CUmodule module;
    unsigned count = 0;
    CUresult result = kt_cu.cuModuleLoadData(&module, image);
    other->images++;
    if (result != CUDA_SUCCESS) {
        other->refusal = (int)result;
        return 0;
    }
    other->loaded++;
    int status = KT_CU(err, cuModuleGetFunctionCount, &count, module);
    CUfunction *functions = calloc(count + 1, sizeof(CUfunction));
    if (status == 0 && count)
        status = functions ? KT_CU(err, cuModuleEnumerateFunctions, functions, count, module)
                           : kt_no_memory(err);
    for (unsigned i = 0; status == 0 && functions && i < count; i++) {
        const char *name;
        struct kt_found_kernel found = { .image = image }, *slot;
        if ((status = KT_CU(err, cuFuncGetName, &name, functions[i])) < 0)
            break;
        if (kt_name_parse(&found.name, name) == 0 && (found.key = kt_symbol_key(name)) &&
            (slot = KT_PUSH(other->kernels))) {
            *slot = found;
            continue;
        }
        kt_name_free(&found.name);
        free(found.key);
        status = kt_no_memory(err);
    }
    free(functions);
    kt_cu.cuModuleUnload(module);
    return status;
}

static bool is_one_image(const struct kt_other_code *other)
{
    struct kt_cubin cubin;
    bool is_cubin = kt_cubin_read(&cubin, other->bytes, other->size, &(struct kt_error){ 0 }) == 0;
    kt_cubin_free(&cubin);
    return is_cubin || (strlen(other->bytes) + 1 >= other->size && strstr(other->bytes, ".entry"));
}

/* Lists one more image. In a program, fatbins lie one after another, each at a multiple of 8 bytes.
 * Returns 0 when there is none left. */
static int scan_on(struct kt_other_code *other, struct kt_error *err)
{
    struct fatbin_header header;
    if (!other->bytes) /* the recorded cubin is all there is */
        return 0;
    if (!other->scanned && other->size && is_one_image(other)) {
        other->scanned = other->size;
        return list_image(other, other->bytes, err) < 0 ? -1 : 1;
    }
    for (size_t at; (at = other->scanned) + sizeof(header) <= other->size;) {
        memcpy(&header, other->bytes + at, sizeof(header));
        other->scanned += 8;
        if (header.magic != FATBIN_MAGIC || header.version != 1 ||
            header.header_size != sizeof(header) || header.size > other->size - at - sizeof(header))
            continue;
        other->scanned += kt_round_down(header.size, 8);
        return list_image(other, other->bytes + at, err) < 0 ? -1 : 1;
    }
    return 0;
}

static int explain_refusal(const struct kt_other_code *other, struct kt_error *err)
{
    return kt_fail_unavailable(err, "this GPU cannot load the code in '%s': %s",
                               other->path ? other->path : "the recorded cubin",
                               kt_driver_error_name((CUresult)other->refusal));
}

int kt_other_code_open(struct kt_other_code *other, int device, struct kt_error *err)
{
    int more = 1;
    if (!other->bytes && (kt_is_cuda_source(other->path) ? compile(other, device, err)
                                                         : read_file(other, other->path, err)) < 0)
        return -1;
    while (more > 0 && !other->loaded)
        more = scan_on(other, err);
    if (more >= 0 && !other->images)
        return kt_fail(
            err,
            "'%s' holds no GPU code: it is not a cubin, fatbin, PTX or .cu file, or a CUDA program",
            other->path);
    if (more >= 0 && !other->loaded)
        return explain_refusal(other, err);
    return more < 0 ? -1 : 0;
}

/* Returns 1 with its index, 0 if there is none, or -1. */
static int find_kernel(struct kt_other_code *other, const char *key, size_t *index,
                       struct kt_error *err)
{
    size_t matches = 0;
    int more = 1;
    for (size_t i = 0; more > 0; more = scan_on(other, err))
        for (; i < other->kernels.count; i++) {
            const struct kt_found_kernel *k = &other->kernels.items[i];
            if (other->entry
                    ? !kt_name_matches(&k->name, other->entry)
                    : strcmp(k->key, key) != 0 && strcmp(k->name.full, other->recorded->full) != 0)
                continue;
            if (matches++ == other->passed_over)
                *index = i;
            if (matches > other->passed_over && !other->entry)
                return 1;
            if (other->entry && strcmp(k->name.full, other->kernels.items[*index].name.full) != 0)
                return kt_fail(err, "--entry matches both %.300s and %.300s",
                               other->kernels.items[*index].name.full, k->name.full);
        }
    return more < 0 ? -1 : matches > other->passed_over;
}

static int explain_absence(const struct kt_other_code *other, struct kt_error *err)
{
    const char *path = other->path ? other->path : "the recorded cubin";
    const struct kt_name *namesake = NULL;
    KT_EACH (k, other->kernels)
        if (!other->entry && strcmp(k->name.bare, other->recorded->bare) == 0 &&
            (!namesake || strcmp(k->name.qualified, other->recorded->qualified) == 0))
            namesake = &k->name;
    if (namesake)
        return kt_fail(err,
                       "the kernel's signature has changed: '%s' has %.400s, not %.300s; --entry "
                       "names another "
                       "kernel with arguments of the same sizes",
                       path, namesake->full, other->recorded->full);
    return kt_fail(err, "'%s' has no kernel %.300s", path,
                   other->entry ? other->entry : other->recorded->full);
}

int kt_other_code_choose(const struct kt_replay *replay, int device, struct kt_code *code,
                         struct kt_error *err)
{
    struct kt_other_code *other = replay->chooser;
    size_t index = 0;
    other->chosen = NULL;
    if ((other->path ? kt_other_code_open(other, device, err)
                     : list_image(other, replay->cubin, err)) < 0)
        return -1;
    if (!other->loaded)
        return explain_refusal(other, err);
    char *key = kt_symbol_key(other->recorded->mangled);
    int found = key ? find_kernel(other, key, &index, err) : kt_no_memory(err);
    free(key);
    if (found <= 0)
        return found < 0 ? -1 : explain_absence(other, err);
    other->chosen = &other->kernels.items[index].name;
    code->image = other->kernels.items[index].image;
    code->kernel = other->chosen->mangled;
    code->names = other->bytes;
    code->names_size = other->size;
    return 0;
}

void kt_other_code_free(struct kt_other_code *other)
{
    KT_EACH (kernel, other->kernels) {
        kt_name_free(&kernel->name);
        free(kernel->key);
    }
    free(other->kernels.items);
    free(other->bytes);
}
