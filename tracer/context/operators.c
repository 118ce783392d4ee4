#include "tracer/context/operators.h"

#include <errno.h>
#include <stdio.h>

#include "tracer/context/backward.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

/* An operator remembers so many results of those that it calls. */
#define TEMPORARY_LIMIT 512

static struct kt_scope_stack *active_stack(void)
{
    return kt_tracer.active ? kt_scope_stack() : NULL;
}

bool kt_operators_enter_module(uint32_t number)
{
    struct kt_scope_stack *stack = active_stack();
    if (!stack)
        return false;
    uint32_t around = kt_scope_stack_module(stack), *slot = KT_PUSH(stack->modules);
    if (slot)
        *slot = number ? number : around;
    stack->is_broken = !slot;
    return stack->modules.count == 1;
}

void kt_operators_exit_module(void)
{
    struct kt_scope_stack *stack = active_stack();
    if (stack && stack->modules.count)
        stack->modules.count--;
}

bool kt_operators_are_in_module(void)
{
    const struct kt_scope_stack *stack = active_stack();
    return stack && stack->modules.count;
}

void kt_operators_enter_backward(void)
{
    struct kt_scope_stack *stack = active_stack();
    if (stack)
        kt_backward_enter(stack);
}

void kt_operators_exit_backward(void)
{
    struct kt_scope_stack *stack = active_stack();
    if (stack)
        kt_backward_exit(stack);
}

static bool is_directly_in_operator(const struct kt_scope_stack *stack)
{
    const struct kt_open_operator *open =
        stack->operators.count ? &stack->operators.items[stack->operators.count - 1] : NULL;
    return open && open->name && !(open->flags & (KT_OPERATOR_FUNCTION | KT_OPERATOR_BACKWARD));
}

void kt_operators_enter(const void *token, const char *name, unsigned flags, uint64_t next_node,
                        const struct kt_adapter_tensor *arguments, size_t count)
{
    struct kt_scope_stack *stack = active_stack();
    if (!stack || (flags & KT_OPERATOR_FUNCTION && is_directly_in_operator(stack)))
        return;
    if (!stack->operators.count)
        stack->memo.innermost = NULL;
    /* This runs for every view of a tensor, so the call that clears a new item is avoided. */
    struct kt_open_operator *open = stack->operators.count < stack->operators.capacity
                                        ? &stack->operators.items[stack->operators.count++]
                                        : KT_PUSH(stack->operators);
    struct kt_adapter_tensor *copies = open && count ? KT_EXTEND(stack->tensors, count) : NULL;
    if (!open || (count && !copies)) {
        stack->is_broken = true;
        return;
    }
    if (count)
        memcpy(copies, arguments, count * sizeof(*copies));
    open->token = token;
    open->name = name;
    open->flags = flags;
    open->work_count = kt_tracer.wants_tensors ? kt_this_thread()->work_count : 0;
    open->next_node = next_node;
    open->first_tensor = stack->tensors.count - count;
    open->argument_count = count;
    open->forward = (struct kt_forward_place){ 0 };
}

static bool has_storage(const struct kt_scope_stack *stack, size_t first, uint64_t identity)
{
    for (size_t i = first; i < stack->tensors.count; i++)
        if (stack->tensors.items[i].identity == identity)
            return true;
    return false;
}

/* The innermost operator may give its own kernels what an operator that it called has made. */
static void keep_temporaries(struct kt_scope_stack *stack, const struct kt_adapter_tensor *results,
                             size_t count)
{
    struct kt_open_operator *open = &stack->operators.items[stack->operators.count - 1];
    for (size_t i = 0; i < count; i++) {
        if (has_storage(stack, open->first_tensor, results[i].identity))
            continue;
        bool has_room =
            stack->tensors.count < open->first_tensor + open->argument_count + TEMPORARY_LIMIT;
        struct kt_adapter_tensor *kept = has_room ? KT_PUSH(stack->tensors) : NULL;
        if (!kept) {
            open->flags |= KT_OPERATOR_INCOMPLETE;
            return;
        }
        *kept = results[i];
        kept->role = KT_ADAPTER_UNKNOWN;
        snprintf(kept->name, sizeof(kept->name), "temporary");
    }
}

bool kt_operators_exit(const void *token, uint64_t thread, uint64_t next_node,
                       const struct kt_adapter_tensor *results, size_t count)
{
    struct kt_scope_stack *stack = active_stack();
    if (!stack || !stack->operators.count)
        return false;
    const struct kt_open_operator *open = &stack->operators.items[stack->operators.count - 1];
    if (open->token != token)
        return true;
    if (open->next_node >= next_node && !stack->unsettled.count && !count) {
        stack->tensors.count = open->first_tensor;
        return --stack->operators.count;
    }
    int saved_errno = errno;
    if (open->next_node < next_node)
        kt_backward_note_nodes(stack, thread, open->next_node, next_node);
    if (stack->unsettled.count)
        kt_launch_tensors_add_results(stack, results, count);
    stack->tensors.count = open->first_tensor;
    if (--stack->operators.count)
        keep_temporaries(stack, results, count);
    errno = saved_errno;
    return stack->operators.count;
}

void kt_operators_run_node(uint64_t thread, uint64_t node)
{
    struct kt_scope_stack *stack = active_stack();
    if (stack)
        kt_backward_run_node(stack, thread, node);
}
