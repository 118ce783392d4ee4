/* Remembers where each kernel node of a stream capture was recorded, so that the launches of its
 * graph can be attributed to that place. Any thread may call these functions. */
#ifndef KT_RECORDED_LAUNCHES_H
#define KT_RECORDED_LAUNCHES_H

#include "tracer/context/launch_tensors.h"
#include "tracer/core/hooks.h"

/* All zeros says that nothing is known. */
struct kt_recorded_launch {
    struct kt_launch_origin origin; /* without a step */
    bool is_known, is_at_place, begins_step;
    struct kt_launch_tensors *tensors; /* a reference, or NULL */
};

/* These enclose a launch on a stream that is capturing. The first sets the call's state. */
void kt_recorded_launches_begin(struct kt_api_call *call, struct kt_launch *launch);
void kt_recorded_launches_end(struct kt_api_call *call);

/* The caller releases the result's tensors. */
struct kt_recorded_launch kt_recorded_launches_find(CUgraphNode node);
/* Forgets the nodes of a graph that is destroyed, because the driver may reuse their handles. */
void kt_recorded_launches_forget(CUgraph graph);

#endif
