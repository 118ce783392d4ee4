/* Copies a journal without its oldest rows, for --keep, or without any, to compact it. */
#ifndef KT_TRIMMING_H
#define KT_TRIMMING_H

#include "common/store/journal.h"

/* Where a journal was last trimmed. All zeros describes one that is still whole. */
struct kt_trim_point {
    bool reached;         /* whether the rows that now follow are kept */
    uint32_t correlation; /* the highest correlation id that was dropped */
    uint64_t last_id;     /* the highest launch id that was dropped */
    uint64_t row_bytes;   /* the size of the launches, events and marks in the journal */
    /* Calls that were kept although their correlation ids are lower, because their threads were
     * slow to send their rows. */
    struct {
        uint32_t items[1024];
        size_t count;
    } late_calls;
};

/* Copies the newest `row_bytes` of rows from the journal at `fd`, and the allocations that were
 * live before them. Names, stacks, notes and findings are all copied. The caller adds the process's
 * record. `point` describes the old journal on entry, and the copy on return. */
int kt_trimming_copy(int fd, uint64_t row_bytes, struct kt_journal *to, struct kt_trim_point *point,
                     struct kt_error *err);
/* Copies only the names, stacks, notes and findings. */
int kt_trimming_copy_without_rows(int fd, struct kt_journal *to, struct kt_error *err);
/* Adds a record to a journal, but leaves out the GPU times of rows that were dropped. */
int kt_trimming_add(struct kt_trim_point *point, struct kt_journal *to,
                    const struct kt_record *record, struct kt_error *err);

#endif
