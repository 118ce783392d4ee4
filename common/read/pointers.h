/* The pointers among a launch's arguments, and what they tell about the buffers they point into. */
#ifndef KT_POINTERS_H
#define KT_POINTERS_H

#include "common/read/declaration.h"
#include "common/util/view_spec.h"

/* Eight bytes of an argument whose value is an address in a captured buffer. */
struct kt_pointer {
    char name[KT_LABEL_SIZE]; /* in, image.pixels, arg2 or arg2+16 */
    size_t argument, buffer;
    uint64_t at;     /* where the pointer lies in the argument */
    uint64_t offset; /* where it points in the buffer */
    bool known;      /* whether `type`, that of the elements it points to, is known */
    enum kt_type type;
};

struct kt_pointers {
    struct kt_pointer *items;
    size_t count, capacity;
};

/* Replaces the list's contents. The declaration must have been reconciled with the capture. */
int kt_pointers_find(struct kt_pointers *pointers, const struct kt_capture *capture,
                     const struct kt_operation *operation, const struct kt_declaration *declaration,
                     struct kt_error *err);

/* Works out a buffer's element type and label. `*type` comes in as the type that the mangled name
 * gives, and is changed where the declaration knows more. The caller frees `*label`, which is NULL
 * when no single name fits the buffer. */
int kt_pointers_describe_buffer(const struct kt_pointers *pointers,
                                const struct kt_capture *capture,
                                const struct kt_declaration *declaration, size_t buffer,
                                enum kt_type *type, char **label, struct kt_error *err);

#endif
