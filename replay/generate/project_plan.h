/* Everything that is decided about a project before its files are written. */
#ifndef KT_PROJECT_PLAN_H
#define KT_PROJECT_PLAN_H

#include "common/read/views.h"
#include "replay/project/project.h"
#include "replay/source/cut.h"
#include "replay/worker/plan.h"

enum kt_project_mode {
    KT_PROJECT_RECORDED, /* the project runs kernel.cubin */
    KT_PROJECT_MODULE,   /* the source is built on its own, and the kernel launched by name */
    KT_PROJECT_LINKED,   /* replay.cu includes the source, and launches the kernel with <<<>>> */
};

struct kt_project_plan {
    struct kt_inspector *inspector;
    struct kt_plan plan; /* each region names its data files */
    const struct kt_tensors *views;
    KT_ARRAY(struct kt_input) inputs; /* the keys of inputs.json, if there is one */
    /* Owns the strings that the inputs and the regions point to. */
    struct kt_strlist texts;
    uint64_t data_checksum;

    bool has_triton_source; /* kernel.py is built, and the mode is KT_PROJECT_RECORDED */
    enum kt_project_mode mode;
    /* These three are unused in the mode KT_PROJECT_RECORDED. */
    struct kt_unit unit;
    struct kt_source_cut cut; /* empty if the source files are copied whole */
    char arch[64];            /* what follows -arch= */
};

#endif
