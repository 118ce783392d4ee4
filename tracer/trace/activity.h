/* Sends the GPU times of launches and transfers, which it reads from CUPTI's activity records. */
#ifndef KT_ACTIVITY_H
#define KT_ACTIVITY_H

#include "common/util/error.h"

int kt_activity_start(struct kt_error *err);
/* Call this once the process has several contexts, between which it could copy. */
void kt_activity_time_peer_copies(void);
/* Sends the times of finished work. Without this, CUPTI delivers only buffers that are full. */
void kt_activity_flush(void);
/* Sends all remaining times. Later flushes do nothing. */
void kt_activity_stop(void);

#endif
