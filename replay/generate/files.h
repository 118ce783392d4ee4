/* Writes a project's code: the filled templates, ktrace's own sources, and the kernel's. */
#ifndef KT_GENERATE_FILES_H
#define KT_GENERATE_FILES_H

#include "replay/generate/project_plan.h"

/* Writes all but the data. */
int kt_project_plan_write(const struct kt_project_plan *project, const char *folder,
                          struct kt_error *err);
/* kt_write_file(), making the folders that `name` needs. */
int kt_write_in(const char *folder, const char *name, kt_file_writer *write, const void *what,
                struct kt_error *err);

#endif
