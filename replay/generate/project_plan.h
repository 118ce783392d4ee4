/* All that is decided about a project before it is written. */
#ifndef KT_PROJECT_PLAN_H
#define KT_PROJECT_PLAN_H

#include "common/read/views.h"
#include "replay/project/project.h"
#include "replay/source/cut.h"
#include "replay/worker/plan.h"

enum kt_mode {
    KT_MODE_RECORDED, /* it runs kernel.cubin */
    KT_MODE_MODULE,   /* the source is built on its own, and the kernel launched by name */
    KT_MODE_LINKED,   /* replay.cu includes the source, and launches the kernel with <<<>>> */
};

struct kt_project_plan {
    struct kt_inspector *study;
    struct kt_plan plan; /* its regions name their files */
    const struct kt_tensors *views;
    KT_ARRAY(struct kt_input) inputs; /* the keys of inputs.json, if there is one */
    struct kt_strlist texts;          /* what those and the regions point to */

    enum kt_mode mode;
    /* Unless the mode is KT_MODE_RECORDED. */
    struct kt_unit unit;
    struct kt_cut cut; /* empty for whole files */
    char arch[64];     /* what follows -arch= */
};

/* Writes all but the data. */
int kt_project_plan_write(const struct kt_project_plan *blueprint, const char *folder,
                          struct kt_error *err);
/* kt_write_file(), making the folders that `name` needs. */
int kt_write_in(const char *folder, const char *name, kt_file_writer *write, const void *what,
                struct kt_error *err);

/* Finds the kernel's source, and settles the mode by building it. Says what it did. Fails only for
 * a bad hint. */
int kt_project_plan_choose_source(struct kt_project_plan *blueprint,
                                  const struct kt_source_hints *hints, struct kt_error *err);

/* Chooses the keys of inputs.json. */
int kt_project_plan_list_inputs(struct kt_project_plan *blueprint, struct kt_error *err);
/* Writes that file, and gives the inputs the checksums that kt_project_plan_write() needs. */
int kt_project_plan_write_inputs(struct kt_project_plan *blueprint, const char *folder,
                                 struct kt_error *err);

#endif
