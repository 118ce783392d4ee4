/* A capture as the replay that it calls for. */
#ifndef KT_PLAN_H
#define KT_PLAN_H

#include "common/read/inspector.h"
#include "replay/engine/replay.h"

struct kt_plan {
    struct kt_replay replay; /* borrows from the study, and reads its data from it */
    struct kt_region *regions;
    struct kt_argument *arguments;
};

/* Fails for a capture that lacks its code or inputs. End it with kt_plan_free() either way. */
int kt_plan_make(struct kt_plan *plan, struct kt_inspector *study, struct kt_error *err);
void kt_plan_free(struct kt_plan *plan);

#endif
