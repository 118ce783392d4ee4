/* A line of progress on stderr. It is drawn only in a program that has called kt_progress_enable(),
 * only while that program has the terminal, and only once the work has taken a while. Library code
 * can therefore report progress without printing anything by itself. */
#ifndef KT_PROGRESS_H
#define KT_PROGRESS_H

#include "common/util/base.h"

struct kt_progress {
    const char *what;
    uint64_t total, done, next_update;
    bool shown;
    bool counts; /* the numbers count things, and are not sizes in bytes */
};

void kt_progress_enable(void);

struct kt_progress kt_progress_begin(const char *what, uint64_t total_bytes);
void kt_progress_add(struct kt_progress *progress, uint64_t bytes); /* NULL is accepted */
void kt_progress_end(struct kt_progress *progress);

#endif
