#include "common/format/tensor_place.h"

#include <inttypes.h>
#include <stdio.h>

struct kt_element_form kt_tensor_element_form(const struct kt_tensor_row *tensor)
{
    static const struct {
        const char *dtype;
        struct kt_element_form form;
    } others[] = {
        { "bool", { KT_ELEMENT_BOOL, KT_U8, 1 } },
        { "c32", { KT_ELEMENT_COMPLEX, KT_F16, 2 } },
        { "c64", { KT_ELEMENT_COMPLEX, KT_F32, 2 } },
        { "c128", { KT_ELEMENT_COMPLEX, KT_F64, 2 } },
    };
    enum kt_type type;
    if (kt_tensor_type(tensor, &type))
        return (struct kt_element_form){ KT_ELEMENT_NUMBER, type, 1 };
    for (size_t i = 0; i < KT_COUNT(others); i++)
        if (strcmp(tensor->dtype, others[i].dtype) == 0 &&
            tensor->element_size == others[i].form.parts * kt_type_size(others[i].form.type))
            return others[i].form;
    kt_type_of_size(tensor->element_size, false, false, &type);
    return (struct kt_element_form){ KT_ELEMENT_BITS, type,
                                     tensor->element_size / (unsigned)kt_type_size(type) };
}

bool kt_tensor_ascends(const struct kt_tensor_row *tensor)
{
    uint64_t last = 0;
    for (uint32_t i = tensor->rank; i-- > 0;) {
        if (tensor->shape[i] > 1 && tensor->strides[i] <= last)
            return false;
        last += (tensor->shape[i] - 1) * tensor->strides[i];
    }
    return true;
}

bool kt_tensor_is_contiguous(const struct kt_tensor_row *tensor)
{
    return kt_tensor_ascends(tensor) &&
           kt_tensor_span(tensor) == kt_tensor_element_count(tensor) * tensor->element_size;
}

struct kt_tensor_row kt_tensor_in_memory_order(const struct kt_tensor_row *tensor)
{
    struct kt_tensor_row sorted = *tensor;
    sorted.rank = 0;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] == 1 || !tensor->strides[i])
            continue;
        uint32_t at = sorted.rank++;
        for (; at && sorted.strides[at - 1] < tensor->strides[i]; at--) {
            sorted.shape[at] = sorted.shape[at - 1];
            sorted.strides[at] = sorted.strides[at - 1];
        }
        sorted.shape[at] = tensor->shape[i];
        sorted.strides[at] = tensor->strides[i];
    }
    return sorted;
}

uint64_t kt_tensor_element_address(const struct kt_tensor_row *tensor, uint64_t element)
{
    uint64_t offset = 0;
    for (uint32_t i = tensor->rank; i-- > 0; element /= tensor->shape[i])
        offset += element % tensor->shape[i] * tensor->strides[i];
    return tensor->address + offset * tensor->element_size;
}

static bool is_written(const struct kt_tensor_row *tensor)
{
    return tensor->role == KT_ROLE_OUT || tensor->role == KT_ROLE_INOUT;
}

const struct kt_tensor_row *kt_tensor_holding(const struct kt_tensor_row *tensors, size_t count,
                                              uint64_t address)
{
    const struct kt_tensor_row *found = NULL;
    uint64_t index[KT_RANK_LIMIT];
    for (size_t i = 0; i < count; i++) {
        const struct kt_tensor_row *tensor = &tensors[i];
        if (address - tensor->storage < tensor->storage_size &&
            (!found || (is_written(tensor) && !is_written(found))) &&
            kt_tensor_index_of(tensor, address, index))
            found = tensor;
    }
    return found;
}

/* Of two tensors that are equally near, the one below wins, because overruns run upward; and then
 * one that the launch writes. */
static const struct kt_tensor_row *find_nearest(const struct kt_tensor_row *tensors, size_t count,
                                                uint64_t start, uint64_t end, uint64_t low,
                                                uint64_t high, struct kt_tensor_place *place)
{
    const struct kt_tensor_row *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct kt_tensor_row *tensor = &tensors[i];
        uint64_t tensor_end = tensor->address + kt_tensor_span(tensor), distance = 0;
        enum kt_relation relation = KT_RELATION_BETWEEN;
        if (tensor_end <= low || tensor->address >= high)
            continue;
        if (start >= tensor_end) {
            relation = KT_RELATION_PAST_END;
            distance = start - tensor_end;
        } else if (end <= tensor->address) {
            relation = KT_RELATION_BEFORE_START;
            distance = tensor->address - end;
        }
        /* A write that leaves the low bytes of the next element alone still began at it. */
        distance = kt_round_down(distance, tensor->element_size);
        int order = distance != place->distance ? kt_order(distance, place->distance)
                                                : kt_order(relation, place->relation);
        if (nearest && (order > 0 || (order == 0 && (is_written(nearest) || !is_written(tensor)))))
            continue;
        nearest = tensor;
        place->relation = relation;
        place->distance = distance;
    }
    return nearest;
}

const struct kt_tensor_row *kt_tensor_place(const struct kt_tensor_row *tensors, size_t count,
                                            uint64_t start, uint64_t end, uint64_t low,
                                            uint64_t high, struct kt_tensor_place *place)
{
    const struct kt_tensor_row *tensor = kt_tensor_holding(tensors, count, start);
    *place = (struct kt_tensor_place){ 0 };
    if (tensor) {
        place->relation = KT_RELATION_ELEMENT;
        place->rank = tensor->rank;
        kt_tensor_index_of(tensor, start, place->index);
    } else {
        tensor = find_nearest(tensors, count, start, end, low, high, place);
    }
    if (tensor)
        snprintf(place->name, sizeof(place->name), "%s", tensor->name);
    return tensor;
}

struct kt_tensor_place_text kt_tensor_place_text(const struct kt_tensor_place *place)
{
    struct kt_tensor_place_text out = { "in no tensor" };
    const char *side =
        place->relation == KT_RELATION_PAST_END ? "past the end of" : "before the start of";
    if (place->relation == KT_RELATION_NONE)
        return out;
    if (place->relation == KT_RELATION_ELEMENT)
        snprintf(out.text, sizeof(out.text), "at %s%s", place->name,
                 place->rank ? kt_dimensions_text(place->index, place->rank).text : "");
    else if (place->relation == KT_RELATION_BETWEEN)
        snprintf(out.text, sizeof(out.text), "between the elements of %s", place->name);
    else if (!place->distance)
        snprintf(out.text, sizeof(out.text), "just %s %s", side, place->name);
    else
        snprintf(out.text, sizeof(out.text), "at %" PRIu64 " %s %s %s", place->distance,
                 kt_plural(place->distance, "byte", "bytes"), side, place->name);
    return out;
}
