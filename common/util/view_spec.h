/* The grammar of --as, for every command that takes it and for tolerances.txt:
 *
 *     VIEW  = ARG "=" TYPE [ "[" SIZE { ("," | "x") SIZE } "]" ]
 *     ARG   = [ "arg" ] NUMBER [ "+" BYTES ] | NAME
 *
 * Spaces may stand between the parts, and letter case matters only in a NAME. This file knows no
 * capture, so its callers check that the pointer exists and that the tensor fits. */
#ifndef KT_VIEW_SPEC_H
#define KT_VIEW_SPEC_H

#include "common/util/error.h"
#include "common/util/values.h"

#define KT_LABEL_SIZE 384 /* room for a pointer's name, such as image.planes[2].pixels */

struct kt_view_spec {
    char name[KT_LABEL_SIZE]; /* without spaces; empty when the pointer is given by number */
    uint64_t argument, at;    /* the pointer is at byte `at` of this argument */
    enum kt_type type;
    size_t rank; /* 0 without a shape; it may exceed what `shape` can hold */
    uint64_t shape[KT_RANK_LIMIT];
    uint64_t elements; /* the product of all sizes, or UINT64_MAX if that overflows */
};

/* Parses a text that is one view. The message does not quote the text. */
int kt_view_spec_parse(const char *text, struct kt_view_spec *spec, struct kt_error *err);
/* Parses the first view of a list, and moves `*text` past it and the comma or spaces after it. */
int kt_view_spec_take(const char **text, struct kt_view_spec *spec, struct kt_error *err);

/* Parses `length` bytes as a TYPE: "f32", or a name that NumPy, PyTorch or C has for it. */
int kt_type_parse(const char *text, size_t length, enum kt_type *type, struct kt_error *err);

#endif
