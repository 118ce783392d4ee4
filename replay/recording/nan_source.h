/* Finds out where a launch got a NaN from. ktrace does not see what a launch reads, and memory is
 * full of NaNs that nothing uses. So it replaces NaNs in the launch's inputs by numbers, runs the
 * launch again, and sees whether the NaN still comes out. */
#ifndef KT_NAN_SOURCE_H
#define KT_NAN_SOURCE_H

#include "replay/recording/history.h"
#include "replay/recording/rewinder.h"

bool kt_is_nan(enum kt_type type, const void *bytes);

/* `write` is a launch, after which the element is a NaN. Memory is as it was before that launch,
 * and is left so. *wrote is false if the NaN was there already and the launch leaves it alone.
 * Otherwise this fills in the write's source, and what the summary says of the launch. */
int kt_nan_source_find(struct kt_rewinder *rewinder, struct kt_write *write,
                       struct kt_history_summary *summary, bool *wrote, struct kt_error *err);

#endif
