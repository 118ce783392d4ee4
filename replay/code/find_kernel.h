/* Finds a captured kernel in another build: a cubin, fatbin or PTX file, or a program or library
 * that holds fatbins. Images are listed only as far as a search needs, since a large library has
 * hundreds. All calls need a current context. */
#ifndef KT_FIND_KERNEL_H
#define KT_FIND_KERNEL_H

#include "common/cuda/cubin.h"
#include "common/cuda/names.h"
#include "replay/code/images.h"
#include "replay/engine/judge.h"

struct kt_code_file {
    char *name;  /* for messages */
    char *bytes; /* with a zero after them */
    size_t size;
    struct kt_image_walk walk;
    size_t images, loaded_images;
    int refusal; /* the CUresult of the last image that did not load */
    KT_ARRAY(struct kt_found_kernel) kernels;
};

/* Takes over `bytes`. Fails if this GPU can load no code from them. End the file with
 * kt_code_file_close(), also after a failure. */
int kt_code_file_open(struct kt_code_file *file, const char *name, char *bytes, size_t size,
                      uint32_t capability, struct kt_error *err);
/* The same for a capture's own cubin, which is borrowed. */
int kt_code_file_open_recorded(struct kt_code_file *file, const void *cubin, struct kt_error *err);
void kt_code_file_close(struct kt_code_file *file);

struct kt_kernel_query {
    const struct kt_name *recorded;
    const struct kt_cubin *recorded_cubin;
    const char *entry; /* another kernel, named as for --kernel; or NULL */
    size_t index;      /* among the kernels that match, which come from different source files */
};

/* Puts the kernel into *code, and its name into *name. Both last until the file is closed. */
enum kt_lookup kt_code_file_find(struct kt_code_file *file, const struct kt_kernel_query *query,
                                 struct kt_code *code, const char **name, struct kt_error *err);

#endif
