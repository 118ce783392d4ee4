/* Makes rows for NVTX calls. Programs often open a range before they start CUDA, when there is no
 * recorder yet, so the first marks are kept here until there is one. */
#ifndef KT_MARKS_H
#define KT_MARKS_H

#include "common/format/schema.h"

/* Adds the time and the thread to a mark, and sends or keeps it. Any thread of any process may call
 * this, whether or not it is traced. */
void kt_marks_add(struct kt_mark *mark);
/* Sends the marks that were kept. Call it once the link is open and kt_tracer.pid is set. */
void kt_marks_send_early(void);

#endif
