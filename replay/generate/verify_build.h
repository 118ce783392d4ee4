/* Decides how a project builds its kernel, by building it and comparing the code with the recorded.
 */
#ifndef KT_VERIFY_BUILD_H
#define KT_VERIFY_BUILD_H

#include "replay/generate/project_plan.h"

/* Finds the kernel's source, chooses the project's mode by building it, and logs the outcome. Fails
 * only for a bad hint. */
int kt_project_plan_choose_source(struct kt_project_plan *project,
                                  const struct kt_source_hints *hints, struct kt_error *err);

#endif
