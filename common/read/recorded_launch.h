/* One launch of a recording, with what its arguments point to. It needs no GPU, and so knows the
 * places and types of its memory but not the contents. */
#ifndef KT_RECORDED_LAUNCH_H
#define KT_RECORDED_LAUNCH_H

#include "common/read/recording.h"
#include "common/read/views.h"

/* It must not be copied, since the inspector points into it. */
struct kt_recorded_launch {
    struct kt_capture capture; /* its buffers are those that were live, and have no bytes */
    struct kt_inspector inspector;
    /* The framework's tensors, and then one for each other pointer of known type, which runs to the
     * end of its buffer. A pointer to constants has the role of an input. */
    KT_ARRAY(struct kt_tensor_row) tensors;
    size_t untyped_pointers; /* those that are in none of these */
};

/* The file must outlive the launch. End it with kt_recorded_launch_close(), also after a failure.
 */
int kt_recorded_launch_open(struct kt_recorded_launch *launch, struct kt_capture_file *file,
                            const struct kt_recording_index *index, size_t operation,
                            struct kt_error *err);
/* Gives the inspector the launch's cubin, which the search for its source needs. */
int kt_recorded_launch_load_cubin(struct kt_recorded_launch *launch,
                                  const struct kt_recording_index *index, size_t operation,
                                  struct kt_error *err);
/* Lists the tensors again, after the inspector has learned more names and types. */
int kt_recorded_launch_list_tensors(struct kt_recorded_launch *launch, struct kt_error *err);
/* Returns the tensor with an element at an address, or NULL. Of several, it prefers one that may be
 * an input, or an output, and then the one that starts nearest below. */
const struct kt_tensor_row *kt_recorded_launch_tensor_at(const struct kt_recorded_launch *launch,
                                                         uint64_t address, bool is_input);
void kt_recorded_launch_close(struct kt_recorded_launch *launch);

/* Returns a view as a contiguous tensor. */
struct kt_tensor_row kt_tensor_as_row(const struct kt_capture *capture,
                                      const struct kt_tensor *tensor);

#endif
