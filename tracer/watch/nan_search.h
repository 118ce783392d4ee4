/* Decides which memory --on-nan and --on-inf search after a launch, and as which type of float, and
 * interprets what the searches count. An element has the type of the nearest pointer argument at or
 * before it. That type comes from --as, from the kernel's mangled signature, from the
 * framework's tensor, or from a guess, in that order. */
#ifndef KT_NAN_SEARCH_H
#define KT_NAN_SEARCH_H

#include "tracer/context/launch_tensors.h"
#include "tracer/watch/shadow_plan.h"

struct kt_typed_pointer {
    struct kt_watch_pointer pointer;
    enum kt_type type;    /* KT_U8 for a guessed one means that nothing is known */
    uint64_t bytes;       /* how far the type holds; 0 means as far as the next pointer */
    uint64_t input_bytes; /* how far it is taken to be read, if that is less; or 0 */
    bool guessed, read_only;
    bool write_only;      /* what lay behind it before the launch is stale */
    bool in_tensor;       /* `bytes` is exact, and other pointers do not end it */
    bool leads_to_floats; /* it points to pointers, through which floats may be written */
};

/* Ranges to search, and for each the pointer that leads to it. */
struct kt_typed_ranges {
    struct kt_watch_ranges ranges;
    KT_ARRAY(const struct kt_typed_pointer *) pointers;
};

/* The search for one launch. Its arrays are reused for the next. */
struct kt_nan_search {
    KT_ARRAY(struct kt_typed_pointer) pointers; /* in order of address */
    bool writes_floats;     /* some pointer leads to floats that the launch may write */
    bool writes_halves;     /* some of those are f16 */
    bool writes_unknown;    /* some pointer that it may write through has no type at all */
    bool writes_indirectly; /* it may write floats through pointers in memory, unseen */
    bool has_tensors;       /* a framework has told of the launch's tensors */
    struct kt_typed_ranges outputs, inputs;
};

/* Where a search found one kind of special value first. */
struct kt_sighting {
    const struct kt_typed_pointer *pointer; /* NULL if it found none */
    enum kt_special special;
    uint64_t offset; /* in bytes from the pointer */
    uint64_t count;  /* behind that pointer; a large count is too low */
};

static inline bool kt_special_is_nan(enum kt_special special)
{
    return special != KT_PLUS_INFINITY && special != KT_MINUS_INFINITY;
}

/* Gives the listed pointers their types. */
int kt_nan_search_type(struct kt_nan_search *search, const struct kt_pointer_list *list,
                       const struct kt_launch *launch, struct kt_error *err);
/* Returns the launch's tensor at an address, if its type says what the kernel keeps there; or NULL.
 */
const struct kt_tensor_row *kt_nan_search_tensor_at(const struct kt_launch *launch,
                                                    uint64_t address);
/* Returns the type that a tensor is searched as, which is KT_U8 if it holds no floats that can be.
 */
enum kt_type kt_nan_search_type_of(const struct kt_tensor_row *tensor);
/* Each of these lists ranges for the job of the same name. */
int kt_nan_search_plan_outputs(struct kt_nan_search *search, const struct kt_shadow_plan *plan,
                               struct kt_error *err);
int kt_nan_search_plan_inputs(struct kt_nan_search *search, const struct kt_shadow_plan *plan,
                              struct kt_error *err);

/* Reads the report of a search of the outputs. */
struct kt_sighting kt_nan_search_output(const struct kt_nan_search *search,
                                        const struct kt_watch_result *report,
                                        enum kt_special special);
/* Reads that of the inputs, and returns the value that is nearest to its pointer. */
struct kt_sighting kt_nan_search_input(const struct kt_nan_search *search,
                                       const struct kt_watch_result *report,
                                       enum kt_special special);

#endif
