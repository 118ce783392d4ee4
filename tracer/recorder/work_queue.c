#include "tracer/recorder/work_queue.h"

#include <string.h>

static struct kt_work_item *pop(struct kt_work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->closed)
        pthread_cond_wait(&queue->has_work, &queue->lock);
    struct kt_work_item *item = queue->first;
    if (item) {
        queue->first = item->next;
        if (queue->length-- == queue->limit)
            pthread_cond_broadcast(&queue->has_room);
    }
    pthread_mutex_unlock(&queue->lock);
    return item;
}

static void *serve(void *opaque)
{
    struct kt_work_queue *queue = opaque;
    for (struct kt_work_item *item; (item = pop(queue));)
        queue->work(item);
    return NULL;
}

int kt_work_queue_start(struct kt_work_queue *queue, size_t threads, size_t limit,
                        void (*work)(struct kt_work_item *item), struct kt_error *err)
{
    *queue = (struct kt_work_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .has_work = PTHREAD_COND_INITIALIZER,
                                     .has_room = PTHREAD_COND_INITIALIZER,
                                     .limit = limit,
                                     .work = work };
    for (; queue->thread_count < threads; queue->thread_count++) {
        int result = pthread_create(&queue->threads[queue->thread_count], NULL, serve, queue);
        if (result)
            return kt_fail_unavailable(err, "the recorder cannot start a thread: %s",
                                       strerror(result));
    }
    return 0;
}

void kt_work_queue_push(struct kt_work_queue *queue, struct kt_work_item *item)
{
    item->next = NULL;
    pthread_mutex_lock(&queue->lock);
    while (queue->length >= queue->limit)
        pthread_cond_wait(&queue->has_room, &queue->lock);
    if (queue->first)
        queue->last->next = item;
    else
        queue->first = item;
    queue->last = item;
    queue->length++;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
}

void kt_work_queue_finish(struct kt_work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_cond_broadcast(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
    while (queue->thread_count)
        pthread_join(queue->threads[--queue->thread_count], NULL);
}
