/* Gives the open recording what happens between its launches, copies and memsets: the trace's
 * events, the edges of graphs, and the lifetimes of memory. It also remembers the memory that is
 * alive while no recording is open, with which the next one begins. */
#ifndef KT_RECORDED_EVENTS_H
#define KT_RECORDED_EVENTS_H

#include "common/format/records.h"

/* Takes every record in order. Returns whether nothing else needs this one. */
bool kt_recorded_events_follow(const struct kt_record *record);

#endif
