/* The order in which work runs. Work runs inside the call that queues it, unless something holds up
 * its stream: a kernel that spins, a wait for another stream, or a host function. It then stays in
 * one list, and runs during a later call. A missing wait therefore gives a wrong result here too.
 *
 * A host function runs only once the host waits or polls, because it may itself wait for the thread
 * that queued it. The legacy stream does not synchronise with other streams. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

struct job {
    struct job *next;
    struct standin_point place, after;
    struct standin_work work;
    uint64_t started;
    struct standin_record record;
};

enum outcome { FINISHED, FAULTED, YIELDED };
enum host_functions { HOLD_HOST_FUNCTIONS, RUN_HOST_FUNCTIONS };

/* Jobs that are in the list run under this lock. While the list is empty, no call takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct job *) jobs;
static atomic_uint_fast64_t last_ticket;

static _Thread_local struct {
    uint64_t started;
    bool yielded;
} running;

struct standin_point standin_end_of_stream(CUstream stream)
{
    return (struct standin_point){ .context = standin_context(),
                                   .stream = stream ? stream : CU_STREAM_LEGACY,
                                   .ticket = last_ticket };
}

struct standin_point standin_end_of_context(CUcontext context)
{
    return (
        struct standin_point){ .context = context, .every_stream = true, .ticket = last_ticket };
}

bool standin_yield(unsigned milliseconds)
{
    running.yielded = standin_now() - running.started < milliseconds * KT_MILLISECOND;
    return running.yielded;
}

static enum outcome attempt(const struct standin_work *work, CUcontext context, uint64_t started)
{
    running.started = started;
    running.yielded = false;
    if (!context->fault && !standin_perform(work))
        context->fault = CUDA_ERROR_ILLEGAL_ADDRESS; /* the next call reports it */
    if (context->fault)
        return FAULTED;
    return running.yielded ? YIELDED : FINISHED;
}

static bool is_reached(struct standin_point point)
{
    for (const struct job *job = jobs; job && job->place.ticket <= point.ticket; job = job->next)
        if (job->place.context == point.context &&
            (point.every_stream || job->place.stream == point.stream))
            return false;
    return true;
}

/* Returns true when the job is over. The record of a job that faults never gets its times. */
static bool try_job(struct job *job, enum host_functions host_functions)
{
    struct standin_point before = job->place;
    before.ticket--;
    if (job->place.context->fault)
        return true;
    if (!is_reached(before) || !is_reached(job->after) ||
        (job->work.node.type == CU_GRAPH_NODE_TYPE_HOST && host_functions == HOLD_HOST_FUNCTIONS))
        return false;
    if (!job->started)
        job->started = standin_now();
    enum outcome outcome = attempt(&job->work, job->place.context, job->started);
    if (outcome == FINISHED)
        standin_record_end(job->record, job->started);
    return outcome != YIELDED;
}

static void advance(enum host_functions host_functions)
{
    for (struct job *job = jobs, *previous = NULL, *next; job; job = next) {
        next = job->next;
        if (!try_job(job, host_functions)) {
            previous = job;
            continue;
        }
        if (previous)
            previous->next = next;
        else
            jobs = next;
        free(job);
    }
}

static void defer(CUstream stream, const struct standin_work *work, struct standin_point after,
                  uint64_t started)
{
    struct job *job = malloc(sizeof(*job));
    if (!job)
        abort();
    pthread_mutex_lock(&lock);
    last_ticket++;
    *job = (struct job){ .place = standin_end_of_stream(stream),
                         .after = after,
                         .work = *work,
                         .started = started,
                         .record = standin_record_begin(work) };
    standin_keep(&job->work);
    struct job *last = jobs;
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = job;
    else
        jobs = job;
    advance(HOLD_HOST_FUNCTIONS);
    pthread_mutex_unlock(&lock);
}

void standin_enqueue(CUstream stream, const struct standin_work *work)
{
    if (jobs || work->node.type == CU_GRAPH_NODE_TYPE_HOST) {
        defer(stream, work, (struct standin_point){ 0 }, 0);
        return;
    }
    uint64_t started = standin_now();
    enum outcome outcome = attempt(work, standin_context(), started);
    if (outcome == FINISHED)
        standin_record_finished(work, started);
    else if (outcome == YIELDED)
        defer(stream, work, (struct standin_point){ 0 }, started);
}

void standin_enqueue_wait(CUstream stream, struct standin_point point)
{
    if (jobs)
        defer(stream, &(struct standin_work){ .node.type = CU_GRAPH_NODE_TYPE_EMPTY }, point, 0);
}

bool standin_has_reached(struct standin_point point)
{
    if (!jobs)
        return true;
    pthread_mutex_lock(&lock);
    advance(RUN_HOST_FUNCTIONS);
    bool reached = is_reached(point);
    pthread_mutex_unlock(&lock);
    return reached;
}

void standin_await(struct standin_point point)
{
    for (uint64_t since = kt_steady_clock(); !standin_has_reached(point);)
        kt_poll_pause(since);
}

void standin_synchronize(struct standin_point point)
{
    standin_await(point);
    standin_drain();
}
