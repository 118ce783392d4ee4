/* Accounts for what --on-nan and --on-inf did not check, and for the values that they passed over.
 * An all-clear must name both, and a later finding must not be proven if an unchecked launch may
 * have written its value. The caller has closed the gate, or the process is ending. */
#ifndef KT_NAN_SKIPS_H
#define KT_NAN_SKIPS_H

#include "tracer/registry/launch.h"

enum kt_skip {
    KT_SKIP_NO_FLOATS,
    KT_SKIP_UNTYPED,
    KT_SKIP_MISTYPED,
    KT_SKIP_INDIRECT,
    KT_SKIP_NO_ROOM,
    KT_SKIP_UNFINISHED,
    KT_SKIP_PARTLY_TYPED,
    KT_SKIP_PARTLY_INDIRECT,
    KT_SKIP_WROTE_OUTSIDE,
    KT_SKIP_INTENDED,
    KT_SKIP_NAMED_AS_FILL,
    KT_SKIP_PASSED_ON,
    KT_SKIP_COUNT,
};

/* Call this once for each launch that the mode is given. */
void kt_nan_skips_count_launch(void);
void kt_nan_skips_add(enum kt_skip skip, const struct kt_launch *launch);
/* Notes that a launch was searched only for `size` bytes after each pointer. */
void kt_nan_skips_note_windows(const struct kt_launch *launch, uint64_t size);
/* Describes earlier work that may have written values unseen, or leaves the text empty. */
void kt_nan_skips_describe_writer(const struct kt_launch *launch, char *text, size_t size);
/* Prints a note for each kind of skip, with the names of its kernels. Later calls do nothing. */
void kt_nan_skips_report(void);

#endif
