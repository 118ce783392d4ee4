/* The folder of the traced process in a run, with the trace that is being written there. A recorder
 * has one for its own run, and one for each block. */
#ifndef KT_PROCESS_FOLDER_H
#define KT_PROCESS_FOLDER_H

#include "tracer/recorder/tracing.h"

struct kt_process_folder {
    char path[PATH_MAX];
    int fd; /* locked while rows may still come */
    uint64_t free_at_start;
    struct kt_tracing *trace; /* NULL unless the folder is open */
};

/* Makes the folder in a run that has been claimed. `keep` is as for kt_tracing_start(). */
int kt_process_folder_open(struct kt_process_folder *folder, const char *run, bool timing,
                           uint64_t keep, struct kt_error *err);
/* Makes this the folder that captures are written to. None may be in progress. */
void kt_process_folder_take_captures(const struct kt_process_folder *folder);
/* Completes the trace, and unlocks the folder. Its descriptor stays open. */
void kt_process_folder_finish(struct kt_process_folder *folder, enum kt_ending ending,
                              uint64_t time);

#endif
