/* The mode of --digest, which captures nothing and sends a fingerprint of each selected launch for
 * `ktrace diff`. A fingerprint is a hash of the launch's scalars, and sums of the memory that its
 * pointers lead to. common/format/region.h describes those sums. */
#ifndef KT_MODES_DIGEST_H
#define KT_MODES_DIGEST_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_digest_mode;

#endif
