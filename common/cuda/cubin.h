/* Reads what ktrace needs from a cubin's symbols and relocations. A cubin may come from a
 * stranger's capture, so every offset is checked. The results point into the image, which must
 * outlive them. */
#ifndef KT_CUBIN_H
#define KT_CUBIN_H

#include "common/util/base.h"
#include "common/util/error.h"

struct kt_cubin_variable {
    const char *name;
    uint64_t size;
    const unsigned char *initial; /* NULL when it starts as zeros */
    uint32_t section;
    uint64_t offset; /* in its section */
};

/* A place in a variable that the loader fills with an address. */
struct kt_cubin_slot {
    uint32_t variable;
    uint64_t offset;
    bool code; /* the address of a function, not of a variable */
};

/* Functions that the driver supplies, and that a replay must prepare for. */
enum kt_import {
    KT_IMPORT_HEAP,          /* malloc() and free() */
    KT_IMPORT_SET_CONDITION, /* cudaGraphSetConditional() */
    KT_IMPORT_COUNT
};

struct kt_cubin_import {
    bool is_called;
    KT_ARRAY(const char *) other_kernels; /* with `is_called`, those that surely do not call it */
};

struct kt_cubin {
    KT_ARRAY(const char *) kernels;
    KT_ARRAY(struct kt_cubin_variable) variables;
    KT_ARRAY(struct kt_cubin_slot) slots;
    bool takes_code_addresses; /* its instructions take function addresses, as with -rdc or -G */
    struct kt_cubin_import imports[KT_IMPORT_COUNT];
};

/* The caller ends `cubin` with kt_cubin_free(), also after a failure. */
int kt_cubin_read(struct kt_cubin *cubin, const void *image, size_t size, struct kt_error *err);
void kt_cubin_free(struct kt_cubin *cubin);
bool kt_cubin_has_kernel(const struct kt_cubin *cubin, const char *name);

/* Whether a kernel may call an import, by itself or through other functions. */
bool kt_cubin_kernel_calls(const struct kt_cubin *cubin, const char *name, enum kt_import import);

/* Returns a kernel's machine code and gives its size, or returns NULL. */
const unsigned char *kt_cubin_code(const void *image, size_t size, const char *kernel,
                                   size_t *code_size);

/* Returns a copy of one of ktrace's own cubins, which have one kernel. In the copy, the kernel's
 * code is followed by `padding` more bytes that never run. `padding` is a multiple of 1 KiB. The
 * caller frees the copy. Returns NULL if the image is no such cubin, or memory has run out. */
void *kt_cubin_pad(const void *image, size_t size, size_t padding);

#endif
