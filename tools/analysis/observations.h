/* Gathers what ktrace itself saw go wrong in a process: its findings, and its captures whose
 * launches faulted or timed out. It drops what the rest of the trace refutes, and prints nothing.
 */
#ifndef KT_OBSERVATIONS_H
#define KT_OBSERVATIONS_H

#include "common/read/run_view.h"
#include "tools/analysis/pending_launches.h"

#define KT_OBSERVED_TENSORS 6

/* A finding, a capture, or both of them for one launch. */
struct kt_observation {
    /* For a capture with no finding, this is made up. Its kind is one that blames the launch. */
    struct kt_finding_row finding;
    struct kt_launch_row launch, other_launch; /* the id of each is 0 if the trace lacks its row */
    int32_t error;                             /* the CUresult of a captured fault */
    struct kt_tensor_row tensors[KT_OBSERVED_TENSORS]; /* the first of its capture's */
    size_t tensor_count;                               /* of all of them */
    bool captured;
    bool is_from_replay; /* as under --checkpoint and --check */
    bool replaced; /* a later finding is better supported, and names this one as its other launch */
    bool waited;   /* its capture waited for the earlier work on its stream */
    bool waited_for_context; /* and for that on every other stream */
};

/* Start it as all zeros. */
struct kt_observations {
    struct kt_observation *items; /* the best supported first */
    size_t count, capacity;
    uint64_t slow;              /* launches that outlasted --wait, but finished later */
    uint64_t first_slow;        /* the id of the first of them */
    struct kt_strlist warnings; /* a message for each capture that could not be read */
};

/* `pending` has read the trace. End the result with kt_observations_clear(), also after a
 * failure. */
int kt_observations_read(struct kt_observations *list, const struct kt_process_view *process,
                         struct kt_trace *trace, const struct kt_pending_launches *pending,
                         struct kt_error *err);
/* Adds a fault that a replay had and nothing captured. Returns NULL when memory runs out. */
const struct kt_observation *kt_observations_add_replayed_fault(struct kt_observations *list,
                                                                const struct kt_launch_row *launch,
                                                                int32_t error);
void kt_observations_clear(struct kt_observations *list);

#endif
