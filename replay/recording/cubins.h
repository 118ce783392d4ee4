/* A recording's cubins, read from its file. */
#ifndef KT_RECORDING_CUBINS_H
#define KT_RECORDING_CUBINS_H

#include "common/read/inspector.h"

/* Both arrays have an entry for each blob. The image is NULL where that is no cubin. */
struct kt_recording_code {
    void **images;
    struct kt_cubin *symbols;
    size_t count;
};

/* Also tells the inspector what they say. End it with kt_recording_code_free(), also after a
 * failure. */
int kt_recording_code_load(struct kt_recording_code *code, struct kt_inspector *inspector,
                           struct kt_error *err);
void kt_recording_code_free(struct kt_recording_code *code);

#endif
