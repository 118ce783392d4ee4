/* What lies behind ktrace_session, for api/replay.c and for `ktrace replay`, which prints more than
 * the public result holds. It is not installed. */
#ifndef KT_API_SESSION_H
#define KT_API_SESSION_H

#include <ktrace/replay.h>

#include "api/internal.h"
#include "common/read/views.h"
#include "replay/worker/supervisor.h"

struct ktrace_session {
    ktrace_capture *capture;
    struct kt_groups groups; /* one group of one case */
    bool move;
    atomic_bool cancelled;
    struct kt_worker_setup worker;    /* may be changed until there is a supervisor */
    struct kt_supervisor *supervisor; /* NULL until a worker is needed */
    bool may_follow_accesses;         /* as that was opened */
    bool spares_poison;               /* no replay will poison anything */

    struct kt_build build;
    const char *const *parameters; /* for the next build, as kt_build_add_parameters() takes them */
    bool code_failed; /* so a replay must not fall back to the recorded code in silence */
    struct kt_judge_options options;
    struct kt_tensors tensors;
    struct kt_view *views; /* of each tensor */

    /* The last replay. */
    struct kt_reply reply;
    ktrace_result result;
    ktrace_timing time, recorded_time;
    ktrace_difference differences[KT_DIFFERENCES_KEPT];
    size_t difference_count;
    uint64_t varying[KT_VARYING_KEPT];
};

#endif
