#include "tracer/watch/deliberate_values.h"

#include <string.h>

#include "common/config/selection.h"
#include "tracer/core/state.h"
#include "tracer/watch/kernel_traits.h"

static bool filled[KT_SPECIAL_COUNT];

static bool is_in_pointer(const struct kt_kernel *kernel, const struct kt_pointer_list *list,
                          size_t offset)
{
    KT_EACH (pointer, list->pointers)
        if (offset - (kernel->parameters[pointer->argument].offset + pointer->offset) <
            sizeof(pointer->address))
            return true;
    return false;
}

/* A kernel may be given its value in a wider type than it writes. */
static bool is_among_arguments(const struct kt_kernel *kernel, const struct kt_pointer_list *list,
                               const struct kt_sighting *output)
{
    const enum kt_type types[] = { output->pointer->type, KT_F32, KT_F64 };
    for (size_t i = 0; i < KT_COUNT(types); i++) {
        size_t size = kt_type_size(types[i]);
        for (size_t offset = 0; offset + size <= kernel->argument_size; offset += size) {
            uint64_t bits = 0;
            memcpy(&bits, list->argument_bytes + offset, size);
            enum kt_special given = kt_watch_classify(bits, types[i]);
            /* Converting a NaN to another type may change its kind. */
            bool matches = given == output->special ||
                           (given == KT_CONSTANT_NAN && output->special == KT_COMPUTED_NAN);
            if (matches && !is_in_pointer(kernel, list, offset))
                return true;
        }
    }
    return false;
}

/* Whoever selects a kernel by its name wants to know what it writes, whatever that name suggests.
 */
static bool is_singled_out(void)
{
    const char *query = kt_tracer.options.kernel;
    return query[0] && !kt_query_regex(query);
}

enum kt_intent kt_deliberate_intent(const struct kt_kernel *kernel,
                                    const struct kt_pointer_list *list,
                                    const struct kt_sighting *output)
{
    unsigned traits = kernel->name_entry->traits;
    enum kt_intent intent = KT_INTENT_NONE;
    if (traits & KT_TRAIT_FILLS_WITH_ARGUMENT && is_among_arguments(kernel, list, output))
        intent = KT_INTENT_KNOWN;
    else if (traits & KT_TRAIT_FILLS && output->special != KT_COMPUTED_NAN && !is_singled_out())
        intent = KT_INTENT_GUESSED;
    filled[output->special] |= intent != KT_INTENT_NONE;
    bool in_scratch = traits & KT_TRAIT_SCRATCH_INFINITIES && !kt_special_is_nan(output->special);
    return in_scratch ? KT_INTENT_KNOWN : intent;
}

/* A mask of -inf needs no fill, since it may have been copied from the host. NaNs are never passed
 * over: a fill with them is there to expose any launch that reads it. */
bool kt_deliberate_may_be_passed_on(enum kt_special special)
{
    return special == KT_MINUS_INFINITY || (special == KT_PLUS_INFINITY && filled[special]);
}
