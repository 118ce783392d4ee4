/* --record: one recording of all GPU work from the first selected launch to the last.
 *
 * Whether a selected launch is the last is often not known. The recording is then published when
 * the next launch is not selected, goes on unpublished, and is published again if another is. It
 * ends before any work that it cannot hold, so that what it has can always be replayed. */
#ifndef KT_RECORD_H
#define KT_RECORD_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_record_mode;

/* These enclose a block that is recorded. The caller has closed the gate. */
void kt_record_begin_block(void);
void kt_record_end_block(void);

#endif
