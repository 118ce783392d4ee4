/* A bounded queue with its own worker threads. An item is a struct whose first member is a struct
 * kt_work_item; the work function owns each item that it is given. */
#ifndef KT_WORK_QUEUE_H
#define KT_WORK_QUEUE_H

#include <pthread.h>

#include "common/util/base.h"
#include "common/util/error.h"

#define KT_WORK_QUEUE_THREADS 16

struct kt_work_item {
    struct kt_work_item *next;
};

struct kt_work_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_room;
    struct kt_work_item *first, *last;
    size_t length, limit;
    bool closed;
    void (*work)(struct kt_work_item *item);
    pthread_t threads[KT_WORK_QUEUE_THREADS];
    size_t thread_count;
};

/* Starts threads that call `work` on each item, oldest first. */
int kt_work_queue_start(struct kt_work_queue *queue, size_t threads, size_t limit,
                        void (*work)(struct kt_work_item *item), struct kt_error *err);
/* Adds an item. Waits first while the queue holds `limit` items. */
void kt_work_queue_push(struct kt_work_queue *queue, struct kt_work_item *item);
/* Waits until every item is done, and ends the threads. */
void kt_work_queue_finish(struct kt_work_queue *queue);

#endif
