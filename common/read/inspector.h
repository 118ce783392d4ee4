/* An inspector is an open capture together with what can be worked out from it without a GPU: the
 * types and names of its buffers, and what the launch changed. One thread at a time may use it. */
#ifndef KT_INSPECTOR_H
#define KT_INSPECTOR_H

#include "common/cuda/cubin.h"
#include "common/format/where.h"
#include "common/read/capture_finding.h"
#include "common/read/pointers.h"
#include "common/store/capture_file.h"

#define KT_CHANGE_SAMPLES 3

/* How some memory differs between before and after the launch. */
struct kt_change {
    uint64_t bytes;       /* how many differ */
    uint64_t first, last; /* the offsets of the first and the last of those */
    size_t sample_count;
    struct kt_sample {
        uint64_t element;
        unsigned char before[8], after[8];
    } samples[KT_CHANGE_SAMPLES]; /* the first elements that changed */
};

/* Opening always reads the capture's description. These flags add the parts that cost more. */
enum kt_inspect_flags {
    KT_INSPECT_CUBIN = 1,   /* loads the cubin, and fills `cubin` and `as_loaded` */
    KT_INSPECT_CHANGES = 2, /* reads the changed chunks, and fills `changes` and `changed_bytes` */
    KT_INSPECT_FINDING = 4, /* opens the run's trace, and fills `finding` and `overlaps` */
    KT_INSPECT_ALL = KT_INSPECT_CUBIN | KT_INSPECT_CHANGES,
};

struct kt_inspector {
    struct kt_capture_file *file;
    const struct kt_capture *capture;
    struct kt_operation operation; /* the capture's first, from which the types and names come */
    struct kt_name name;           /* of that operation's kernel */
    struct kt_stored_where stored; /* where that operation came from */
    char no_output[400];           /* why the capture has no outputs; empty when it has them */
    size_t changed_buffers;        /* known from the digests alone */
    enum kt_type *types; /* for each buffer, the element type that the mangled name gives */

    void *cubin;                 /* NULL when it is not loaded, or the capture lacks it */
    void *owned_cubin;           /* the same image, unless that is borrowed */
    bool calls[KT_IMPORT_COUNT]; /* whether an operation may call each */
    bool *as_loaded; /* for each buffer, whether it is a variable that had its initial value */

    uint64_t changed_bytes;
    struct kt_change *changes; /* for each buffer */

    bool has_finding;
    struct kt_finding_row finding; /* for which watching captured the launch */
    struct kt_removed_overlaps overlaps;

    /* These come from the mangled name, until kt_inspector_declare() is given something better. */
    bool types_loaded; /* set by the code that has searched the debug information and the source */
    struct kt_declaration declaration;
    struct kt_pointers pointers;
    enum kt_type *declared_types; /* for each buffer */
    char **labels;                /* for each buffer, a name such as image.pixels, or NULL */
};

/* Takes over the open file. End the inspector with kt_inspector_close(), also after a failure. */
int kt_inspector_open(struct kt_inspector *inspector, struct kt_capture_file *file, unsigned flags,
                      struct kt_error *err);
/* Does the same, without flags, for another description of what lies in the file. */
int kt_inspector_open_part(struct kt_inspector *inspector, struct kt_capture_file *file,
                           const struct kt_capture *capture, struct kt_error *err);
void kt_inspector_close(struct kt_inspector *inspector); /* all zeros is accepted */

/* Adds parts that were not asked for when the inspector was opened. */
int kt_inspector_load(struct kt_inspector *inspector, unsigned flags, struct kt_error *err);
/* Does the work of KT_INSPECT_CUBIN with a cubin that the caller has loaded already, because many
 * captures share it. The image must outlive the inspector. */
int kt_inspector_borrow_cubin(struct kt_inspector *inspector, void *image,
                              const struct kt_cubin *symbols, struct kt_error *err);
/* Fills in `as_loaded` and `calls` from one of a recording's cubins. */
int kt_inspector_learn_cubin(struct kt_inspector *inspector, const struct kt_cubin *symbols,
                             size_t blob, struct kt_error *err);
/* Takes over what the declaration holds, and derives the pointers, types and labels from it. */
int kt_inspector_declare(struct kt_inspector *inspector, const struct kt_declaration *declaration,
                         struct kt_error *err);

/* Reads any range of a buffer's bytes, and checks the chunks that it touches against their digests.
 * Fails if there is no such buffer or range, or if the capture does not hold that phase. */
int kt_inspector_read(const struct kt_inspector *inspector, size_t buffer, enum kt_phase phase,
                      uint64_t offset, void *data, uint64_t size, struct kt_error *err);

/* Returns the framework's tensor that a pointer with this value points into, or NULL. */
const struct kt_tensor_row *kt_inspector_tensor_at(const struct kt_inspector *inspector,
                                                   uint64_t address);

/* Returns a view of a whole buffer, with the type that the mangled name gives it. */
struct kt_view kt_inspector_whole(const struct kt_inspector *inspector, size_t buffer);
/* Measures what the launch changed in a view. Offsets and elements count from the view's start. */
int kt_inspector_change(const struct kt_inspector *inspector, const struct kt_view *view,
                        struct kt_change *change, struct kt_error *err);

#endif
