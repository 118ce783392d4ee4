/* Runs a group's cases in a worker: this same program, started again with the same arguments. A
 * worker that meets a fault or a hang, or dies, is replaced, and the next one goes on from there.
 * One that is stuck is killed first. The process that directs them never starts CUDA. */
#ifndef KT_WORKER_H
#define KT_WORKER_H

#include "replay/worker/worker_context.h"

/* What a case came to. A worker fills it in where the director can see it. */
struct kt_outcome_sheet {
    size_t index;                       /* in the group */
    bool begun;                         /* a worker has been at this case */
    int death;                          /* the wait status of a worker that died at it, or 0 */
    _Alignas(16) unsigned char notes[]; /* the job's own */
};

enum kt_step {
    KT_STEP_DONE,
    KT_STEP_DONE_LAST, /* and the context is spoilt */
    /* The case goes on in a new worker, with its notes as they are. The job must see to it that
       this ends. */
    KT_STEP_AGAIN,
};

struct kt_crew_job {
    char **argv;
    size_t notes_size;   /* pages that are not touched cost nothing */
    size_t cleared;      /* how many bytes of the notes are zero at the start of each case */
    bool survives_death; /* then a case is tried again after it, too */
    /* In a worker. A failure to prepare ends the whole job. */
    int (*prepare)(void *opaque, struct kt_bench *bench, struct kt_error *err);
    enum kt_step (*work)(void *opaque, struct kt_bench *bench, struct kt_outcome_sheet *sheet);
    /* In the director. */
    int (*collect)(void *opaque, const struct kt_group *group, const struct kt_outcome_sheet *sheet,
                   struct kt_error *err);
    void *opaque;
};

/* Whether this process is a worker, and so should call kt_crew_serve(). */
bool kt_crew_is_worker(void);
_Noreturn void kt_crew_serve(const struct kt_crew_job *job, const struct kt_groups *groups);

/* `cases` are indexes in the group, which is groups->items[group]. */
int kt_crew_direct(const struct kt_crew_job *job, const struct kt_groups *groups, size_t group,
                   const size_t *cases, size_t count, struct kt_error *err);

#endif
