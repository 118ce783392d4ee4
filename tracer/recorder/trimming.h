/* --keep: copies a journal without its oldest part. */
#ifndef KT_TRIMMING_H
#define KT_TRIMMING_H

#include "common/store/journal.h"

struct kt_trim_point {
    bool made;
    uint32_t correlation; /* the highest that was dropped */
    uint64_t last_id;     /* of the launches that were dropped */
    uint64_t row_bytes;   /* of the launches, events and marks in the journal */
    /* Lower ones that stay: a thread may be slow to send its row. */
    struct {
        uint32_t items[1024];
        size_t count;
    } stragglers;
};

/* Keeps the newest `row_bytes` of launches and events of the journal at `fd`, and the allocations
 * that were live before them. Names and notes stay. The caller adds the process's record. `cut`
 * describes that journal, and afterwards the copy. */
int kt_trimming_copy(int fd, uint64_t row_bytes, struct kt_journal *to, struct kt_trim_point *cut,
                     struct kt_error *err);
/* Adds a record, less what it says of rows before the cut. */
int kt_trimming_add(struct kt_trim_point *cut, struct kt_journal *to,
                    const struct kt_record *record, struct kt_error *err);

#endif
