#include "tools/output/npy.h"

#include <inttypes.h>

#include "common/util/files.h"
#include "common/util/log.h"

/* A type that NumPy lacks has no entry, and is widened to f32. */
static const char *const numpy_dtypes[KT_F64 + 1] = {
    [KT_U8] = "|u1",  [KT_I8] = "|i1",  [KT_U16] = "<u2", [KT_I16] = "<i2",
    [KT_U32] = "<u4", [KT_I32] = "<i4", [KT_U64] = "<u8", [KT_I64] = "<i8",
    [KT_F16] = "<f2", [KT_F32] = "<f4", [KT_F64] = "<f8",
};

struct array {
    const struct kt_inspector *inspector;
    const struct kt_tensor *tensor;
    enum kt_phase phase;
};

static bool put_elements(void *out, enum kt_type type, const unsigned char *elements, size_t count)
{
    if (numpy_dtypes[type])
        return fwrite(elements, kt_type_size(type), count, out) == count;
    for (size_t i = 0; i < count; i++) {
        float wide = (float)kt_value_number(type, elements + i * kt_type_size(type));
        fwrite(&wide, sizeof(wide), 1, out);
    }
    return !ferror(out);
}

static int write_array(FILE *out, const void *what, struct kt_error *err)
{
    enum { DATA_START = 256, PREFIX = 10 }; /* room for the longest shape, and aligned */
    const struct array *a = what;
    const char *dtype = numpy_dtypes[a->tensor->view.type];
    fwrite((unsigned char[PREFIX]){ 0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, DATA_START - PREFIX, 0 },
           1, PREFIX, out);
    int length = PREFIX + fprintf(out, "{'descr': '%s', 'fortran_order': False, 'shape': (",
                                  dtype ? dtype : "<f4");
    for (size_t i = 0; i < a->tensor->rank; i++)
        length += fprintf(out, "%" PRIu64 ",", a->tensor->shape[i]);
    fprintf(out, "%-*s\n", DATA_START - length - 1, ")}");
    return kt_tensor_visit(a->inspector, a->tensor, a->phase, put_elements, out, err);
}

int kt_npy_export(const char *folder, struct kt_inspector *inspector,
                  const struct kt_tensors *tensors, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t files = 0;
    if (kt_capture_file_verify(inspector->file, err) < 0 || kt_make_folder(folder, err) < 0)
        return -1;
    for (size_t i = 0; i < (tensors->count ? tensors->count : inspector->capture->buffers.count);
         i++) {
        struct kt_tensor tensor =
            tensors->count ? tensors->items[i] : kt_tensor_of_buffer(inspector, i);
        for (enum kt_phase phase = KT_BEFORE;
             phase <= KT_AFTER && kt_tensor_exists(inspector, &tensor, phase); phase++, files++)
            if (kt_path(path, err, "%s/%s.%s.npy", folder, tensor.name, kt_phase_name(phase)) < 0 ||
                kt_write_file(path, write_array, &(struct array){ inspector, &tensor, phase },
                              err) < 0)
                return -1;
    }
    kt_log("wrote %zu %s in '%s'", files, kt_plural(files, "file", "files"), folder);
    return 0;
}
