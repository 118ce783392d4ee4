/* Another build's kernels, in the place of a recording's own. A kernel that the build lacks keeps
 * its recorded code. The recorded modules stay loaded and hold the variables, so the values of
 * those are copied to the other module before each of its launches, and back afterwards. */
#ifndef KT_SWAPS_H
#define KT_SWAPS_H

#include "replay/code/find_kernel.h"
#include "replay/recording/cubins.h"
#include "replay/recording/player.h"

#define KT_SWAP_CANDIDATES 8

/* One recorded kernel. A program may have several of its signature, in different files. */
struct kt_swap {
    struct kt_swap_candidate {
        CUfunction function;
        KT_ARRAY(struct kt_swap_variable) variables;
        const char *lost_variable; /* which the application had set, and this code lacks */
    } candidates[KT_SWAP_CANDIDATES];
    size_t count, chosen;
    bool is_settled; /* the chosen one has been right once */
};

/* All zeros swaps nothing. */
struct kt_swaps {
    struct kt_swap **of_operation; /* NULL for one that keeps its code */
    KT_ARRAY(struct kt_swap *) all;
    KT_ARRAY(struct kt_swap_module) modules;
    uint64_t launches, kernels;
};

/* Loads all the code now. After a failure, *cause says whether the build does not fit. End the
 * swaps with kt_swaps_free() in any case. */
int kt_swaps_load(struct kt_swaps *swaps, struct kt_player *player,
                  const struct kt_recording_code *recorded, struct kt_code_file *build,
                  enum kt_cause *cause, struct kt_error *err);
void kt_swaps_free(struct kt_swaps *swaps, const struct kt_player *player);

static inline struct kt_swap *kt_swaps_of(const struct kt_swaps *swaps, size_t operation)
{
    return swaps->of_operation ? swaps->of_operation[operation] : NULL;
}

/* Queues a launch, with the other code if it has some. */
int kt_swaps_queue(const struct kt_swaps *swaps, struct kt_player *player, size_t operation,
                   struct kt_error *err);
/* Does what kt_player_run() does, with the other code. */
int kt_swaps_run(const struct kt_swaps *swaps, struct kt_player *player, size_t operation,
                 struct kt_error *err);

#endif
