#include "common/format/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#define WIDEST_ELEMENT 16

bool kt_tensor_is_valid(const struct kt_tensor_row *tensor)
{
    uint64_t last = 0, count = 1, step, end;
    if (tensor->rank > KT_RANK_LIMIT || !tensor->element_size ||
        tensor->element_size > WIDEST_ELEMENT)
        return false;
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (!tensor->shape[i] || __builtin_mul_overflow(count, tensor->shape[i], &count) ||
            __builtin_mul_overflow(tensor->shape[i] - 1, tensor->strides[i], &step) ||
            __builtin_add_overflow(last, step, &last))
            return false;
    uint64_t offset = tensor->address - tensor->storage;
    return count <= UINT64_MAX / WIDEST_ELEMENT && offset < tensor->storage_size &&
           !__builtin_add_overflow(tensor->storage, tensor->storage_size, &end) &&
           last < (tensor->storage_size - offset) / tensor->element_size;
}

uint64_t kt_tensor_element_count(const struct kt_tensor_row *tensor)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

uint64_t kt_tensor_span(const struct kt_tensor_row *tensor)
{
    uint64_t last = 0;
    for (uint32_t i = 0; i < tensor->rank; i++)
        last += (tensor->shape[i] - 1) * tensor->strides[i];
    return (last + 1) * tensor->element_size;
}

/* The dimensions take their parts of the offset from the largest stride down. That finds every
 * element of a tensor that was made by slicing and permuting a dense one. */
bool kt_tensor_index_of(const struct kt_tensor_row *tensor, uint64_t address,
                        uint64_t index[KT_RANK_LIMIT])
{
    bool done[KT_RANK_LIMIT] = { false };
    uint64_t rest = (address - tensor->address) / tensor->element_size;
    if (!kt_tensor_spans(tensor, address))
        return false;
    for (uint32_t round = 0; round < tensor->rank; round++) {
        uint32_t widest = 0;
        for (uint32_t i = 0; i < tensor->rank; i++)
            if (done[widest] || (!done[i] && tensor->strides[i] > tensor->strides[widest]))
                widest = i;
        uint64_t stride = tensor->strides[widest];
        index[widest] = stride ? kt_min(rest / stride, tensor->shape[widest] - 1) : 0;
        rest -= index[widest] * stride;
        done[widest] = true;
    }
    return rest == 0;
}

bool kt_tensor_type(const struct kt_tensor_row *tensor, enum kt_type *type)
{
    for (enum kt_type known = KT_U8; known <= KT_F64; known++)
        if (strcmp(tensor->dtype, kt_type_name(known)) == 0 &&
            tensor->element_size == kt_type_size(known)) {
            *type = known;
            return true;
        }
    return false;
}

struct kt_dimensions_text kt_dimensions_text(const uint64_t *numbers, size_t count)
{
    struct kt_dimensions_text out = { "[" };
    size_t used = 1;
    for (size_t i = 0; i < count; i++)
        used += (size_t)snprintf(out.text + used, sizeof(out.text) - used, "%s%" PRIu64,
                                 i ? ", " : "", numbers[i]);
    snprintf(out.text + used, sizeof(out.text) - used, "]");
    return out;
}
