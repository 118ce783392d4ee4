/* The one judge. It runs a mounted case as often as a verdict takes. `replay`, `test`, the public
 * library and generated projects all get their verdicts here, so they cannot disagree.
 *
 * New code is blamed only for what the recorded code does not do as well. The recorded code runs
 * only after the new code has gone wrong, so that a tool which watches a right kernel sees nothing
 * else. */
#ifndef KT_JUDGE_H
#define KT_JUDGE_H

#include "replay/engine/session.h"

#define KT_REPEAT_LIMIT 1000000

struct kt_judge_options {
    struct kt_compare_options compare;
    uint64_t timeout; /* nanoseconds that a run may take; 0 for KT_DEFAULT_TIMEOUT */
    uint64_t repeat;  /* runs of the tested code; 0 for as many as the verdict needs */
    /* For debuggers and profilers: nothing more runs after a difference or a fault, and there is no
     * timeout unless one is given. */
    bool once;

    size_t operation; /* the one that gets other code or another shape */
    bool has_shape;
    struct kt_shape shape;
    bool blames_shape; /* a launch that the GPU refuses in that shape is a fault, and no error */
    bool is_known_to_write; /* the launch tests something, although it changed nothing */

    bool time, warm;
    bool limits_slowdown; /* time code that is right, and give KT_CAUSE_SLOWER past the limit */
    double max_slowdown;  /* 0.1 for 10% */
    /* For a search: the timing is brief and has no peer, and ends early above this many
     * microseconds, unless that is 0. */
    bool screens;
    double give_up_above;

    bool poisons, perturbs; /* for replay/challenge/challenge.h; kt_judge() ignores them */
};

/* Returns how long one run may take. */
uint64_t kt_judge_timeout(const struct kt_judge_options *options);

enum kt_lookup {
    KT_LOOKUP_FAILED = -1,
    KT_LOOKUP_FOUND,
    KT_LOOKUP_ABSENT,
    KT_LOOKUP_OTHER_SIGNATURE, /* the kernel is there, but takes other parameters now */
};

/* Other code to test. A program may have several kernels of one signature, in different files. */
struct kt_code_finder {
    /* Turns the recorded code in *code into candidate number `index`. Unless it is found, `err`
     * says why. */
    enum kt_lookup (*find)(void *context, size_t index, struct kt_code *code, struct kt_error *err);
    void *context;
};

/* With no `finder` it tests the recorded code. On failure the report has KT_CAUSE_NOT_IN_BUILD or
 * KT_CAUSE_SIGNATURE if the other code has no kernel that fits, and `runs` tells whether anything
 * ran. */
int kt_judge(struct kt_session *session, const struct kt_judge_options *options,
             const struct kt_code_finder *finder, struct kt_report *report, struct kt_error *err);

/* Settles a report that has `needs_recorded_run`. New code has hung or faulted there, which lost
 * its session, and whether it is to blame depends on what the recorded code does. The caller mounts
 * the same case in a new process for this. If it cannot, the provisional verdict stands. */
void kt_judge_recorded_code(struct kt_session *session, const struct kt_judge_options *options,
                            struct kt_report *report);

#endif
