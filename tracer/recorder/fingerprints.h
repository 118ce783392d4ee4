/* The file of a run with --digest. On the ring's reader's thread. */
#ifndef KT_FINGERPRINTS_H
#define KT_FINGERPRINTS_H

#include "common/format/schema.h"

void kt_fingerprints_add(const struct kt_fingerprint *row);
void kt_fingerprints_finish(void);

#endif
