/* The element types of GPU memory, and conversions between their bytes, doubles and text.
 * Generated projects get a copy of this module, so it depends on nothing else but base.h. */
#ifndef KT_VALUES_H
#define KT_VALUES_H

#include "common/util/base.h"

enum kt_type {
    KT_U8, /* also for bytes of no known type */
    KT_I8,
    KT_U16,
    KT_I16,
    KT_U32,
    KT_I32,
    KT_U64,
    KT_I64,
    KT_E4M3,
    KT_E5M2,
    KT_F16,
    KT_BF16,
    KT_F32,
    KT_F64,
};

#define KT_RANK_LIMIT 8 /* dimensions of a tensor's shape */

/* A run of elements of one type in a buffer. The offset is a multiple of the element's size. */
struct kt_view {
    size_t region; /* the buffer's index */
    uint64_t offset, count;
    enum kt_type type;
};

size_t kt_type_size(enum kt_type type);
const char *kt_type_name(enum kt_type type); /* "f32" */
bool kt_type_is_float(enum kt_type type);
/* Finds the type of a C number with these properties. Returns false, giving KT_U8, if there is
 * none. */
bool kt_type_of_size(uint64_t size, bool is_float, bool is_signed, enum kt_type *type);

/* Returns an element's value. It is exact, apart from integers beyond 2^53. */
double kt_value_number(enum kt_type type, const void *bytes);

/* Stores the value of the type that is nearest to `number`. Returns false for a number beyond
 * the type's range, and for a fraction where an integer is wanted. */
bool kt_value_of_number(enum kt_type type, double number, void *bytes);

struct kt_value_text {
    char text[32];
    bool finite; /* otherwise the text is NaN, Infinity or -Infinity */
};

/* Returns text that reads back as the same value. A float always has a point or an exponent. */
struct kt_value_text kt_value_text(enum kt_type type, const void *bytes);

#endif
