/* Publishes captures. Each appears first with its inputs alone, then with its outcome, and then,
 * unless it is large, in packed form: each time as a whole new file, by rename. */
#ifndef KT_CAPTURES_H
#define KT_CAPTURES_H

#include "common/format/records.h"
#include "common/util/error.h"

/* All from the thread that reads the ring. */
/* `packing` makes each capture under 1 GiB a file of its own. */
int kt_captures_start(bool packing, struct kt_error *err);
/* Takes the records from KT_RECORD_TRANSIENT on. */
void kt_captures_add(const struct kt_record *record);
void kt_captures_finish(void);

#endif
