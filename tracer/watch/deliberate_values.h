/* Tells the special values that a program asks for from those that its arithmetic makes by mistake.
 * Masks are filled with -inf, searches start from +inf, and PyTorch's deterministic mode fills new
 * tensors with NaNs. Later launches then pass such values on. The caller has closed the gate. */
#ifndef KT_DELIBERATE_VALUES_H
#define KT_DELIBERATE_VALUES_H

#include "tracer/watch/nan_search.h"

enum kt_intent {
    KT_INTENT_NONE,
    KT_INTENT_GUESSED, /* only the kernel's name suggests a fill */
    KT_INTENT_KNOWN,   /* the launch was given the value, or its kernel is known to write it */
};

/* Tells whether the launch is meant to write the value, whatever its inputs hold. If the launch is
 * a fill, the value counts as deliberate from now on. */
enum kt_intent kt_deliberate_intent(const struct kt_kernel *kernel,
                                    const struct kt_pointer_list *list,
                                    const struct kt_sighting *output);
/* Returns whether a launch that finds this value in its inputs may pass it on. */
bool kt_deliberate_may_be_passed_on(enum kt_special special);

#endif
