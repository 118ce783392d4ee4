/* What went wrong in one process, judged from its trace and its captures. */
#ifndef KT_DIAGNOSIS_H
#define KT_DIAGNOSIS_H

#include "common/read/run_view.h"
#include "tools/analysis/freed.h"
#include "tools/analysis/pending_launches.h"

#define KT_STALE_LIMIT 16

/* From the least telling: one process's fault leaves its peers hanging, and then killed. */
enum kt_failure_kind {
    KT_FAILURE_NONE,
    KT_FAILURE_KILLED,
    KT_FAILURE_HANG,
    KT_FAILURE_NAN,
    KT_FAILURE_FAULT
};
const char *kt_failure_kind_name(enum kt_failure_kind cause);

/* A word in the arguments of an unfinished launch that points into freed memory. */
struct kt_stale_pointer {
    struct kt_launch_row launch;
    uint32_t argument, offset;
    bool declared; /* as a pointer; in a struct, the word may be left over in padding */
    uint64_t address;
    struct kt_free free;
};

struct kt_diagnosis {
    const struct kt_process_view *process;
    struct kt_trace *trace;
    struct kt_pending_launches pending;
    uint64_t now; /* when it was read, or when the process ended; 0 if that is not known */

    enum kt_failure_kind cause;
    uint64_t time;               /* when it came about */
    struct kt_launch_row launch; /* the guilty or the likeliest one; its id is 0 if there is none */
    uint64_t observed_id;        /* the id that a capture or a finding gives, or 0 */
    bool waited_for_context;     /* that capture waited for all earlier work, on every stream */
    const struct kt_finding_row *finding; /* of a NaN or an infinity; borrowed from the trace */
    int32_t error;                        /* of a fault */

    const char *only_kernel; /* the bare name that all unfinished launches have, or NULL */
    KT_ARRAY(struct kt_stale_pointer) stale; /* the first few, those declared before the others */
    uint64_t stale_count, unchecked; /* unfinished launches too far from the end are not checked */
};

/* A launch that has been next on its stream for `patience` is a hang. End the diagnosis with
 * kt_diagnosis_clear(), also after a failure. */
int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process,
                uint64_t hang_timeout, struct kt_error *err);
void kt_diagnosis_clear(struct kt_diagnosis *d);
/* Whether the launch was caught in the act, and not merely suspected. */
bool kt_diagnosis_is_proven(const struct kt_diagnosis *d);
/* For how long a queue has not moved; 0 when the trace cannot tell. */
uint64_t kt_diagnosis_pending_time(const struct kt_diagnosis *d,
                                   const struct kt_pending_stream *stream);

#endif
