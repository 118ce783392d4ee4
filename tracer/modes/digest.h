/* The mode of --digest, which captures nothing and sends a fingerprint of each selected launch for
 * `ktrace diff`. The digest kernel sums a hash of every word before the launch and after it. The
 * first sum stands for the launch's inputs, and the difference between the two for what it wrote.
 */
#ifndef KT_MODES_DIGEST_H
#define KT_MODES_DIGEST_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_digest_mode;

#endif
