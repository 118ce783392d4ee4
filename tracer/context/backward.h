/* Attributes the launches of a backward pass to the forward pass.
 *
 * An operator that makes autograd nodes leaves its place under their numbers, and the node finds it
 * there when it runs. Where that fails, or operators are not followed, a launch gets the place that
 * called for the backward pass. The caller holds no lock. */
#ifndef KT_BACKWARD_H
#define KT_BACKWARD_H

#include "tracer/context/scope_stack.h"

void kt_backward_enter(struct kt_scope_stack *stack);
void kt_backward_exit(struct kt_scope_stack *stack);

/* Returns where the thread is now. In a backward pass, its own frames follow those of the forward
 * place, and the function sets *is_backward. */
struct kt_forward_place kt_backward_find_place(struct kt_scope_stack *stack, bool *is_backward);

/* Notes the thread's place for its nodes from `first` up to `end`, unless they have one. */
void kt_backward_note_nodes(struct kt_scope_stack *stack, uint64_t thread, uint64_t first,
                            uint64_t end);
void kt_backward_run_node(struct kt_scope_stack *stack, uint64_t thread, uint64_t node);

#endif
