/* The state that the parts of the recorder share. There is one recorder process for each traced
 * process. It turns the records from the channel into files, and completes them by itself if the
 * application dies. */
#ifndef KT_RECORDER_H
#define KT_RECORDER_H

#include "common/format/channel.h"
#include "common/util/error.h"

struct kt_recorder {
    struct kt_channel *channel;
    const unsigned char *pool;
    char folder[PATH_MAX]; /* the process's folder that takes captures now */
    int folder_fd;         /* that folder */
    bool saves_blocks;     /* true if captures hold only the blocks that they reach */
    bool keeps_snapshot;   /* true under --on-fault */
};

extern struct kt_recorder kt_recorder;

/* The recorder has no stderr, so the tracer prints the warning for it. The warning also becomes a
 * note in the trace. Repeats are dropped. Any thread may call this. */
void kt_recorder_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The free bytes on a folder's disk. A file system that reports no size counts as unlimited. */
uint64_t kt_recorder_free_space(int folder_fd);
/* Shows that the recorder is making progress. An application that waits for the recorder gives up
 * when these calls stop, so every long piece of work must make them. */
void kt_recorder_heartbeat(void);

#endif
