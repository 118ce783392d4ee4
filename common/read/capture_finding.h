/* Finds out why watching captured a launch. The finding is a row of the trace, so only a capture
 * that still lies in its run has one. */
#ifndef KT_CAPTURE_FINDING_H
#define KT_CAPTURE_FINDING_H

#include "common/store/capture_file.h"

/* Returns whether there is a finding. A trace that is missing or damaged gives none, because the
 * capture is of use without it. */
bool kt_capture_finding(const struct kt_capture_file *file, struct kt_finding_row *finding);

#endif
