/* Publishes captures. A capture appears first with its inputs alone, then with its outcome and
 * outputs, and then, unless it is large, in packed form. Each form is a whole new file that is
 * renamed into place, so a kill at any time leaves a valid capture.
 *
 * Only the thread that reads the ring calls these functions. */
#ifndef KT_CAPTURES_H
#define KT_CAPTURES_H

#include "common/format/records.h"
#include "common/util/error.h"

/* With `packing`, each capture under 1 GiB becomes a self-contained file. */
int kt_captures_start(bool packing, struct kt_error *err);
/* Takes the records from KT_RECORD_TRANSIENT on, apart from fingerprints. */
void kt_captures_add(const struct kt_record *record);
/* Waits until every capture is published, and removes the chunk files that none of them needs.
 * kt_captures_start() may follow, for another folder. */
void kt_captures_finish(void);

#endif
