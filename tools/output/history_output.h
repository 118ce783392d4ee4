/* Writes the history of an element, as text and as JSON. */
#ifndef KT_HISTORY_OUTPUT_H
#define KT_HISTORY_OUTPUT_H

#include "common/read/recorded_launch.h"
#include "replay/recording/history.h"

struct kt_history_view {
    const struct kt_inspector *inspector; /* of the recording */
    const struct kt_recording_index *index;
    struct kt_history_query query;
    struct kt_tensor_row tensor; /* that the element was named by */
    struct kt_history history;
    struct kt_error no_threads; /* why the accesses were not followed, though that was wanted */
};

void kt_history_print(const struct kt_history_view *view);
void kt_history_json(const struct kt_history_view *view);

#endif
