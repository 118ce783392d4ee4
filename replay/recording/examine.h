/* Runs each launch of a recording several times on the same inputs. That tells which launches vary
 * by themselves, what depends on those, and where other code first writes something else.
 *
 * ktrace does not see what a launch reads. It counts as dependent if its input tensors, or else the
 * buffers that its arguments point into, hold a dependent chunk, or if it wrote something else in
 * another replay. */
#ifndef KT_EXAMINE_H
#define KT_EXAMINE_H

#include "replay/recording/swaps.h"

struct kt_examination {
    bool *dependent_chunks;     /* at the end, for each chunk of each buffer in turn */
    bool *dependent_operations; /* a launch that varies counts too */
    uint64_t unjudged_launches; /* they have other code, but vary, or cannot be run twice */
    bool other_code_failed;     /* the player's error is the other code's */
    const char *lost_variable;  /* of the code of the first difference */
};

/* Fills in the report's `varying` and `first_difference`. It stops at a fault or a hang. End the
 * examination with kt_examination_free(), also after a failure. */
int kt_examine(struct kt_examination *examination, struct kt_player *player, struct kt_swaps *swaps,
               struct kt_recording_report *report, struct kt_error *err);
void kt_examination_free(struct kt_examination *examination);

/* Gives a difference the type and the place that it has among a launch's tensors. Returns false if
 * none of them holds it. */
bool kt_examine_place(const struct kt_player *player, size_t operation, size_t buffer,
                      uint64_t offset, enum kt_type *type, struct kt_tensor_place *place);

#endif
