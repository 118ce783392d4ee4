/* One line of progress on stderr: only on a terminal, and only once work has taken a while. */
#ifndef KT_PROGRESS_H
#define KT_PROGRESS_H

#include "common/util/base.h"

struct kt_progress {
    const char *what;
    uint64_t total, done, next_update;
    bool shown;
    bool counts; /* things, not bytes */
};

struct kt_progress kt_progress_begin(const char *what, uint64_t total_bytes);
void kt_progress_add(struct kt_progress *progress, uint64_t bytes); /* NULL is accepted */
void kt_progress_end(struct kt_progress *progress);

#endif
