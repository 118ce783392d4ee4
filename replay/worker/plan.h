/* Turns a capture into what the engine replays. */
#ifndef KT_PLAN_H
#define KT_PLAN_H

#include "common/read/inspector.h"
#include "common/read/recording.h"
#include "replay/engine/replay.h"
#include "replay/recording/cubins.h"

struct kt_plan {
    struct kt_replay replay; /* borrows from the inspector, and reads its bytes from it */
    struct kt_region *regions;
    struct kt_replay_operation *operations;
    struct kt_argument *arguments; /* of all the operations */
};

/* Fails with KT_EXIT_UNAVAILABLE for a capture that lacks its code or its inputs. */
int kt_plan_check(const struct kt_capture *capture, struct kt_error *err);
/* The inspector must have its cubin. End the plan with kt_plan_free(), also after a failure. */
int kt_plan_make(struct kt_plan *plan, struct kt_inspector *inspector, struct kt_error *err);
/* Completes the plan of a recording. */
void kt_plan_add_recording(struct kt_plan *plan, const struct kt_recording_code *code,
                           const struct kt_recording_index *index);
void kt_plan_free(struct kt_plan *plan);

#endif
