#include "replay/code/find_kernel.h"

#include <stdlib.h>
#include <string.h>

#include "common/cuda/driver.h"
#include "common/cuda/name_match.h"
#include "common/cuda/symbols.h"

struct kt_found_kernel {
    struct kt_name name;
    char *key;
    const void *image;
};

/* The driver lists the kernels, since only it can unpack a fatbin or compile PTX. */
static int list_image(struct kt_code_file *file, const void *image, struct kt_error *err)
{
    CUmodule module;
    unsigned count = 0;
    CUresult result = kt_cu.cuModuleLoadData(&module, image);
    file->images++;
    if (result != CUDA_SUCCESS) {
        file->refusal = (int)result;
        return 0;
    }
    file->loaded_images++;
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
            (slot = KT_PUSH(file->kernels))) {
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

static int check_loaded(const struct kt_code_file *file, struct kt_error *err)
{
    if (!file->images)
        return kt_fail(
            err,
            "'%s' holds no GPU code: it is not a cubin, fatbin, PTX or .cu file, or a CUDA program",
            file->name);
    if (!file->loaded_images)
        return kt_fail_unavailable(err, "this GPU cannot load the code in '%s': %s", file->name,
                                   kt_driver_error_name((CUresult)file->refusal));
    return 0;
}

int kt_code_file_open(struct kt_code_file *file, const char *name, char *bytes, size_t size,
                      uint32_t capability, struct kt_error *err)
{
    *file = (struct kt_code_file){ .name = strdup(name), .bytes = bytes, .size = size };
    if (!file->name)
        return kt_no_memory(err);
    kt_image_walk_begin(&file->walk, bytes, size, capability);
    for (const void *image;
         !file->loaded_images && (image = kt_image_walk_next(&file->walk, true));)
        if (list_image(file, image, err) < 0)
            return -1;
    return check_loaded(file, err);
}

int kt_code_file_open_recorded(struct kt_code_file *file, const void *cubin, struct kt_error *err)
{
    *file = (struct kt_code_file){ .name = strdup("the recorded cubin") };
    if (!file->name)
        return kt_no_memory(err);
    return list_image(file, cubin, err) < 0 ? -1 : check_loaded(file, err);
}

void kt_code_file_close(struct kt_code_file *file)
{
    KT_EACH (kernel, file->kernels) {
        kt_name_free(&kernel->name);
        free(kernel->key);
    }
    free(file->kernels.items);
    free(file->bytes);
    free(file->name);
    *file = (struct kt_code_file){ 0 };
}

/* An overload that the application had too is another kernel, and not this one changed. */
static bool was_recorded_too(const struct kt_found_kernel *kernel, const struct kt_cubin *cubin)
{
    KT_EACH (name, cubin->kernels)
        if (kt_symbols_agree(*name, kernel->name.mangled))
            return true;
    return false;
}

static enum kt_lookup explain_absence(const struct kt_code_file *file,
                                      const struct kt_kernel_query *query, struct kt_error *err)
{
    const struct kt_name *recorded = query->recorded, *namesake = NULL;
    bool changed = false;
    KT_EACH (k, file->kernels) {
        if (query->entry || changed || strcmp(k->name.bare, recorded->bare) != 0)
            continue;
        changed = strcmp(k->name.qualified, recorded->qualified) == 0 &&
                  !was_recorded_too(k, query->recorded_cubin);
        if (changed || !namesake)
            namesake = &k->name;
    }
    if (changed)
        kt_error_set(
            err, KT_EXIT_BAD_INPUT,
            "the kernel's signature has changed: '%s' has %.400s, not %.300s; record it again, or "
            "name a kernel with arguments of the same sizes with 'replay --entry'",
            file->name, namesake->full, recorded->full);
    else if (namesake)
        kt_error_set(err, KT_EXIT_BAD_INPUT,
                     "'%s' has no kernel %.300s; it has %.300s, which 'replay --entry' can name",
                     file->name, recorded->full, namesake->full);
    else
        kt_error_set(err, KT_EXIT_BAD_INPUT, "'%s' has no kernel %.300s", file->name,
                     query->entry ? query->entry : recorded->full);
    return changed ? KT_LOOKUP_OTHER_SIGNATURE : KT_LOOKUP_ABSENT;
}

/* `key` is the recorded kernel's name without the hashes that a rebuild changes. */
static bool matches(const struct kt_found_kernel *kernel, const struct kt_kernel_query *query,
                    const char *key)
{
    if (query->entry)
        return kt_name_matches(&kernel->name, query->entry);
    return strcmp(kernel->key, key) == 0 || strcmp(kernel->name.full, query->recorded->full) == 0;
}

/* --entry may be ambiguous, so with it the whole file is searched. */
static enum kt_lookup search(struct kt_code_file *file, const struct kt_kernel_query *query,
                             const char *key, size_t *found, struct kt_error *err)
{
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; count <= query->index || query->entry; i++) {
        /* Compiling all of a library's PTX takes minutes, which a second candidate is not worth. */
        for (const void *image;
             i == file->kernels.count && (image = kt_image_walk_next(&file->walk, count == 0));)
            if (list_image(file, image, err) < 0)
                return KT_LOOKUP_FAILED;
        if (i == file->kernels.count)
            break;
        const struct kt_found_kernel *kernel = &file->kernels.items[i];
        if (!matches(kernel, query, key))
            continue;
        first = first ? first : kernel->name.full;
        if (query->entry && strcmp(first, kernel->name.full) != 0) {
            kt_error_set(err, KT_EXIT_BAD_INPUT, "--entry matches both %.300s and %.300s", first,
                         kernel->name.full);
            return KT_LOOKUP_FAILED;
        }
        if (count++ == query->index)
            *found = i;
    }
    return count > query->index ? KT_LOOKUP_FOUND : explain_absence(file, query, err);
}

enum kt_lookup kt_code_file_find(struct kt_code_file *file, const struct kt_kernel_query *query,
                                 struct kt_code *code, const char **name, struct kt_error *err)
{
    char *key = kt_symbol_key(query->recorded->mangled);
    size_t index = 0;
    if (!key) {
        (void)kt_no_memory(err);
        return KT_LOOKUP_FAILED;
    }
    enum kt_lookup lookup = search(file, query, key, &index, err);
    free(key);
    if (lookup != KT_LOOKUP_FOUND)
        return lookup;
    const struct kt_found_kernel *kernel = &file->kernels.items[index];
    *name = kernel->name.full;
    code->image = kernel->image;
    code->kernel = kernel->name.mangled;
    code->names = file->bytes;
    code->names_size = file->size;
    return KT_LOOKUP_FOUND;
}
