/* The tensors of <ktrace/reader.h>: typed parts of a capture's buffers. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/internal.h"

static const ktrace_tensor *describe(struct kt_api_tensor *out)
{
    const struct kt_tensor *tensor = &out->tensor;
    out->description = (ktrace_tensor){
        .name = tensor->name,
        .dtype = kt_type_name(tensor->view.type),
        .buffer = tensor->view.region,
        .offset = tensor->view.offset,
        .size = tensor->view.count * kt_type_size(tensor->view.type),
        .rank = tensor->rank,
        .shape = tensor->shape,
        .has_shape = tensor->shaped,
        .strides = out->strides,
        .element_size = kt_type_size(tensor->view.type),
    };
    for (size_t i = tensor->rank, stride = 1; i-- > 0; stride *= tensor->shape[i])
        out->strides[i] = stride;
    const struct kt_tensor_row *row = tensor->row;
    if (row) {
        out->description.dtype = row->dtype;
        out->description.size = kt_tensor_span(row);
        out->description.strides = row->strides;
        out->description.element_size = row->element_size;
        out->description.role =
            row->role == KT_ROLE_UNKNOWN ? NULL : kt_role_names.items[row->role];
    }
    return &out->description;
}

int kt_api_describe_tensors(ktrace_capture *capture, struct kt_error *err)
{
    const struct kt_inspector *inspector = &capture->inspector;
    const struct kt_tensor_row *rows = inspector->operation.tensors.items;
    size_t described = inspector->operation.tensors.count;
    size_t count = described ? described : inspector->pointers.count;
    if (!(capture->tensors = calloc(count + 1, sizeof(*capture->tensors))))
        return kt_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct kt_api_tensor *next = &capture->tensors[capture->tensor_count];
        if (described
                ? kt_tensor_of_row(inspector, &rows[i], &next->tensor)
                : kt_tensor_of_pointer(inspector, &inspector->pointers.items[i], &next->tensor)) {
            describe(next);
            capture->tensor_count++;
        }
    }
    return 0;
}

const ktrace_tensor *ktrace_capture_tensor(const ktrace_capture *capture, size_t tensor)
{
    return tensor < capture->tensor_count ? &capture->tensors[tensor].description : NULL;
}

static int read_tensor(const ktrace_capture *capture, size_t index, ktrace_phase phase, void *data,
                       size_t size, struct kt_error *err)
{
    const struct kt_inspector *inspector = &capture->inspector;
    if (index >= capture->tensor_count)
        return kt_fail(err, "there is no tensor %zu: the capture has %zu, counted from 0", index,
                       capture->tensor_count);
    if (phase != KTRACE_BEFORE && phase != KTRACE_AFTER)
        return kt_fail(err, "the phase is neither KTRACE_BEFORE nor KTRACE_AFTER");
    const struct kt_tensor *tensor = &capture->tensors[index].tensor;
    uint64_t count = tensor->row ? kt_tensor_element_count(tensor->row) : tensor->view.count;
    uint64_t needed = count * capture->tensors[index].description.element_size;
    if (size != needed)
        return kt_fail(err, "the elements of %s take %" PRIu64 " bytes, not %zu", tensor->name,
                       needed, size);
    if (!kt_tensor_exists(inspector, tensor, (enum kt_phase)phase))
        return kt_fail_unavailable(err, "%s", inspector->no_output);
    return kt_tensor_copy(inspector, tensor, (enum kt_phase)phase, data, err);
}

int ktrace_capture_read_tensor(ktrace_capture *capture, size_t tensor, ktrace_phase phase,
                               void *data, size_t size, ktrace_error *error)
{
    struct kt_error err;
    return read_tensor(capture, tensor, phase, data, size, &err) < 0 ? kt_api_fail(error, &err) : 0;
}

int ktrace_capture_view(ktrace_capture *capture, const char *view, const ktrace_tensor **out,
                        ktrace_error *error)
{
    struct kt_error err;
    *out = NULL;
    if (capture->info.is_recording) {
        kt_error_set(&err, KT_EXIT_BAD_INPUT, "a view is of one launch's argument; open RUN:ID");
        return kt_api_fail(error, &err);
    }
    if (kt_tensor_parse(&capture->inspector, view, &capture->view.tensor, &err) < 0)
        return kt_api_fail(error, &err);
    *out = describe(&capture->view);
    return 0;
}

int ktrace_widen(const char *dtype, const void *elements, size_t count, float *wide,
                 ktrace_error *error)
{
    struct kt_error err;
    enum kt_type type;
    if (kt_type_parse(dtype, strlen(dtype), &type, &err) < 0)
        return kt_api_fail(error, &err);
    if (!kt_type_is_float(type) || kt_type_size(type) > sizeof(float)) {
        kt_error_set(&err, KT_EXIT_BAD_INPUT, "%s is no float of 32 bits or fewer",
                     kt_type_name(type));
        return kt_api_fail(error, &err);
    }
    for (size_t i = 0, size = kt_type_size(type); i < count; i++)
        wide[i] = (float)kt_value_number(type, (const char *)elements + i * size);
    return 0;
}
