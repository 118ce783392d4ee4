/* NVTX's calls as rows of the trace. Programs often open a range before they start CUDA, when there
 * is no recorder yet, so the first marks wait here for it. */
#ifndef KT_MARKS_H
#define KT_MARKS_H

#include "common/format/schema.h"

/* Adds the time and the thread. On any thread, in any process, traced or not. */
void kt_marks_add(struct kt_mark *mark);
/* Once the link is open and kt_tracer.pid is set. */
void kt_marks_send_early(void);

#endif
