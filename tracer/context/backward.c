#include "tracer/context/backward.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/core/link.h"
#include "tracer/core/thread.h"

/* A node is forgotten when so many newer ones have been made. */
#define NODE_LIMIT (1u << 18)
/* Nodes are made in order, and mostly run in reverse. This many fill a line of the CPU's cache. */
#define NODES_AHEAD 3

/* The link's lock guards all of this. */
static struct node {
    uint64_t number;
    uint32_t thread; /* from 1 */
    struct kt_forward_place place;
} * nodes;
/* Where the running backward pass was called for. Autograd's threads do not tell which pass they
 * work for, so this is all zeros once several have run at a time. */
static struct kt_forward_place caller;
static atomic_uint passes;
static unsigned passes_begun;

static bool is_autograd_thread(struct kt_scope_stack *stack)
{
    if (stack->kind == KT_THREAD_UNASKED)
        stack->kind = kt_thread_is_autograds() ? KT_THREAD_AUTOGRAD : KT_THREAD_OTHER;
    return stack->kind == KT_THREAD_AUTOGRAD;
}

/* Checkpointing calls for a further pass from inside one, which is part of the first. */
void kt_backward_enter(struct kt_scope_stack *stack)
{
    bool is_backward;
    struct kt_forward_place here = kt_backward_find_place(stack, &is_backward);
    if (stack->backward_depth++ || is_autograd_thread(stack))
        return;
    stack->backward_frame = kt_python_stacks_innermost();
    stack->backward_modules = stack->modules.count;
    kt_link_lock();
    caller = passes++ ? (struct kt_forward_place){ 0 } : here;
    passes_begun++;
    kt_link_unlock();
}

void kt_backward_exit(struct kt_scope_stack *stack)
{
    if (!stack->backward_depth || --stack->backward_depth || is_autograd_thread(stack))
        return;
    stack->backward_frame = NULL;
    stack->backward_modules = 0;
    passes--;
}

static bool find_start(struct kt_scope_stack *stack, struct kt_forward_place *start)
{
    bool is_backward = stack->backward_depth || (passes && is_autograd_thread(stack));
    for (size_t i = stack->operators.count; i--;) {
        const struct kt_open_operator *open = &stack->operators.items[i];
        is_backward |= open->flags & KT_OPERATOR_BACKWARD;
        if (open->forward.stack.frame) {
            *start = open->forward;
            return true;
        }
    }
    if (is_backward && passes) {
        kt_link_lock();
        *start = caller;
        kt_link_unlock();
    }
    return is_backward;
}

/* The launches and the nodes of a built-in operator all come from the frame that called it. */
static bool calls_no_python(const struct kt_scope_stack *stack)
{
    KT_EACH (open, stack->operators)
        if (!(open->flags & KT_OPERATOR_BUILT_IN))
            return false;
    return stack->operators.count;
}

struct kt_forward_place kt_backward_find_place(struct kt_scope_stack *stack, bool *is_backward)
{
    struct kt_forward_place place = { 0 };
    *is_backward = find_start(stack, &place);
    place.stack =
        kt_python_stacks_read(place.stack, place.stack.frame ? stack->backward_frame : NULL,
                              calls_no_python(stack) ? &stack->memo : NULL);
    if (stack->modules.count > stack->backward_modules)
        place.module = kt_scope_stack_module(stack);
    return place;
}

static struct node *slot_of(uint64_t thread, uint64_t number)
{
    return &nodes[(number + thread * (NODE_LIMIT / 8 + 4099)) % NODE_LIMIT];
}

static bool holds(const struct node *node, uint64_t thread, uint64_t number)
{
    return node->number == number && node->thread == (uint32_t)thread + 1;
}

/* An operator ends after those that it called, which have mostly made and noted its nodes. */
static bool lacks_any(uint64_t thread, uint64_t first, uint64_t end)
{
    kt_link_lock();
    if (!nodes)
        nodes = calloc(NODE_LIMIT, sizeof(*nodes));
    while (nodes && first < end && holds(slot_of(thread, first), thread, first))
        first++;
    bool lacks = nodes && first < end;
    kt_link_unlock();
    return lacks;
}

void kt_backward_note_nodes(struct kt_scope_stack *stack, uint64_t thread, uint64_t first,
                            uint64_t end)
{
    bool is_backward;
    if (!lacks_any(thread, first, end))
        return;
    struct kt_forward_place place = kt_backward_find_place(stack, &is_backward);
    kt_link_lock();
    for (uint64_t number = first; number < end; number++)
        if (!holds(slot_of(thread, number), thread, number))
            *slot_of(thread, number) = (struct node){ number, (uint32_t)thread + 1, place };
    __builtin_prefetch(slot_of(thread, end + NODES_AHEAD), 1);
    kt_link_unlock();
}

void kt_backward_run_node(struct kt_scope_stack *stack, uint64_t thread, uint64_t node)
{
    kt_link_lock();
    /* A pass from a leaf begins with work that belongs to no node. */
    if (stack->latest_pass != passes_begun)
        stack->latest_node = (struct kt_forward_place){ 0 };
    stack->latest_pass = passes_begun;
    if (node != UINT64_MAX) {
        const struct node *known = nodes ? slot_of(thread, node) : NULL;
        if (known)
            __builtin_prefetch(slot_of(thread, node - NODES_AHEAD));
        stack->latest_node =
            known && holds(known, thread, node) ? known->place : (struct kt_forward_place){ 0 };
    }
    kt_link_unlock();
    if (stack->operators.count)
        stack->operators.items[stack->operators.count - 1].forward = stack->latest_node;
}
