/* The measurements of a search, in a file that grows by a line for each, so that the search can be
 * resumed. A line is found by the identity of all that it depends on, and so is never stale. */
#ifndef KT_TUNE_JOURNAL_H
#define KT_TUNE_JOURNAL_H

#include "replay/tune/tuning.h"

#define KT_TUNE_JOURNAL_FILE "journal.txt"

/* All zeros is closed. */
struct kt_tune_journal {
    FILE *file;
    KT_ARRAY(struct kt_measurement) measurements;
    size_t inherited; /* how many of them are from earlier searches */
    struct kt_map by_identity;
};

/* Close it also after a failure. Lines that are not whole are passed over. */
int kt_tune_journal_open(struct kt_tune_journal *journal, const char *folder, struct kt_error *err);
/* Fills in a result from the line with its identity. Returns false if there is none. */
bool kt_tune_journal_find(const struct kt_tune_journal *journal, struct kt_tune_result *result);
int kt_tune_journal_add(struct kt_tune_journal *journal, const struct kt_tune_result *result,
                        struct kt_error *err);
void kt_tune_journal_close(struct kt_tune_journal *journal);

#endif
