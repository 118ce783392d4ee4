/* What a kernel's mangled name tells about its arguments, and so about the buffers they point to.
 */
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

/* `count` is the number of parameters that the cubin has, and `size` this one's. */
struct kt_argument_type kt_signature_argument(const struct kt_name *name, size_t count,
                                              size_t index, size_t size);
/* The same, but an untyped word that points into a buffer counts as a pointer. */
struct kt_argument_type kt_signature_captured(const struct kt_name *name,
                                              const struct kt_capture *capture,
                                              const struct kt_operation *operation, size_t index);
/* Fills in each buffer's element type: the one on which the pointers into it agree, or KT_U8. */
void kt_signature_buffer_types(const struct kt_name *name, const struct kt_capture *capture,
                               const struct kt_operation *operation, enum kt_type *types);

/* The lanes of a type such as float3 or dim3, which must have that size; 0 for any other or NULL.
 */
size_t kt_signature_vector(const char *text, size_t size, enum kt_type *lane);
/* Whether a class, by its name without namespaces, is a float such as __half. */
bool kt_signature_small_float(const char *name, enum kt_type *type);
/* Whether it is a number of C++ itself or of <stdint.h>, which a literal can give without a cast.
 */
bool kt_signature_is_builtin(const char *text);

/* The 8 bytes at an offset in a captured argument. */
uint64_t kt_argument_word(const struct kt_operation *operation, size_t index, size_t offset);

#endif
