/* Runs a stretch of a recording several times from one state, and compares what the runs leave in
 * memory and give the host. */
#ifndef KT_TRIALS_H
#define KT_TRIALS_H

#include "replay/access/footprint.h"
#include "replay/recording/changes.h"

struct kt_download_sum {
    size_t operation;
    uint64_t hash;
    uint64_t nans; /* how many of its 32-bit words are not finite as floats */
};

/* All zeros is empty. */
struct kt_trial_outcome {
    KT_ARRAY(struct kt_digest) chunks;
    /* In the order of the recording, and then one for each chunk that the host can read in place.
     */
    KT_ARRAY(struct kt_download_sum) downloads;
    bool out_of_memory;
};

/* The caller sets the player, and leaves the rest zero. */
struct kt_trials {
    struct kt_player *player;
    KT_ARRAY(struct kt_chunk_change) chunks;
    KT_ARRAY(struct kt_scan_job) jobs;
    struct kt_stash stash;
    size_t placed;
};

/* Keeps a copy of all memory on the GPU, and puts it back. */
int kt_trials_save(struct kt_trials *trials, struct kt_error *err);
int kt_trials_restore(struct kt_trials *trials, struct kt_error *err);
/* These enclose a run. After a fault the outcome has no chunks. */
void kt_trials_begin(struct kt_trials *trials, struct kt_trial_outcome *outcome);
int kt_trials_end(struct kt_trials *trials, struct kt_trial_outcome *outcome, struct kt_error *err);
/* Sets the bytes of a footprint. */
int kt_trials_fill(struct kt_trials *trials, const struct kt_footprint *bytes, unsigned char value,
                   struct kt_error *err);
void kt_trials_free(struct kt_trials *trials);

bool kt_trial_downloads_equal(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b);
bool kt_trial_outcomes_equal(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b);
/* Returns whether a chunk or a download is one thing in both of the runs `a`, and another in both
 * of the runs `b`. */
bool kt_trial_outcomes_split(const struct kt_trial_outcome a[2],
                             const struct kt_trial_outcome b[2]);
void kt_trial_outcomes_free(struct kt_trial_outcome *outcomes, size_t count);

#endif
