/* Writes the fingerprints of a run with --digest. The file is begun at the first row, and an error
 * is reported once, at the end. Only the thread that reads the ring calls these functions. */
#ifndef KT_FINGERPRINTS_H
#define KT_FINGERPRINTS_H

#include "common/format/records.h"

void kt_fingerprints_add(const struct kt_record *record);
void kt_fingerprints_finish(void);

#endif
