/* Follows a NaN back through a recording: to the operation that wrote it, to the NaN that this got
 * it from, and so on. */
#ifndef KT_NAN_HISTORY_H
#define KT_NAN_HISTORY_H

#include "replay/recording/history.h"

/* Does for a NaN what kt_history_find() does for an element. */
int kt_nan_history_find(struct kt_player *player, const struct kt_history_query *query,
                        struct kt_history *history, struct kt_error *err);

#endif
