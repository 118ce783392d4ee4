/* Times a recording's work as one CUDA graph, so that the host has no part in it. The graph is a
 * chain: work that overlapped on several streams runs in turn. */
#ifndef KT_GRAPH_TIMING_H
#define KT_GRAPH_TIMING_H

#include "replay/recording/swaps.h"

/* Memory is restored before each sample. A fault or a hang is a failure. */
int kt_time_as_graph(struct kt_player *player, const struct kt_swaps *swaps,
                     struct kt_timing *timing, struct kt_error *err);

#endif
