/* Describes hooks on the driver calls that CUPTI reports. Each module that follows some calls
 * exports a table of hooks, init.c lists the tables, and trace/dispatch.c runs them. A call can
 * have only one hook.
 *
 * A hook runs on the application's thread, at the entry to its call and at the exit. It may call
 * the driver, because a nested call reaches only the `nested` handler of a hook. */
#ifndef KT_HOOKS_H
#define KT_HOOKS_H

#include "common/cuda/cupti_loader.h"
#include "common/cuda/driver.h"
#include "common/format/schema.h"

/* CUPTI's ids of calls lie below this. CUDA 13.5 has reached 876. */
#define KT_CALL_LIMIT 2048

struct kt_api_call;

enum kt_hook_flag {
    /* Stream 0 means the calling thread's own default stream. */
    KT_HOOK_PER_THREAD = 1,
    /* The call could disturb a capture, so it waits at the gate while one is taken. */
    KT_HOOK_GATED = 2,
    /* Only captures need the hook, so it is enabled only in a prepared process. */
    KT_HOOK_FOR_CAPTURES = 4,
    /* The call blocks its thread, so its row gets a stack. */
    KT_HOOK_BLOCKS = 8,
    /* The call may block its thread, so its row gets a stack if it turns out to be slow. */
    KT_HOOK_MAY_BLOCK = 16,
    /* The call is the right way to wait in C, and is too frequent to unwind. Frameworks make it
     * unasked, so its row gets a Python stack alone. */
    KT_HOOK_WAITS = 32,
};

/* Locates a parameter in CUPTI's parameter struct for a call. A size of 0 means that the call has
 * no such parameter. */
struct kt_call_param {
    uint8_t offset, size;
};
#define KT_PARAM(type, member)                                                                     \
    {                                                                                              \
        offsetof(type, member), sizeof(__typeof__(((type *)0)->member))                            \
    }

struct kt_hook {
    uint32_t id;
    const char *name;
    unsigned flags;
    void (*enter)(struct kt_api_call *call);
    void (*exit)(struct kt_api_call *call);
    /* Runs at the exit too, but only if `enter` has left a state. */
    void (*finish)(struct kt_api_call *call);
    /* Runs at the entry of this call when ktrace itself makes it. */
    void (*nested)(const void *parameters);
    struct kt_call_param stream;
    /* Tells a handler that serves several calls where this one has its parameters. It points to a
     * struct that the handler's own file defines. */
    const void *details;
};

/* Sets a hook's `details` to a constant of the given struct type. */
#define KT_DETAILS(type, ...) .details = (&(const struct type){ __VA_ARGS__ })

/* These macros paste the function's name at once, because cuda.h would rename many functions if the
 * name passed through another macro. */
#define KT_HOOK(function, ...)                                                                     \
    {                                                                                              \
        .id = CUPTI_DRIVER_TRACE_CBID_##function, .name = #function, __VA_ARGS__                   \
    }
/* Makes the hooks of a call and of its variant for the per-thread default stream, whose parameters
 * have the same layout. */
#define KT_HOOKS(function, suffix, hook_flags, ...)                                                \
    KT_HOOK_PAIR(CUPTI_DRIVER_TRACE_CBID_##function, CUPTI_DRIVER_TRACE_CBID_##function##suffix,   \
                 #function, #suffix, hook_flags, __VA_ARGS__)
#define KT_HOOK_PAIR(plain_id, per_thread_id, text, suffix, hook_flags, ...)                       \
    { .id = (plain_id), .name = (text), .flags = (hook_flags), __VA_ARGS__ },                      \
    {                                                                                              \
        .id = (per_thread_id), .name = text suffix, .flags = (hook_flags) | KT_HOOK_PER_THREAD,    \
        __VA_ARGS__                                                                                \
    }

struct kt_hook_table {
    const struct kt_hook *hooks;
    size_t count;
};
#define KT_HOOK_TABLE(name, hooks) const struct kt_hook_table name = { hooks, KT_COUNT(hooks) }

/* One driver call of the application, from its entry to its exit. */
struct kt_api_call {
    const struct kt_hook *hook;
    const void *parameters;
    CUcontext context;
    CUresult result; /* valid at the exit */
    struct kt_call row;
    uint32_t stack;
    bool adds_node;     /* it is a launch on a stream that is capturing a graph */
    bool awaits_return; /* rows were sent at the entry, so a return record must follow */
    bool in_gate;
    void *state; /* what the hook's entry handler leaves for its exit handler */
};

/* Returns a parameter of any width, or 0 when the call has no such parameter. */
uint64_t kt_call_number(const struct kt_api_call *call, struct kt_call_param param);
void *kt_call_pointer(const struct kt_api_call *call, struct kt_call_param param);
/* Returns the 64-bit value that an output parameter points to, or 0 if the call failed. Call it at
 * the exit. */
uint64_t kt_call_output(const struct kt_api_call *call, struct kt_call_param param);
/* Replaces stream 0 with the default stream that it means in this call, so that ktrace can give it
 * to the plain driver functions on this thread. */
CUstream kt_call_stream(const struct kt_api_call *call, CUstream stream);
/* Does the same for the hook's own stream parameter. */
CUstream kt_call_own_stream(const struct kt_api_call *call);

#endif
