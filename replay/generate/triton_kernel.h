/* Decides whether a project builds a Triton kernel, from kernel.py and replay.py. In all else such
 * a project is like one that runs the recorded cubin. */
#ifndef KT_TRITON_KERNEL_H
#define KT_TRITON_KERNEL_H

#include "replay/generate/project_plan.h"
#include "replay/source/origin.h"

/* Whether the capture says that Triton compiled its kernel. */
bool kt_project_plan_is_tritons(const struct kt_project_plan *project);
/* Compiles the capture's source as the project would, sets `has_triton_source` unless that fails,
 * and logs the outcome. It fails itself only if this machine has no room for that. */
int kt_project_plan_choose_triton(struct kt_project_plan *project,
                                  const struct kt_source_hints *hints, struct kt_error *err);

#endif
