/* Finds what the trace of a capture's process says about how the capture was taken. The capture
 * cannot hold this itself, because some of it is known only after the capture is published. */
#ifndef KT_CAPTURE_NOTES_H
#define KT_CAPTURE_NOTES_H

#include "common/store/capture_file.h"

/* Adds a note for each kind of overlap that capturing the launch, or watching its process, removed.
 * It adds none unless the capture is still in its run, beside a finished trace that can be read. */
int kt_capture_notes_read(const struct kt_capture_file *file, struct kt_strlist *notes,
                          struct kt_error *err);

#endif
