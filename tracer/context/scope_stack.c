#include "tracer/context/scope_stack.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/core/thread.h"

static __thread struct kt_scope_stack stack;
static pthread_key_t key;

/* A thread ends outside all operators, so no launch's tensors are left unsettled. */
static void clear(void *unused)
{
    (void)unused;
    free(stack.modules.items);
    free(stack.operators.items);
    free(stack.tensors.items);
    free(stack.unsettled.items);
    stack = (struct kt_scope_stack){ .is_registered = true, .is_broken = true };
}

static void make_key(void)
{
    pthread_key_create(&key, clear);
}

KT_RARE static void register_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack.is_registered = true;
    pthread_once(&once, make_key);
    pthread_setspecific(key, &stack);
}

/* Each use of a thread-local variable calls the dynamic loader, as core/thread.h explains. */
__attribute__((const, noinline)) static struct kt_scope_stack *own_stack(void)
{
    return &stack;
}

struct kt_scope_stack *kt_scope_stack(void)
{
    struct kt_scope_stack *own = own_stack();
    if (!own->is_registered)
        register_stack();
    return own->is_broken ? NULL : own;
}
