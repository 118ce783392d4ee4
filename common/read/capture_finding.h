/* Finds out why watching captured a launch, and which overlaps ktrace removed to do so. Both are
 * rows of the trace, so only a capture that still lies in its run has them. */
#ifndef KT_CAPTURE_FINDING_H
#define KT_CAPTURE_FINDING_H

#include "common/store/capture_file.h"

struct kt_removed_overlaps {
    /* At most one of each kind, and one more with a copy, a memset or a free. */
    struct kt_overlap_row items[KT_OVERLAP_KIND_COUNT + 1];
    size_t count;
};

/* Returns whether there is a finding. A trace that is missing or damaged gives none, because the
 * capture is of use without it. The overlaps are those of the launch or, if its process was
 * watched, of any launch. */
bool kt_capture_finding(const struct kt_capture_file *file, struct kt_finding_row *finding,
                        struct kt_removed_overlaps *overlaps);

#endif
