/* An open capture, with what can be worked out from it: its types, and what the launch changed. */
#ifndef KT_INSPECTOR_H
#define KT_INSPECTOR_H

#include "common/cuda/cubin.h"
#include "common/read/declaration.h"
#include "common/store/capture_file.h"
#include "replay/engine/restore.h"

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

#define KT_LABEL_SIZE 384

/* A word among the arguments that points into a buffer. */
struct kt_pointer {
    char name[KT_LABEL_SIZE]; /* in, image.pixels, arg2 or arg2+16 */
    size_t argument, buffer;
    uint64_t at, offset; /* in each of those */
    bool known;          /* whether `type` is */
    enum kt_type type;
};

struct kt_inspector {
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

    /* From the mangled name at first, and better after kt_inspector_load_types(). */
    bool learned;
    struct kt_declaration declaration;
    KT_ARRAY(struct kt_pointer) pointers;
    enum kt_type *declared_types; /* for each buffer */
    char **labels;                /* for each buffer: an identifier or a path of them, or NULL */
};

/* End it with kt_inspector_close(), also after a failure. */
int kt_inspector_open(struct kt_inspector *study, const char *path, struct kt_error *err);
/* The same, taking over an open file. */
int kt_inspector_adopt(struct kt_inspector *study, struct kt_capture_file *file,
                       struct kt_error *err);
/* Reads no memory and no cubin. Of the changes it tells only whether there are any: `changed_bytes`
 * counts the buffers. */
int kt_inspector_skim(struct kt_inspector *study, struct kt_capture_file *file,
                      struct kt_error *err);
int kt_inspector_borrow_cubin(struct kt_inspector *study, void *image,
                              const struct kt_cubin *symbols, struct kt_error *err);
void kt_inspector_close(struct kt_inspector *study);

/* Takes over what the declaration holds. */
int kt_inspector_declare(struct kt_inspector *study, const struct kt_declaration *declaration,
                         struct kt_error *err);

struct kt_view kt_inspector_whole(const struct kt_inspector *study, size_t buffer);
/* Offsets and elements count from the start of the view. */
int kt_inspector_change(const struct kt_inspector *study, const struct kt_view *view,
                        struct kt_change *change, struct kt_error *err);

#endif
