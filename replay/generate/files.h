/* Writes a project's code: the filled templates, ktrace's own sources, and the kernel's. */
#ifndef KT_GENERATE_FILES_H
#define KT_GENERATE_FILES_H

#include "replay/generate/project_plan.h"

/* Writes every file of the project except its data. */
int kt_project_plan_write(const struct kt_project_plan *project, const char *folder,
                          struct kt_error *err);
/* Adds the names, relative to the project's folder, of the files that kt_project_plan_write()
 * writes. Returns 0, or -1 when memory runs out. */
int kt_project_plan_list_files(const struct kt_project_plan *project, struct kt_strlist *names);
/* Writes only the file by which kt_is_project_folder() knows a project. */
int kt_project_plan_mark_folder(const struct kt_project_plan *project, const char *folder,
                                struct kt_error *err);
/* Writes the file `name` in `folder` as kt_write_file() does, and first makes any folders that it
 * needs. */
int kt_write_in(const char *folder, const char *name, kt_file_writer *write, const void *what,
                struct kt_error *err);

#endif
