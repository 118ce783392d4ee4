#include "replay/engine/element_types.h"

const struct kt_tensor_row *kt_tensor_at(struct kt_element_types *t, size_t index, uint64_t offset)
{
    const struct kt_region *region = &t->replay->regions[index];
    uint64_t address = region->address + offset;
    if (region->flags & KT_REGION_ARRAY)
        return NULL;
    if (t->recent &&
        (address - t->recent->address < t->dense_size || kt_tensor_holding(t->recent, 1, address)))
        return t->recent;
    if (!(t->recent = kt_tensor_holding(t->replay->tensors, t->replay->tensor_count, address)))
        return NULL;
    struct kt_tensor_row sorted = kt_tensor_in_memory_order(t->recent);
    t->dense_size = kt_tensor_is_contiguous(&sorted) ? kt_tensor_span(&sorted) : 0;
    t->type = kt_tensor_element_form(t->recent).type;
    return t->recent;
}

/* The user's views come before the framework's tensors. A view with no shape runs over the tensors
 * behind it, so the nearest view counts. */
enum kt_type kt_type_at(struct kt_element_types *t, size_t index, uint64_t offset)
{
    const struct kt_region *region = &t->replay->regions[index];
    const struct kt_view *nearest = NULL;
    for (size_t i = 0; i < t->options->view_count; i++) {
        const struct kt_view *v = &t->options->views[i];
        if (v->region == index && offset - v->offset < v->count * kt_type_size(v->type) &&
            (!nearest || v->offset > nearest->offset))
            nearest = v;
    }
    if (nearest)
        return nearest->type;
    if (kt_tensor_at(t, index, offset))
        return t->type;
    return region->type == KT_U8 && !region->variable ? t->options->default_type : region->type;
}
