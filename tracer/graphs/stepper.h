/* Runs a graph node by node, so that a selected node is captured like any other launch. The
 * application's own cuGraphLaunch() is then given an empty graph to launch. */
#ifndef KT_STEPPER_H
#define KT_STEPPER_H

#include "tracer/graphs/executables.h"

/* A selected kernel node. */
struct kt_choice {
    struct kt_node *node;
    uint64_t id, nth;
    uint32_t graph_node;
};

/* Once a context has a graph: instantiating can wait for the GPU, so a launch must not do it. */
void kt_stepper_prepare(CUcontext context);
/* For a cuGraphLaunch() that ktrace itself makes. */
void kt_stepper_see_own_launch(const void *parameters);

/* At the entry of cuGraphLaunch(). `choices` are in the graph's order. */
void kt_stepper_enter(struct kt_api_call *call, struct kt_executable *executable,
                      const struct kt_choice *choices, size_t count);
void kt_stepper_exit(struct kt_api_call *call, struct kt_executable *executable);
void kt_stepper_forget(struct kt_executable *executable);

#endif
