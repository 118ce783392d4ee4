/* --keep: copies a journal without its oldest part. */
#ifndef KT_TRIMMING_H
#define KT_TRIMMING_H

#include "common/store/journal.h"

struct kt_cut {
    bool made;
    uint32_t correlation; /* the lowest that is kept */
};

/* Leaves out the rows in about the first `bytes` of the journal at `fd`, apart from allocations
 * that were still live there. Names and notes stay. The caller adds the process's record. */
int kt_trimming_copy(int fd, uint64_t bytes, struct kt_journal *to, struct kt_cut *cut,
                     struct kt_error *err);
/* Adds a record, less what it says of rows before the cut. */
int kt_trimming_add(const struct kt_cut *cut, struct kt_journal *to, const struct kt_record *record,
                    struct kt_error *err);

#endif
