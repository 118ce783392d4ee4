/* Works out what a kernel's mangled name tells about its arguments, and so about the buffers
 * that they point to. */
#ifndef KT_SIGNATURE_H
#define KT_SIGNATURE_H

#include "common/cuda/names.h"
#include "common/format/capture.h"
#include "common/util/values.h"

enum kt_form {
    KT_FORM_BYTES, /* a struct, or anything of unknown type */
    KT_FORM_NUMBER,
    KT_FORM_POINTER,
};

struct kt_argument_type {
    const char *text; /* as demangled; NULL when the name holds no types */
    enum kt_form form;
    bool known; /* whether `type` is: that of the number, or of what is pointed to */
    enum kt_type type;
    const char *c_name; /* of `type`, when plain C++ has one and it is the whole of the type */
};

/* Returns the type of an argument. `count` is the number of parameters that the cubin has, and
 * `size` the size of this one. The name is not trusted if it has another count. */
struct kt_argument_type kt_signature_argument(const struct kt_name *name, size_t count,
                                              size_t index, size_t size);
/* Does the same for a captured launch, where an untyped 8-byte argument that points into a
 * buffer counts as a pointer. */
struct kt_argument_type kt_signature_captured(const struct kt_name *name,
                                              const struct kt_capture *capture,
                                              const struct kt_operation *operation, size_t index);
/* Fills in each buffer's element type: the one on which the pointers into it agree, or KT_U8. */
void kt_signature_buffer_types(const struct kt_name *name, const struct kt_capture *capture,
                               const struct kt_operation *operation, enum kt_type *types);

enum kt_indirection {
    KT_DIRECT,             /* no pointer to pointers */
    KT_INDIRECT,           /* a pointer to pointers, which lead to constants or integers */
    KT_INDIRECT_TO_FLOATS, /* one through which floats may be written, such as `float *const *` */
};
/* Classes a demangled type, which may be NULL. */
enum kt_indirection kt_signature_indirection(const char *text);

/* Returns the number of lanes of a vector type such as float3 or dim3, which must have the given
 * size. Returns 0 for any other type, and for NULL. */
size_t kt_signature_vector(const char *text, size_t size, enum kt_type *lane);
/* Returns whether a class, named without its namespaces, is a float such as __half. */
bool kt_signature_small_float(const char *name, enum kt_type *type);
/* Returns whether a type is a number of C++ itself or of <stdint.h>, to which a literal can be
 * assigned without a cast. */
bool kt_signature_is_builtin(const char *text);

/* Returns the 8 bytes at an offset in an argument. They must lie within it. */
uint64_t kt_argument_word(const struct kt_operation *operation, size_t index, size_t offset);

#endif
