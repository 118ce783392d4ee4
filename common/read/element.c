#include "common/read/element.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define FORM "write it as ARG[INDEX], such as 'out[3, 4]' or '0[7]'"

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* A pointer's name may have brackets of its own, as in planes[2].pixels[7]. */
int kt_element_name_parse(const char *text, struct kt_element_name *name, struct kt_error *err)
{
    const char *start = skip_spaces(text), *at = strrchr(text, '[');
    *name = (struct kt_element_name){ 0 };
    if (!at || at <= start || at - start >= (ptrdiff_t)sizeof(name->pointer))
        return kt_fail(err, FORM);
    memcpy(name->pointer, start, (size_t)(at - start));
    do {
        char *end;
        at = skip_spaces(at + 1);
        if (!isdigit((unsigned char)*at))
            return kt_fail(err, "an index is a whole number from 0; " FORM);
        if (name->rank == KT_RANK_LIMIT)
            return kt_fail(err, "an index has at most %d dimensions", KT_RANK_LIMIT);
        errno = 0;
        name->index[name->rank++] = strtoull(at, &end, 10);
        if (errno)
            return kt_fail(err, "the index is too large");
        at = skip_spaces(end);
    } while (*at == ',');
    return *at == ']' && !*skip_spaces(at + 1) ? 0 : kt_fail(err, FORM);
}

static int find_tensor(const struct kt_recorded_launch *launch, const struct kt_tensors *views,
                       const char *pointer, struct kt_tensor_row *tensor, struct kt_error *err)
{
    struct kt_tensor bytes;
    if (kt_tensor_locate(&launch->inspector, pointer, &bytes, err) < 0)
        return -1;
    KT_EACH (view, *views)
        if (view->argument == bytes.argument && view->at == bytes.at) {
            *tensor = kt_tensor_as_row(&launch->capture, view);
            return 0;
        }
    if (bytes.row) {
        *tensor = *bytes.row;
        return 0;
    }
    KT_EACH (known, launch->tensors)
        if (known->argument == bytes.argument && known->argument_offset == bytes.at) {
            *tensor = *known;
            return 0;
        }
    return kt_fail(err, "the type at that pointer is not known; give it, as in --as '%s=f32'",
                   bytes.name);
}

int kt_element_find(const struct kt_recorded_launch *launch, const struct kt_tensors *views,
                    const struct kt_element_name *name, struct kt_tensor_row *tensor,
                    uint64_t *address, struct kt_error *err)
{
    if (find_tensor(launch, views, name->pointer, tensor, err) < 0)
        return -1;
    struct kt_dimensions_text shape = kt_dimensions_text(tensor->shape, tensor->rank);
    if (kt_tensor_element_form(tensor).parts > 1)
        return kt_fail(err, "an element of %s is several numbers; give --as with the type of one",
                       tensor->dtype);
    if (name->rank == 1 && name->index[0] < kt_tensor_element_count(tensor)) {
        *address = kt_tensor_element_address(tensor, name->index[0]);
        return 0;
    }
    if (name->rank > 1 && name->rank != tensor->rank)
        return kt_fail(err, "%s has the shape %s, so give one index%s", tensor->name, shape.text,
                       tensor->rank > 1 ? ", or one for each dimension"
                                        : ", or another shape with --as");
    *address = tensor->address;
    for (size_t i = 0; i < name->rank; i++) {
        if (name->rank == 1 || name->index[i] >= tensor->shape[i])
            return kt_fail(err, "that lies outside %s, which has the shape %s", tensor->name,
                           shape.text);
        *address += name->index[i] * tensor->strides[i] * tensor->element_size;
    }
    return 0;
}
