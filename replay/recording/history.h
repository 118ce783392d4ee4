/* Finds what wrote one element of a recording's memory, by watching it during a replay. Only
 * with the sanitizer is a write of the value that is there already seen. Addresses are the
 * application's. */
#ifndef KT_HISTORY_H
#define KT_HISTORY_H

#include "replay/access/tracker.h"
#include "replay/recording/player.h"

struct kt_element {
    uint64_t address;
    enum kt_type type;
};

struct kt_history_query {
    size_t operation; /* the history begins at its end */
    struct kt_element element;
    bool follows_nan;
    bool follows_accesses; /* the sanitizer is started; not for a NaN */
    bool is_before_fault;  /* for a NaN: the operation is known to fail, so begin at its start */
};

struct kt_write {
    size_t operation;
    struct kt_element element;
    unsigned char before[8], after[8];
    /* Where the history goes on, if that is elsewhere: a copy's source, or an input that held a
     * NaN. Otherwise its address is 0. */
    struct kt_element source;
    bool is_source_proven; /* it is a copy's, or that NaN alone is enough to give this one */
    bool has_thread;
    struct kt_culprit thread; /* the lowest that wrote any of the element's bytes */
};

enum kt_history_end {
    KT_HISTORY_AT_START,      /* the oldest value was there when its memory was first touched */
    KT_HISTORY_NOT_NAN,       /* so there is nothing to follow */
    KT_HISTORY_NAN_FROM_HOST, /* the last write is an upload or a memset */
    KT_HISTORY_NAN_MADE,      /* the last write is a launch, which needs no NaN in a known input */
};

/* It holds no pointers, so that it can cross to another process. */
struct kt_history_summary {
    enum kt_history_end end;
    unsigned char value[8];   /* of the element that was asked for */
    uint64_t untyped_inputs;  /* of that launch, which could not be searched */
    bool is_before_fault;     /* the launch that was asked for fails, so its end is left out */
    bool inputs_had_nans;     /* though it does not need them */
    bool matches_application; /* the replay, run to its end, does */
};

struct kt_history {
    struct kt_history_summary summary;
    KT_ARRAY(struct kt_write) writes; /* the newest first */
};

/* The caller frees the writes, also after a failure. */
int kt_history_find(struct kt_player *player, const struct kt_history_query *query,
                    struct kt_history *history, struct kt_error *err);

/* The rest is shared with nan_history.h, which serves `follows_nan`. */

/* Reads an element as it is now, in the buffer that holds it during an operation. */
int kt_history_read(struct kt_player *player, size_t operation, struct kt_element element,
                    unsigned char bytes[8], struct kt_error *err);
/* Returns whether a copy, an upload or a memset writes all of an element. For a copy, it gives the
 * element that it comes from. */
bool kt_history_is_transferred(const struct kt_operation_row *row, struct kt_element element,
                               struct kt_element *source);

#endif
