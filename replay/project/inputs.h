/* Where a generated project's bytes come from and go to: the files in data/, inputs.json and
 * outputs.json. They lie beside the program, so that the project can be moved, and run from
 * anywhere.
 */
#ifndef KT_PROJECT_INPUTS_H
#define KT_PROJECT_INPUTS_H

#include "common/util/files.h"
#include "replay/project/project.h"

struct kt_project_inputs {
    const struct kt_project *project;
    char folder[PATH_MAX];
    struct kt_argument *arguments;     /* copies of main()'s variables, with inputs.json put in */
    unsigned char **inputs, **outputs; /* the values of each key of the JSON files */
};

/* What it allocates lasts until the process ends. */
int kt_project_inputs_load(struct kt_project_inputs *inputs, const struct kt_project *project,
                           struct kt_error *err);
/* Reads a file of code, whose name is absolute or relative to the program's folder. */
int kt_project_read_code(const struct kt_project_inputs *inputs, const char *name, char **bytes,
                         size_t *size, struct kt_error *err);
struct kt_memory_source kt_project_memory_source(struct kt_project_inputs *inputs);
/* Says which keys were edited, and writes outputs.json if the kernel ran to its end. */
int kt_project_write_outputs(const struct kt_project_inputs *inputs, bool ran,
                             struct kt_error *err);

#endif
