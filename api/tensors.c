/* The tensors of <ktrace/reader.h>: typed parts of a capture's buffers. */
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
    };
    return &out->description;
}

int kt_api_describe_tensors(ktrace_capture *capture, struct kt_error *err)
{
    const struct kt_inspector *inspector = &capture->inspector;
    if (!(capture->tensors = calloc(inspector->pointers.count + 1, sizeof(*capture->tensors))))
        return kt_no_memory(err);
    KT_EACH (pointer, inspector->pointers) {
        struct kt_api_tensor *next = &capture->tensors[capture->tensor_count];
        if (kt_tensor_of_pointer(inspector, pointer, &next->tensor)) {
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

int ktrace_capture_view(ktrace_capture *capture, const char *view, const ktrace_tensor **out,
                        ktrace_error *error)
{
    struct kt_error err;
    *out = NULL;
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
