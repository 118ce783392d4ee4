/* Tells the type of each byte of a case's memory, and the tensor that holds it. */
#ifndef KT_ELEMENT_TYPES_H
#define KT_ELEMENT_TYPES_H

#include "replay/engine/session.h"

/* The caller sets the first two, and leaves the rest zero. */
struct kt_element_types {
    const struct kt_replay *replay;
    const struct kt_compare_options *options;
    /* The tensor that held the last byte, which usually holds the next one too. */
    const struct kt_tensor_row *recent;
    uint64_t dense_size; /* its span, or 0 if that has gaps */
    enum kt_type type;
};

/* Returns NULL for a byte in no tensor. */
const struct kt_tensor_row *kt_tensor_at(struct kt_element_types *types, size_t region,
                                         uint64_t offset);
enum kt_type kt_type_at(struct kt_element_types *types, size_t region, uint64_t offset);

#endif
