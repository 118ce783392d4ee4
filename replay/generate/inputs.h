/* Chooses the keys of a project's inputs.json, and writes that file. */
#ifndef KT_GENERATE_INPUTS_H
#define KT_GENERATE_INPUTS_H

#include "replay/generate/project_plan.h"

/* Chooses the keys of inputs.json. */
int kt_project_plan_list_inputs(struct kt_project_plan *project, struct kt_error *err);
/* Writes inputs.json and computes each input's checksum. Call it before kt_project_plan_write(),
 * which needs the checksums. */
int kt_project_plan_write_inputs(struct kt_project_plan *project, const char *folder,
                                 struct kt_error *err);

#endif
