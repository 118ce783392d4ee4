/* Decides which launches the options select, and explains a selection that captured nothing.
 * Selectors intersect, and none of them changes how launches are numbered. */
#ifndef KT_SELECTION_H
#define KT_SELECTION_H

#include "common/config/options.h"
#include "common/cuda/names.h"

/* Returns whether `query`, a value of --kernel, matches the name. */
bool kt_selection_names(const char *query, const struct kt_name *name);
bool kt_selection_wants_kernel(const struct kt_options *options, const struct kt_name *name);
/* A collective waits for other processes, so it cannot be replayed alone, and holding it up holds
 * them all up. Such a kernel is wanted only when it is asked for by name. */
bool kt_selection_skips_collective(const struct kt_options *options, const struct kt_name *name);
/* Decides on a launch of a wanted kernel that is inside the NVTX range and at the place, if those
 * are named. `first` is whether it is the kernel's first such launch. */
bool kt_selection_wants_launch(const struct kt_options *options, uint64_t id, uint64_t nth,
                               bool first);
/* Returns whether --nth or --launch rules out every later launch of a kernel that has come this
 * far. */
bool kt_selection_is_past(const struct kt_options *options, uint64_t id, uint64_t nth);
bool kt_selection_wants_rank(const struct kt_options *options, int32_t rank);

struct kt_kernel_tally {
    const struct kt_name *name;
    uint64_t launches;
};

/* Explains a selection that captured nothing, given every kernel that ran. */
void kt_selection_explain(const struct kt_options *options, const struct kt_kernel_tally *kernels,
                          size_t count, struct kt_error *explanation);

/* Warns of a selection that captured nothing, or of a list that names a launch that never came, and
 * says what --exclude left out. `found` is whether watching found a launch, and `checked` whether
 * it checked any. `scope` follows "nothing was captured", and may be empty. */
void kt_selection_warn(const struct kt_options *options, const struct kt_kernel_tally *kernels,
                       size_t count, uint64_t captures, bool found, bool checked,
                       const char *scope);

#endif
