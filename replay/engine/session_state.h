/* A replay in progress: what restore.c, compare.c, timing.c and judge.c share. */
#ifndef KT_MACHINE_H
#define KT_MACHINE_H

#include "replay/engine/placement.h"

struct kt_machine;

/* Tells, for each chunk of each region in turn, whether the GPU holds its bytes of that moment.
 * NULL is a failure. */
struct kt_gpu_verifier {
    const bool *(*look)(struct kt_gpu_verifier *self, struct kt_machine *m, enum kt_phase moment,
                        struct kt_error *err);
};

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
    size_t slab_size, next_slab;
    struct kt_gpu_verifier *surveyor; /* a suite's, for restoring and comparing; or NULL */
    struct kt_timer {
        CUevent start, end;
        CUdeviceptr filler; /* writing it pushes the kernel's data out of L2 */
        size_t filler_size;
    } timer;
    bool stops_at_a_difference;
    uint64_t total_bytes;
    uint64_t fingerprint; /* of all that the last run left different */
};

/* All of the steps below, for m->replay alone. */
int kt_machine_start(struct kt_machine *m, struct kt_error *err);
/* One of that architecture, if there is any. Makes no context. */
int kt_machine_choose_device(struct kt_machine *m, uint32_t capability, struct kt_error *err);
/* What occupies an address is usually this process's own libraries, which a new start puts
 * elsewhere. Returns if there is no new start. */
void kt_start_afresh(char **argv);
int kt_machine_open(struct kt_machine *m, struct kt_error *err);
/* Begins a replay, which kt_machine_free() ends. The context stays. */
int kt_machine_take(struct kt_machine *m, const struct kt_replay *replay, struct kt_error *err);
void kt_machine_free(struct kt_machine *m);
/* Before m->tested becomes other code again. */
void kt_machine_forget_initial(struct kt_machine *m);
/* Whether a region should hold just what the capture does, with no pointer translated. */
bool kt_machine_is_verbatim(const struct kt_machine *m, size_t region);
/* One that the application had set, and that the loaded code lacks; or NULL. */
const char *kt_machine_lost_variable(const struct kt_machine *m);
/* Gives the report its verdict. Returns 0. */
int kt_machine_judge(const struct kt_machine *m, struct kt_report *report);
/* Loads the code afresh, restores everything, launches and waits. */
int kt_machine_run(struct kt_machine *m, const struct kt_code *code, struct kt_report *report,
                   struct kt_error *err);
/* Restores only what the application's launch changed. */
int kt_machine_rewind(struct kt_machine *m, struct kt_error *err);
/* Queues the launch, and gives what the driver said. */
CUresult kt_machine_launch(struct kt_machine *m, uint64_t *patches);
CUresult kt_machine_await(struct kt_machine *m);

/* Like the replay's read(), with pointers translated. */
int kt_machine_read(struct kt_machine *m, size_t region, enum kt_phase moment, uint64_t offset,
                    void *data, uint64_t size, uint64_t *patches, struct kt_error *err);
/* Returns 0, -1, or more than 0 to stop early. */
typedef int kt_slab_work(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                         struct kt_report *report, struct kt_error *err);
/* Leaves out what `surveyor`, which may be NULL, finds to be as at that moment. */
int kt_machine_each_slab(struct kt_machine *m, const char *what, struct kt_gpu_verifier *surveyor,
                         enum kt_phase moment, kt_slab_work *work, struct kt_report *report,
                         struct kt_error *err);

int kt_machine_compare(struct kt_machine *m, struct kt_report *report, struct kt_error *err);
int kt_machine_time(struct kt_machine *m, struct kt_report *report, struct kt_error *err);

#endif
