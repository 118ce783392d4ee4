/* Other code for a replay: a cubin, fatbin, PTX or .cu file, or a program or library that holds
 * fatbins. */
#ifndef KT_CODE_H
#define KT_CODE_H

#include "common/cuda/names.h"
#include "replay/engine/replay.h"

struct kt_other_code {
    const char *path;       /* NULL for the recorded cubin */
    const char *entry;      /* the kernel, named as for --kernel; NULL for the recorded one */
    const char *nvcc_flags; /* for a .cu file; or NULL */
    const struct kt_name *recorded;
    size_t passed_over; /* how many kernels of that name, in other files of a program */
    /* Filled in; end with kt_other_code_free(). */
    char *bytes;
    size_t size, scanned, images, loaded;
    int refusal;
    KT_ARRAY(struct kt_found_kernel) kernels; /* of the images so far */
    const struct kt_name *chosen;
};

/* With a context current: reads or compiles the file, unless that is done. */
int kt_other_code_open(struct kt_other_code *other, int device, struct kt_error *err);
/* A replay's choose_code(), for a `chooser` that is a struct kt_other_code. */
int kt_other_code_choose(const struct kt_replay *replay, int device, struct kt_code *code,
                         struct kt_error *err);
void kt_other_code_free(struct kt_other_code *other);

#endif
