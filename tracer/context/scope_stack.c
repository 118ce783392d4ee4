#include "tracer/context/scope_stack.h"

#include <pthread.h>
#include <stdlib.h>

static __thread struct kt_scope_stack stack;
static __thread bool is_registered;
static pthread_key_t key;

/* A thread ends outside all operators, so no launch's tensors are left unsettled. */
static void clear(void *unused)
{
    (void)unused;
    free(stack.modules.items);
    free(stack.operators.items);
    free(stack.tensors.items);
    free(stack.unsettled.items);
    stack = (struct kt_scope_stack){ .is_broken = true };
}

static void make_key(void)
{
    pthread_key_create(&key, clear);
}

struct kt_scope_stack *kt_scope_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_registered) {
        is_registered = true;
        pthread_once(&once, make_key);
        pthread_setspecific(key, &stack);
    }
    return stack.is_broken ? NULL : &stack;
}
