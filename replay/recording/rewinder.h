/* Runs a recording backwards. The chunks that a window of operations changes are stashed as those
 * run, and put back one operation at a time. Before the window, it plays from the start again. */
#ifndef KT_REWINDER_H
#define KT_REWINDER_H

#include "replay/recording/changes.h"

/* The caller sets the player, and traces the changes of the operations that it will undo. */
struct kt_rewinder {
    struct kt_player *player;
    struct kt_changes changes;
    struct kt_stash stash;
    size_t first, next; /* the window's first operation; memory is as it was before `next` */
    uint64_t position;  /* the end of the stashed chunks of the operations before that */
};

/* These leave memory as it is after an operation, or before it. They are quick when they are given
 * the operations in falling order. */
int kt_rewinder_reach_end_of(struct kt_rewinder *rewinder, size_t operation, struct kt_error *err);
int kt_rewinder_reach_start_of(struct kt_rewinder *rewinder, size_t operation,
                               struct kt_error *err);
/* Says that memory was changed behind its back. */
void kt_rewinder_forget(struct kt_rewinder *rewinder);
void kt_rewinder_free(struct kt_rewinder *rewinder);

#endif
