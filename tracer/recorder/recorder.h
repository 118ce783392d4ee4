/* The recorder: one process for each traced one. It turns what comes over the channel into files,
 * and finishes alone when the application dies. */
#ifndef KT_RECORDER_H
#define KT_RECORDER_H

#include "common/format/channel.h"
#include "common/util/error.h"

struct kt_recorder {
    struct kt_channel *channel;
    const unsigned char *pool;
    char folder[PATH_MAX]; /* of the process */
    bool keeps_snapshot;   /* for --on-fault */
};

extern struct kt_recorder kt_recorder;

/* Reaches the user through the application's stderr, and the trace's notes. Any thread. */
void kt_recorder_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Tells a waiting application that work goes on. */
void kt_recorder_beat(void);

#endif
