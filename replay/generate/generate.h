/* Writes a capture as a project that needs only the CUDA toolkit. */
#ifndef KT_GENERATE_H
#define KT_GENERATE_H

#include "replay/source/origin.h"

struct kt_generation {
    const char *folder;
    struct kt_source_hints hints;
    const char *const *views; /* the values of --as, ending with NULL */
    bool recorded;            /* run the recorded cubin, and do not build from source */
    bool json;
};

int kt_generate(const struct kt_generation *wanted, struct kt_inspector *inspector,
                struct kt_error *err);

#endif
