/* Diagnoses every process of a run, and picks the one that explains the run. It prints nothing. */
#ifndef KT_RUN_DIAGNOSIS_H
#define KT_RUN_DIAGNOSIS_H

#include "common/read/rank_groups.h"
#include "tools/analysis/diagnosis.h"

#define KT_DEFAULT_HANG_TIMEOUT (2 * KT_SECOND)

struct kt_run_diagnosis {
    struct kt_run_view view;
    struct kt_diagnosis worst;    /* the one that outranks the others */
    bool any_traced;              /* false if ktrace could work in none of the processes */
    struct kt_strlist unreadable; /* a message for each process whose trace cannot be read */
    /* These cover all the processes that could be read. */
    uint64_t unwatched, freed;
    bool race_hidden, narrowed;
    struct kt_rank_groups job; /* the ranks, by how each fared */
};

/* The diagnosis is valid only during the call. Returning -1 stops the run's diagnosis. */
typedef int kt_diagnosis_visitor(void *opaque, const struct kt_diagnosis *d, struct kt_error *err);

/* Calls `visit` for each process in turn, so that a job of many ranks never has more than two
 * traces open. On a live run it may wait, for up to KT_DEFAULT_HANG_TIMEOUT in all, to tell a hang
 * from a busy GPU. A process that cannot be read is not visited, and fails the run only if all
 * are so. End the result with kt_run_diagnosis_clear(), also after a failure. */
int kt_diagnose_run(struct kt_run_diagnosis *run, const char *path, uint64_t hang_timeout,
                    const struct kt_suppressions *suppressions, kt_diagnosis_visitor *visit,
                    void *opaque, struct kt_error *err);
void kt_run_diagnosis_clear(struct kt_run_diagnosis *run);

#endif
