/* An open capture, with what can be worked out from it: its types, and what the launch changed. */
#ifndef KT_STUDY_H
#define KT_STUDY_H

#include "common/store/capture_file.h"
#include "replay/restore.h"
#include "replay/signature.h"

#define KT_CHANGE_SAMPLES 3

struct kt_change {
    uint64_t bytes;       /* how many differ between before and after */
    uint64_t first, last; /* their offsets */
    size_t sample_count;  /* the first elements that changed */
    struct kt_sample {
        uint64_t element;
        unsigned char before[8], after[8];
    } samples[KT_CHANGE_SAMPLES];
};

struct kt_study {
    struct kt_capture_file *file;
    const struct kt_capture *capture;
    struct kt_name name;
    void *cubin; /* NULL when the capture lacks it */
    uint64_t changed_bytes;
    /* For each buffer. */
    enum kt_type *types;
    struct kt_change *changes;
    bool *as_loaded;     /* a variable that had its initial value before the launch */
    char no_output[400]; /* why the capture has no outputs; empty when it has */
};

/* End it with kt_study_close(), also after a failure. */
int kt_study_open(struct kt_study *study, const char *path, struct kt_error *err);
void kt_study_close(struct kt_study *study);

struct kt_view kt_study_whole(const struct kt_study *study, size_t buffer);
/* Offsets and elements count from the start of the view. */
int kt_study_change(const struct kt_study *study, const struct kt_view *view,
                    struct kt_change *change, struct kt_error *err);

#endif
