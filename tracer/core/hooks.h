/* Driver calls, as CUPTI reports them. Each file that follows some calls has a table of hooks.
 *
 * Hooks run on the application's thread, at the entry to and the exit from its call, and may call
 * the driver: nested calls reach no hook. Resource callbacks may not call the driver. */
#ifndef KT_HOOKS_H
#define KT_HOOKS_H

#include "common/cuda/cupti_loader.h"
#include "common/cuda/driver.h"
#include "common/format/schema.h"

struct kt_api_call;

enum kt_hook_flag {
    KT_HOOK_PER_THREAD = 1,   /* stream 0 means the calling thread's own stream */
    KT_HOOK_GATED = 2,        /* could disturb a capture, so it waits while one is taken */
    KT_HOOK_FOR_CAPTURES = 4, /* needed only for captures */
    KT_HOOK_BLOCKS = 8,       /* holds up its thread, so its row gets a stack */
    KT_HOOK_MAY_BLOCK = 16,   /* the same, but only if it turns out to be slow */
};

/* Where a parameter is in a call's parameter struct; a size of 0 means that it has none. */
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
    void (*nested)(const void *parameters); /* at the entry of such a call by ktrace itself */
    /* For handlers that serve many calls. */
    struct kt_call_param stream, object, source, count, height, value;
    uint8_t unit, kind, memory, source_memory;
};

/* Names are pasted at once, because cuda.h would rename many of them by macro. */
#define KT_HOOK(function, ...)                                                                     \
    {                                                                                              \
        .id = CUPTI_DRIVER_TRACE_CBID_##function, .name = #function, __VA_ARGS__                   \
    }
/* A call and its twin for the per-thread default stream, whose parameters are laid out alike. */
#define KT_HOOKS(function, suffix, hook_flags, ...)                                                \
    { .id = CUPTI_DRIVER_TRACE_CBID_##function,                                                    \
      .name = #function,                                                                           \
      .flags = (hook_flags),                                                                       \
      __VA_ARGS__ },                                                                               \
    {                                                                                              \
        .id = CUPTI_DRIVER_TRACE_CBID_##function##suffix, .name = #function #suffix,               \
        .flags = (hook_flags) | KT_HOOK_PER_THREAD, __VA_ARGS__                                    \
    }

struct kt_hook_table {
    const struct kt_hook *hooks;
    size_t count;
};
#define KT_HOOK_TABLE(name, hooks) const struct kt_hook_table name = { hooks, KT_COUNT(hooks) }

extern const struct kt_hook_table kt_launch_hooks, kt_memory_hooks, kt_transfer_hooks,
    kt_stream_hooks, kt_context_hooks, kt_module_hooks, kt_texture_hooks, kt_executable_hooks,
    kt_graph_launch_hooks, kt_cache_hooks;

/* One call, from its entry to its exit. */
struct kt_api_call {
    const struct kt_hook *hook;
    const void *parameters;
    CUcontext context;
    CUresult result; /* at the exit */
    struct kt_call row;
    uint32_t stack;
    bool awaits_return; /* rows were sent at the entry */
    bool in_gate;
    void *state; /* the hook's own */
};

int kt_hooks_install(struct kt_error *err);
/* Whether this thread is between the entry and the exit of a call that has a hook. */
bool kt_hooks_inside_call(void);

/* A parameter of any width, or 0 when the call has none. */
uint64_t kt_call_number(const struct kt_api_call *call, struct kt_call_param param);
void *kt_call_pointer(const struct kt_api_call *call, struct kt_call_param param);
/* What an out-parameter points to, at the exit of a call that succeeded. */
uint64_t kt_call_output(const struct kt_api_call *call, struct kt_call_param param);
/* The stream as the plain driver functions must be given it, on this thread. */
CUstream kt_call_stream(const struct kt_api_call *call, CUstream stream);
/* The same for the hook's stream parameter. */
CUstream kt_call_own_stream(const struct kt_api_call *call);

/* Fills in call->row for work on `stream`. Returns false when the stream is recording a graph, so
 * that the call does no work now. */
bool kt_call_begin_work(struct kt_api_call *call, CUstream stream);
/* The same for a call that has no stream. */
void kt_call_begin_row(struct kt_api_call *call);
/* Under the link's lock, before the call's first row. */
void kt_call_announce(struct kt_api_call *call);
/* Under the link's lock: completes a row from call->row, and sends it. */
void kt_call_put_event(struct kt_api_call *call, struct kt_event_row *event);
void kt_call_send_event(struct kt_api_call *call, struct kt_event_row *event);
/* Tells the recorder that the call has returned. Done by itself after the exit hook. */
void kt_call_send_return(struct kt_api_call *call);

#endif
