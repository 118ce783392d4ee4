/* Decides which launches are selected. The selection can be replaced while the program runs,
 * because it is kept apart from what the process has prepared.
 *
 * Matching a kernel's name can be slow, so the answer is cached in the name's entry, together with
 * the generation of the selection that gave it. A replacement starts a new generation, and each
 * name is then matched again at its next launch. The link's lock guards the selection. */
#ifndef KT_SELECTOR_H
#define KT_SELECTOR_H

#include "tracer/core/state.h"
#include "tracer/registry/launch.h"

/* Replaces the selection with the --kernel, --nth, --launch, --every and --all of `selectors`, or
 * with nothing if that is NULL. All other options, such as the mode, --count, --distinct,
 * --nvtx and --at, keep the values that the process started with. Launches that are already
 * selected stay selected.
 *
 * Any thread may call this, but not under the link's lock. It fails if the process is not prepared
 * for captures. */
int kt_selector_replace(const struct kt_options *selectors, struct kt_error *err);

/* The caller of the next five functions holds the link's lock. */

/* Sets kt_tracer.in_block. A block wants every kernel but those of --exclude and collectives, and
 * each of their launches is selected without being offered. The selection returns at its end. */
void kt_selector_set_block(bool open);

/* Returns true when the selection is known not to want a name. This is all that most launches ask.
 * Before the first selection every name counts as rejected, since both numbers start at 0. */
static inline bool kt_selector_has_rejected(const struct kt_kernel_name_entry *entry)
{
    return entry->rejected_in == kt_tracer.selection_generation;
}

/* Returns whether the selection wants any launches of a name, and caches the answer. */
bool kt_selector_wants_kernel(struct kt_kernel_name_entry *entry);
/* Returns whether the selection wants this launch of a wanted kernel. Offer each launch once,
 * because some selections mean only the first that they are offered of each kernel. */
bool kt_selector_wants_launch(const struct kt_launch *launch);
/* Returns whether the selection has a --kernel. */
bool kt_selector_names_kernels(void);

/* These two take the locks that they need. */

/* Returns whether the selection rules out all later launches of the kernels that it was offered. */
bool kt_selector_is_past(void);
/* Warns if the selection captured nothing, or names a launch that never came. `found` is whether
 * the mode found a launch to blame. */
void kt_selector_warn(uint64_t captures, bool found, bool checked);

#endif
