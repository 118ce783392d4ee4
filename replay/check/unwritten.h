/* Finds reads of bytes that nothing has written. Libraries read padding all the time, so such a
 * read is a bug only if other contents there change what the host gets. */
#ifndef KT_UNWRITTEN_H
#define KT_UNWRITTEN_H

#include "replay/check/checker.h"

/* Takes each operation in order. `may_suspect` is false if its reads have been blamed otherwise. */
void kt_unwritten_follow(struct kt_checker *checker, size_t operation,
                         const struct kt_footprint *footprint, bool may_suspect);
/* Proves or clears the suspects. A fault with other contents proves one, and ends the replays. */
int kt_unwritten_prove(struct kt_checker *checker, struct kt_error *err);

#endif
