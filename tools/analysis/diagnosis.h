/* Works out what went wrong in one process, from its trace and its captures. It prints nothing.
 *
 * A cause is observed when a capture or a finding names the launch. Otherwise it is inferred from
 * the calls that failed and the launches that did not finish, and is then only suspected. A process
 * in which nothing is found has the cause `none` only if it has no blind spot. */
#ifndef KT_DIAGNOSIS_H
#define KT_DIAGNOSIS_H

#include "tools/analysis/checked.h"
#include "tools/analysis/observations.h"
#include "tools/analysis/stale_pointers.h"

/* A later kind outranks an earlier one, because it tends to bring the earlier ones about: a fault
 * in one process leaves its peers hanging, until they are killed. */
enum kt_failure_kind {
    KT_FAILURE_NONE,
    KT_FAILURE_UNKNOWN, /* nothing was found, but too much went unseen for an all-clear */
    KT_FAILURE_KILLED,
    KT_FAILURE_HANG,
    KT_FAILURE_INF,
    KT_FAILURE_NAN,
    KT_FAILURE_UNINITIALISED, /* these four are in the order of enum kt_bug */
    KT_FAILURE_RACE,
    KT_FAILURE_USE_AFTER_FREE,
    KT_FAILURE_OVERRUN,
    KT_FAILURE_FAULT
};
const char *kt_failure_kind_name(enum kt_failure_kind cause);

/* Why a run cannot be given an all-clear. */
enum kt_blind_spot {
    KT_BLIND_NONE,
    KT_BLIND_NOTHING_CHECKED,
    KT_BLIND_WATCH_STOPPED,
    KT_BLIND_CHECK_INCOMPLETE,
    KT_BLIND_ROWS_DROPPED,
    KT_BLIND_RECORDING_STOPPED,
    KT_BLIND_UNTRACED,
    KT_BLIND_UNREADABLE, /* the trace of another process; only a run's diagnosis says this */
};
/* Returns a clause for people, or NULL for KT_BLIND_NONE. */
const char *kt_blind_spot_text(enum kt_blind_spot blind_spot);

struct kt_diagnosis {
    const struct kt_process_view *process;
    struct kt_trace *trace;
    struct kt_pending_launches pending;
    struct kt_observations observations;
    struct kt_stale_pointers stale;
    uint64_t now; /* when the trace was read, or when the process ended; 0 if that is not known */

    enum kt_failure_kind cause;
    uint64_t time;               /* when the cause arose */
    struct kt_launch_row launch; /* the failing or the likeliest launch; its id is 0 if none is */
    const struct kt_observation *observed; /* the one that gives the cause, or NULL */
    int32_t error;                         /* the CUresult of a fault, or 0 if it is not known */

    struct kt_checked checked;
    const struct kt_check_finding *bug; /* the one of those that gives the cause, or NULL */

    enum kt_blind_spot blind_spot; /* set whatever the cause is */
    uint64_t unwatched;            /* launches that should have been watched, but were not */
    const char *only_kernel;       /* the bare name that all unfinished launches share, or NULL */
};

/* A launch that has been next on its stream for `hang_timeout` nanoseconds counts as a hang. End
 * the diagnosis with kt_diagnosis_clear(), also after a failure. */
int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process,
                uint64_t hang_timeout, struct kt_error *err);
/* Adds what --check found, if the process was run with it. */
int kt_diagnosis_add_check(struct kt_diagnosis *d, const struct kt_suppressions *suppressions,
                           struct kt_error *err);
void kt_diagnosis_clear(struct kt_diagnosis *d);

/* Whether the application is still running, as opposed to only its recorder. */
bool kt_diagnosis_is_live(const struct kt_diagnosis *d);
/* Whether ktrace saw the launch fail, as opposed to suspecting it. */
bool kt_diagnosis_is_proven(const struct kt_diagnosis *d);
/* Whether a hang is put down to the body of the oldest unfinished conditional node, because the
 * pending launches may only be waiting for it. */
bool kt_diagnosis_suspects_hung_body(const struct kt_diagnosis *d);
/* Returns the pointer into freed memory that makes its launch the likeliest cause of an inferred
 * fault, or NULL. */
const struct kt_stale_pointer *kt_diagnosis_stale_cause(const struct kt_diagnosis *d);
/* Whether ktrace's own memory may have moved allocations of this kind, in a process that faulted or
 * was watched for faults. A stray access from them may then have started or stopped faulting. */
bool kt_diagnosis_may_have_moved(const struct kt_diagnosis *d, enum kt_memory memory);
/* For how many nanoseconds a stream has made no progress; 0 when the trace cannot tell. */
uint64_t kt_diagnosis_pending_time(const struct kt_diagnosis *d,
                                   const struct kt_pending_stream *stream);
/* Whether `a` explains a run better than `b`: it has the graver cause, or else the better evidence,
 * or else the earlier one. */
bool kt_diagnosis_outranks(const struct kt_diagnosis *a, const struct kt_diagnosis *b);
/* Returns whether a live process has unfinished launches, and no GPU times to tell if they move. */
bool kt_diagnosis_may_hide_hang(const struct kt_diagnosis *d);

#endif
