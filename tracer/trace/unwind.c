#include "tracer/trace/unwind.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unwind.h>

#include "common/util/base.h"

/* A stack, with the place in memory of each of its return addresses. It is on the thread again when
 * the innermost frame is at the same place, and every place holds the same address. */
struct known_stack {
    const void *innermost, *end;
    size_t depth;
    struct {
        void *const *place;
        void *address;
    } frames[KT_STACK_DEPTH];
};

struct walk {
    struct known_stack *stack;
    bool has_left_own_frame;
};

/* These come from the library that backtrace() loads, which also knows the frames of a JIT. */
static __typeof__(_Unwind_Backtrace) *walk_frames;
static __typeof__(_Unwind_GetIP) *address_of;
static __typeof__(_Unwind_GetCFA) *frame_of;

/* Most programs block in a few places, so the oldest of these simply makes room. */
static struct known_stack known[32];
static size_t learned;

static _Thread_local struct {
    bool is_known;
    char *start;
    size_t size;
} own_stack;

bool kt_unwind_start(void)
{
    void *address, *library = backtrace(&address, 1) > 0 ? dlopen("libgcc_s.so.1", RTLD_NOW) : NULL;
    if (!library)
        return false;
    walk_frames = dlsym(library, "_Unwind_Backtrace");
    address_of = dlsym(library, "_Unwind_GetIP");
    frame_of = dlsym(library, "_Unwind_GetCFA");
    return walk_frames && address_of && frame_of;
}

bool kt_unwind_is_on_own_stack(void)
{
    pthread_attr_t attributes;
    if (!own_stack.is_known && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, (void **)&own_stack.start, &own_stack.size);
        pthread_attr_destroy(&attributes);
    }
    own_stack.is_known = true;
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own_stack.start < own_stack.size;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *opaque)
{
    struct walk *walk = opaque;
    struct known_stack *stack = walk->stack;
    void *address = (void *)address_of(context);
    if (!address || stack->depth == KT_STACK_DEPTH)
        return _URC_END_OF_STACK;
    if (walk->has_left_own_frame) {
        /* This is where x86-64's call instruction puts it. No other place is ever recognised. */
        stack->frames[stack->depth].place = (void *const *)frame_of(context) - 1;
        stack->frames[stack->depth++].address = address;
    }
    walk->has_left_own_frame = true;
    return _URC_NO_REASON;
}

/* The places may now lie among other functions' variables. */
__attribute__((no_sanitize_address)) static bool is_current(const struct known_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        void *const *place = stack->frames[i].place;
        if ((uintptr_t)place < (uintptr_t)stack->innermost ||
            (uintptr_t)place >= (uintptr_t)stack->end || *place != stack->frames[i].address)
            return false;
    }
    return true;
}

__attribute__((noinline)) size_t kt_unwind(void *addresses[KT_STACK_DEPTH])
{
    if (!kt_unwind_is_on_own_stack())
        return 0;
    const void *innermost = __builtin_frame_address(0), *end = own_stack.start + own_stack.size;
    struct known_stack *stack = known, *last = known + kt_min(learned, KT_COUNT(known));
    while (stack < last &&
           !(stack->innermost == innermost && stack->end == end && is_current(stack)))
        stack++;
    if (stack == last) {
        stack = &known[learned++ % KT_COUNT(known)];
        stack->innermost = innermost;
        stack->end = end;
        stack->depth = 0;
        walk_frames(add_frame, &(struct walk){ .stack = stack });
    }
    for (size_t i = 0; i < stack->depth; i++)
        addresses[i] = stack->frames[i].address;
    return stack->depth;
}
