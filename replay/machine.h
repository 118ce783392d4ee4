/* A replay in progress: what restore.c, compare.c, timing.c and judge.c share. */
#ifndef KT_MACHINE_H
#define KT_MACHINE_H

#include "replay/placement.h"

struct kt_machine {
    const struct kt_replay *replay;
    struct kt_code recorded, tested; /* the same, unless other code or another shape is asked for */
    const struct kt_code *code;      /* the one that is loaded */
    CUdevice device;
    CUstream stream;
    CUmodule module;
    CUfunction function;
    struct kt_placement placement;
    CUarray *levels; /* for each region that is a level of an array */
    /* For each variable that should keep the value that other code gives it. */
    unsigned char **initial;
    bool has_initial;
    struct kt_slab { /* pinned; the GPU copies one while the host works on the other */
        unsigned char *bytes;
        CUevent copied;
    } slabs[2];
    size_t next_slab;
    uint64_t total_bytes;
    uint64_t fingerprint; /* of all that the last run left different */
};

int kt_machine_start(struct kt_machine *m, struct kt_error *err);
void kt_machine_free(struct kt_machine *m);
/* Loads the code afresh, restores everything, launches and waits. */
int kt_machine_run(struct kt_machine *m, const struct kt_code *code, struct kt_report *report,
                   struct kt_error *err);
/* Restores only what the application's launch changed. */
int kt_machine_rewind(struct kt_machine *m, struct kt_error *err);
/* Queues the launch, and gives what the driver said. */
CUresult kt_machine_launch(struct kt_machine *m, uint64_t *patches);
CUresult kt_machine_await(struct kt_machine *m);

/* Like the replay's read(), with pointers translated. */
int kt_machine_read(struct kt_machine *m, size_t region, enum kt_moment moment, uint64_t offset,
                    void *data, uint64_t size, uint64_t *patches, struct kt_error *err);
typedef int kt_slab_work(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                         struct kt_report *report, struct kt_error *err);
int kt_machine_each_slab(struct kt_machine *m, const char *what, kt_slab_work *work,
                         struct kt_report *report, struct kt_error *err);

int kt_machine_compare(struct kt_machine *m, struct kt_report *report, struct kt_error *err);
int kt_machine_time(struct kt_machine *m, struct kt_report *report, struct kt_error *err);

#endif
