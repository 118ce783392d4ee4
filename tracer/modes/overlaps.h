/* Notices when capturing or watching a launch kept it from running at the same time as other work,
 * which can hide a race. Each such overlap is a row of the trace's `overlaps` table, and the first
 * of each kind is printed as a note. So is the first with a free, which is the likeliest to be a
 * bug. While watching, only those first ones are stored.
 *
 * What counts is whether the application ordered the two, not whether the GPU would have run them
 * at once this time. Only a prepared process calls these functions. */
#ifndef KT_OVERLAPS_H
#define KT_OVERLAPS_H

#include "tracer/registry/launch.h"

/* These take every launch and event, in the order of their rows and under the link's lock. */
void kt_overlaps_add_launch(const struct kt_call *call, const struct kt_launch *launch);
void kt_overlaps_add_event(const struct kt_event_row *event, const char *name);

/* These three take the link's lock. */

/* Says that a launch of the application's call runs alone, because it is captured or watched. */
void kt_overlaps_isolate(const struct kt_call *call, const struct kt_launch *launch);
/* Says that a launch was held back for other streams, but was then not waited for. */
void kt_overlaps_delay(const struct kt_call *call, const struct kt_launch *launch);
/* Reports an overlap that is lost within a launch's graph, which is run node by node. */
void kt_overlaps_report(enum kt_overlap_kind kind, uint64_t launch);

#endif
