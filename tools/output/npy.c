#include "tools/output/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/paths.h"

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

static bool put_widened(void *out, enum kt_type type, const unsigned char *elements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float wide = (float)kt_value_number(type, elements + i * kt_type_size(type));
        fwrite(&wide, sizeof(wide), 1, out);
    }
    return !ferror(out);
}

static bool put_elements(void *out, enum kt_type type, const unsigned char *elements, size_t count)
{
    return fwrite(elements, kt_type_size(type), count, out) == count;
}

struct descr {
    char text[8];
};

static struct descr descr_of(const struct kt_tensor *tensor)
{
    const char *plain = numpy_dtypes[tensor->view.type];
    struct kt_element_form form = { KT_ELEMENT_NUMBER, tensor->view.type, 1 };
    struct descr out;
    if (tensor->row)
        form = kt_tensor_element_form(tensor->row);
    if (form.kind == KT_ELEMENT_BOOL)
        plain = "|b1";
    if (form.kind == KT_ELEMENT_COMPLEX)
        plain = form.type == KT_F64 ? "<c16" : "<c8";
    if (form.kind == KT_ELEMENT_BITS && form.parts > 1)
        snprintf(out.text, sizeof(out.text), "|V%u", (unsigned char)form.parts);
    else
        snprintf(out.text, sizeof(out.text), "%s", plain ? plain : "<f4");
    return out;
}

static int write_array(FILE *out, const void *what, struct kt_error *err)
{
    enum { DATA_START = 256, PREFIX = 10 }; /* room for the longest shape, and aligned */
    const struct array *a = what;
    struct descr descr = descr_of(a->tensor);
    enum kt_type type = a->tensor->view.type;
    /* NumPy has no complex type of two f16 either. */
    bool widens = !numpy_dtypes[type] || (type == KT_F16 && descr.text[1] == 'c');
    fwrite((unsigned char[PREFIX]){ 0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, DATA_START - PREFIX, 0 },
           1, PREFIX, out);
    int length =
        PREFIX + fprintf(out, "{'descr': '%s', 'fortran_order': False, 'shape': (", descr.text);
    for (size_t i = 0; i < a->tensor->rank; i++)
        length += fprintf(out, "%" PRIu64 ",", a->tensor->shape[i]);
    fprintf(out, "%-*s\n", DATA_START - length - 1, ")}");
    return kt_tensor_visit(a->inspector, a->tensor, a->phase, widens ? put_widened : put_elements,
                           out, err);
}

struct export
{
    struct kt_tensors tensors;
    bool has_buffers;
};

static bool names_buffer(const char *name, size_t length)
{
    size_t prefix = strlen("buffer");
    return kt_starts_with(name, "buffer") && length > prefix &&
           strspn(name + prefix, "0123456789") == length - prefix;
}

/* Lists the buffers and the framework's tensors. A tensor that has a buffer's name gets a suffix
 * which no tensor's name can have. */
static int list_everything(const struct kt_inspector *inspector, struct kt_tensors *tensors,
                           struct kt_error *err)
{
    size_t buffers = inspector->capture->buffers.count;
    if (!KT_EXTEND(*tensors, buffers + inspector->operation.tensors.count + 1))
        return kt_no_memory(err);
    for (tensors->count = 0; tensors->count < buffers; tensors->count++)
        tensors->items[tensors->count] = kt_tensor_of_buffer(inspector, tensors->count);
    KT_EACH (row, inspector->operation.tensors) {
        struct kt_tensor *tensor = &tensors->items[tensors->count];
        if (!kt_tensor_of_row(inspector, row, tensor)) {
            kt_log("note: the capture does not hold the memory of %s", row->name);
            continue;
        }
        if (names_buffer(row->name, strlen(row->name)))
            snprintf(tensor->name, sizeof(tensor->name), "%s.tensor", row->name);
        tensors->count++;
    }
    return 0;
}

/* Returns whether an export owns a file NAME.PHASE.npy, whether or not it writes it. One of all the
 * buffers owns the files of any buffer. */
static bool owns_file(const struct export *export, const char *file, const char *suffix)
{
    size_t length = strlen(file) - strlen(suffix);
    KT_EACH (tensor, export->tensors)
        if (strlen(tensor->name) == length && kt_starts_with(file, tensor->name))
            return true;
    return export->has_buffers && names_buffer(file, length);
}

/* Removes an earlier export's files of the same tensors. Its NAME.after.npy would otherwise look
 * like the output of a capture that has none. Files of other views stay, because a user may export
 * one view at a time, and their names are added to `others`. */
static int remove_earlier_files(const char *folder, const struct export *export,
                                struct kt_strlist *others, struct kt_error *err)
{
    char resolved[PATH_MAX], suffix[32];
    int status = realpath(folder, resolved) ? 0 : kt_fail_to_write(folder, err);
    for (enum kt_phase phase = KT_BEFORE; status == 0 && phase <= KT_AFTER; phase++) {
        struct kt_strlist paths = { 0 };
        snprintf(suffix, sizeof(suffix), ".%s.npy", kt_phase_name(phase));
        if (kt_paths_glob(&paths, resolved, "*", suffix) < 0)
            status = kt_no_memory(err);
        for (size_t i = 0; status == 0 && i < paths.count; i++) {
            const char *path = paths.items[i];
            if (!owns_file(export, basename(path), suffix))
                status = kt_paths_add(others, basename(path)) < 0 ? kt_no_memory(err) : 0;
            else if (unlink(path) < 0)
                status = kt_fail(err, "cannot remove '%s': %s", path, strerror(errno));
        }
        kt_strlist_free(&paths);
    }
    return status;
}

static int write_arrays(const char *folder, const struct kt_inspector *inspector,
                        const struct kt_tensors *tensors, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t files = 0;
    KT_EACH (tensor, *tensors) {
        for (enum kt_phase phase = KT_BEFORE;
             phase <= KT_AFTER && kt_tensor_exists(inspector, tensor, phase); phase++, files++)
            if (kt_path(path, err, "%s/%s.%s.npy", folder, tensor->name, kt_phase_name(phase)) <
                    0 ||
                kt_write_file(path, write_array, &(struct array){ inspector, tensor, phase }, err) <
                    0)
                return -1;
    }
    kt_log("wrote %zu %s in '%s'", files, kt_plural(files, "file", "files"), folder);
    return 0;
}

int kt_npy_export(const char *folder, struct kt_inspector *inspector,
                  const struct kt_tensors *tensors, struct kt_error *err)
{
    struct kt_strlist others = { 0 };
    if (kt_capture_file_verify(inspector->file, err) < 0 || kt_make_folder(folder, err) < 0)
        return -1;
    struct kt_tensors everything = { 0 };
    int status = tensors->count ? 0 : list_everything(inspector, &everything, err);
    struct export export = { tensors->count ? *tensors : everything, !tensors->count };
    if (status == 0)
        status = remove_earlier_files(folder, &export, &others, err);
    if (status == 0)
        status = write_arrays(folder, inspector, &export.tensors, err);
    free(everything.items);
    if (status == 0 && others.count)
        kt_log(
            "note: '%s' also holds %zu %s of an earlier export, perhaps of another capture: %s%s",
            folder, others.count, kt_plural(others.count, "file", "files"), others.items[0],
            others.count > 1 ? ", ..." : "");
    kt_strlist_free(&others);
    return status;
}
