/* Keeps each thread's stack of modules and operators, as adapter_api.h describes the calls. A
 * forked child still makes them, and they then do nothing. */
#ifndef KT_OPERATORS_H
#define KT_OPERATORS_H

#include "tracer/context/adapter_api.h"

bool kt_operators_enter_module(uint32_t number);
void kt_operators_exit_module(void);
void kt_operators_enter_backward(void);
void kt_operators_exit_backward(void);
void kt_operators_enter(const void *token, const char *name, unsigned flags, uint64_t next_node,
                        const struct kt_adapter_tensor *arguments, size_t count);
bool kt_operators_exit(const void *token, uint64_t thread, uint64_t next_node,
                       const struct kt_adapter_tensor *results, size_t count);
void kt_operators_run_node(uint64_t thread, uint64_t node);

/* Returns whether the calling thread is inside a module. */
bool kt_operators_are_in_module(void);

#endif
