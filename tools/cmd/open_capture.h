/* Opens the CAPTURE of a command through the public library. */
#ifndef KT_OPEN_CAPTURE_H
#define KT_OPEN_CAPTURE_H

#include "api/internal.h"

/* Also loads the cubin and the changes into the capture's inspector. The caller ends `*capture`
 * with ktrace_capture_close(), also after a failure. */
int kt_open_capture(const char *target, ktrace_capture **capture, struct kt_error *err);
/* Does the same, and takes a recording too. */
int kt_open_capture_or_recording(const char *target, ktrace_capture **capture,
                                 struct kt_error *err);
/* Fails for a recording. `what` is such as "--as is". */
int kt_refuse_recording(const ktrace_capture *capture, const char *what, struct kt_error *err);

#endif
