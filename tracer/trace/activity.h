/* GPU times, from CUPTI's activity records. */
#ifndef KT_ACTIVITY_H
#define KT_ACTIVITY_H

#include "common/util/error.h"

int kt_activity_start(struct kt_error *err);
/* Passes on the records of finished work. CUPTI by itself delivers only buffers that are full. */
void kt_activity_flush(void);
/* Passes on all that there is, for the last time. */
void kt_activity_stop(void);

#endif
