/* --keep: copies a journal without its oldest part. */
#ifndef KT_TRIMMING_H
#define KT_TRIMMING_H

#include "common/store/journal.h"

/* Leaves out the rows in about the first `bytes` of the journal at `fd`, apart from allocations
 * that were still live there. Names and notes stay. The caller adds the process's record. */
int kt_trimming_copy(int fd, uint64_t bytes, struct kt_journal *to, struct kt_error *err);

#endif
