/* Finds the tensors that a launch's arguments point into, among those of the operators that its
 * thread is inside.
 *
 * An operator often allocates its results itself, and they are known only when it returns. Until
 * then the launch's list is unsettled, and only the launching thread may use it. */
#ifndef KT_LAUNCH_TENSORS_H
#define KT_LAUNCH_TENSORS_H

#include <stdatomic.h>

#include "common/format/capture.h"
#include "tracer/context/scope_stack.h"
#include "tracer/registry/launch.h"

/* A word of the arguments that is large enough to be an address. */
struct kt_argument_word {
    uint64_t value;
    uint32_t argument, offset;
    uint32_t row; /* one that is known to span it, plus 1; or 0 */
    bool is_whole_argument;
    bool is_stale; /* it points into a tensor that the launch has nothing to do with */
};

struct kt_launch_tensors {
    KT_ARRAY(struct kt_tensor_row) rows;
    KT_ARRAY(struct kt_argument_word) words; /* sorted by value */
    bool is_settled;
    /* If this is set before the list is settled, it is called then, outside any driver call. */
    void (*on_settled)(const struct kt_launch_tensors *tensors);
    uint64_t launch; /* an id, for that function */

    /* The rest is private to launch_tensors.c. */
    KT_ARRAY(struct kt_tensor_source) sources; /* one for each row */
    size_t outermost, innermost; /* the indexes of its operators that are still open */
    bool knows_inputs;           /* its operators are built in, and all their tensors are known */
    bool outputs_are_unread;     /* its operator has not filled them for it to read */
    bool has_results;            /* the operator that made the launch has returned */
    atomic_uint references;
};

void kt_launch_tensors_set_queries(bool (*is_alive)(uint64_t identity),
                                   bool (*is_in_known_storage)(uint64_t address));

/* Returns NULL if the thread is in no operator, or memory runs out. */
struct kt_launch_tensors *kt_launch_tensors_find(const struct kt_launch *launch);
/* Each of these accepts NULL. The first returns its argument. */
struct kt_launch_tensors *kt_launch_tensors_hold(struct kt_launch_tensors *tensors);
void kt_launch_tensors_release(struct kt_launch_tensors *tensors);

/* Returns the tensor that spans an address, and of several one that the launch may write; or NULL.
 */
const struct kt_tensor_row *kt_launch_tensors_at(const struct kt_launch_tensors *tensors,
                                                 uint64_t address);
/* Returns false if what lay at an address before the launch is known not to be among its inputs. */
bool kt_launch_tensors_may_read(const struct kt_launch_tensors *tensors, uint64_t address);
bool kt_launch_tensors_is_stale(const struct kt_launch_tensors *tensors, uint64_t word);

/* Takes the results of the thread's innermost operator, which is about to be removed. */
void kt_launch_tensors_add_results(struct kt_scope_stack *stack,
                                   const struct kt_adapter_tensor *results, size_t count);
/* Returns whether an `on_settled` function has yet to be called on this thread. */
bool kt_launch_tensors_are_awaited(void);

#endif
