/* Works out what went wrong in one process, from its trace and its captures. It prints nothing.
 *
 * A cause is observed when a capture or a finding names the launch. Otherwise it is inferred from
 * the calls that failed and the launches that did not finish, and is then only suspected. */
#ifndef KT_DIAGNOSIS_H
#define KT_DIAGNOSIS_H

#include "common/read/run_view.h"
#include "tools/analysis/freed.h"
#include "tools/analysis/pending_launches.h"

#define KT_STALE_LIMIT 16

/* A later kind outranks an earlier one, because it tends to bring the earlier ones about: a fault
 * in one process leaves its peers hanging, until they are killed. */
enum kt_failure_kind {
    KT_FAILURE_NONE,
    KT_FAILURE_KILLED,
    KT_FAILURE_HANG,
    KT_FAILURE_NAN,
    KT_FAILURE_FAULT
};
const char *kt_failure_kind_name(enum kt_failure_kind cause);

/* Eight bytes in the arguments of an unfinished launch that point into freed memory. */
struct kt_stale_pointer {
    struct kt_launch_row launch;
    uint32_t argument, offset;
    bool declared; /* false inside a struct, where the bytes may be left over in padding */
    uint64_t address;
    struct kt_free free;
};

struct kt_diagnosis {
    const struct kt_process_view *process;
    struct kt_trace *trace;
    struct kt_pending_launches pending;
    struct kt_strlist warnings; /* a message for each capture that could not be read */
    uint64_t now; /* when the trace was read, or when the process ended; 0 if that is not known */

    enum kt_failure_kind cause;
    uint64_t time;               /* when the cause arose */
    struct kt_launch_row launch; /* the failing or the likeliest launch; its id is 0 if none is */
    uint64_t observed_id;        /* the launch that a capture or a finding names, or 0 */
    bool waited_for_context;     /* that capture waited for the earlier work on every stream */
    int32_t error;               /* the CUresult of a fault */
    /* The finding of a NaN or an infinity, or NULL. It is borrowed from the trace. */
    const struct kt_finding_row *finding;

    const char *only_kernel; /* the bare name that all unfinished launches share, or NULL */
    KT_ARRAY(struct kt_stale_pointer) stale; /* at most KT_STALE_LIMIT; declared pointers first */
    uint64_t stale_count;                    /* how many were found in all */
    uint64_t unchecked; /* unfinished launches that are too old for their pointers to be checked */
};

/* A launch that has been next on its stream for `hang_timeout` nanoseconds counts as a hang. End
 * the diagnosis with kt_diagnosis_clear(), also after a failure. */
int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process,
                uint64_t hang_timeout, struct kt_error *err);
void kt_diagnosis_clear(struct kt_diagnosis *d);

/* Whether ktrace saw the launch fail, as opposed to suspecting it. */
bool kt_diagnosis_is_proven(const struct kt_diagnosis *d);
/* For how many nanoseconds a stream has made no progress; 0 when the trace cannot tell. */
uint64_t kt_diagnosis_pending_time(const struct kt_diagnosis *d,
                                   const struct kt_pending_stream *stream);
/* Whether `a` explains a run better than `b`: it has the graver cause, or else an observed cause
 * against an inferred one, or else the earlier one. */
bool kt_diagnosis_outranks(const struct kt_diagnosis *a, const struct kt_diagnosis *b);

#endif
