/* Runs a graph node by node, so that a selected node is captured like any other launch. The
 * application's own cuGraphLaunch() is then given an empty graph to launch. */
#ifndef KT_STEPPER_H
#define KT_STEPPER_H

#include "tracer/core/hooks.h"
#include "tracer/graphs/executables.h"

/* Makes what the context and the executable need. Call it when the application instantiates a
 * graph: this can wait for the GPU, so it must not be left until a launch. */
void kt_stepper_prepare(CUcontext context, struct kt_executable *executable, CUgraph source);
/* The hook for a cuGraphLaunch() that ktrace itself makes. */
void kt_stepper_see_own_launch(const void *parameters);

/* Call this at the entry of every cuGraphLaunch() in a prepared process. It runs the graph node by
 * node if any node is selected, or a recording is being made, and nothing prevents it. */
void kt_stepper_enter(struct kt_api_call *call, struct kt_executable *executable,
                      const struct kt_selected_nodes *selected);
/* Call this at the exit of the same call, if it succeeded. */
void kt_stepper_exit(struct kt_api_call *call, struct kt_executable *executable);
/* Call this before an executable graph that has a `last_launch` is destroyed. */
void kt_stepper_forget(struct kt_executable *executable);

#endif
