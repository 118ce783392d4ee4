/* The C++ types that ktrace knows as numbers, under their demangled names. */
#ifndef KT_CPP_TYPES_H
#define KT_CPP_TYPES_H

#include "common/util/values.h"

struct kt_cpp_type {
    const char *name;
    enum kt_type type;
    bool builtin;
    const char *vector_stem; /* float4 is four floats */
};
extern const struct kt_cpp_type kt_cpp_types[];
extern const size_t kt_cpp_type_count;

#endif
