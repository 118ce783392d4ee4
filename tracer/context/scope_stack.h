/* The modules and operators that a thread is inside, as its framework's adapter reports them. Only
 * the thread itself uses its stack. */
#ifndef KT_SCOPE_STACK_H
#define KT_SCOPE_STACK_H

#include "common/util/base.h"
#include "tracer/context/adapter_api.h"
#include "tracer/context/python_stacks.h"

/* A place in the forward pass, to which launches of the backward pass are attributed. */
struct kt_forward_place {
    struct kt_python_stack stack;
    uint32_t module;
};

struct kt_open_operator {
    const void *token;
    const char *name;
    unsigned flags;
    unsigned work_count; /* the thread's, when it began */
    uint64_t next_node;
    /* Its arguments are in the stack's `tensors`. The results of the operators that it has called
     * follow them, up to the arguments of the next operator. */
    size_t first_tensor, argument_count;
    struct kt_forward_place forward; /* of a backward node; all zeros if it is not known */
};

struct kt_launch_tensors;

struct kt_scope_stack {
    KT_ARRAY(uint32_t) modules;
    KT_ARRAY(struct kt_open_operator) operators;
    KT_ARRAY(struct kt_adapter_tensor) tensors;
    KT_ARRAY(struct kt_launch_tensors *) unsettled; /* for launch_tensors.c */
    bool is_registered;                             /* to be cleared when the thread ends */
    bool is_broken; /* memory ran out, so the arrays no longer match the program */

    /* For backward.c. */
    unsigned backward_depth;    /* how many backward passes this thread has called for */
    const void *backward_frame; /* the Python frame that called for the outermost */
    size_t backward_modules;    /* how many modules it was inside then */
    struct kt_forward_place latest_node;
    unsigned latest_pass;       /* how many passes had begun when that node ran */
    struct kt_python_memo memo; /* since the outermost operator began */
    enum { KT_THREAD_UNASKED, KT_THREAD_AUTOGRAD, KT_THREAD_OTHER } kind;
};

/* Returns the calling thread's stack, or NULL if memory has run out. */
struct kt_scope_stack *kt_scope_stack(void);

/* Returns the number of the innermost module, or 0. */
static inline uint32_t kt_scope_stack_module(const struct kt_scope_stack *stack)
{
    return stack->modules.count ? stack->modules.items[stack->modules.count - 1] : 0;
}

#endif
