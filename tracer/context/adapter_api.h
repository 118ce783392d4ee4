/* What a framework's adapter can tell the tracer. The adapters are in tracer/adapters, and get this
 * table from adapters.c. tracer/adapters/tracer.py mirrors this file, and the operators' adapter
 * includes it, so it needs nothing else of ktrace's.
 *
 * Each enter_ function is followed by its exit_ function on the same thread. No function calls
 * Python or waits for it. */
#ifndef KT_ADAPTER_API_H
#define KT_ADAPTER_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_ADAPTER_RANK_LIMIT 8

/* These have the values of enum kt_role. */
enum kt_adapter_role { KT_ADAPTER_UNKNOWN, KT_ADAPTER_IN, KT_ADAPTER_OUT, KT_ADAPTER_INOUT };

/* The members mean what those of struct kt_tensor_row do. */
struct kt_adapter_tensor {
    uint64_t address, storage, storage_size;
    /* Tells storages apart, even if one gets the memory of another. It may be 0. */
    uint64_t identity;
    uint64_t shape[KT_ADAPTER_RANK_LIMIT], strides[KT_ADAPTER_RANK_LIMIT];
    uint32_t rank, element_size, role;
    char dtype[20], name[64];
};

enum kt_operator_flag {
    /* Its results will be given to exit_operator(). */
    KT_OPERATOR_RETURNS = 1,
    /* It is the framework's own. Operators of that kind that it calls are only its parts, so a
     * launch's tensors are named as the outermost knows them. */
    KT_OPERATOR_BUILT_IN = 2,
    /* It has tensors that could not be described. */
    KT_OPERATOR_INCOMPLETE = 4,
    /* It is a node of a backward pass. */
    KT_OPERATOR_BACKWARD = 8,
    /* It is a function that the framework times, and no operator. Directly inside an operator it is
     * only how that is implemented, and is left out. */
    KT_OPERATOR_FUNCTION = 16,
};

/* All but the last have the values of enum kt_lifetime_kind. */
enum kt_block_change {
    KT_BLOCK_MADE = 2,
    KT_BLOCK_FREED,
    KT_BLOCK_MADE_FOR_GRAPH,
    KT_BLOCK_MADE_EARLIER = 16, /* before the adapter was there */
};

struct kt_adapter_frame {
    const char *file, *function;
    uint32_t line;
};

/* What a line of generated Python launches a kernel for. */
struct kt_adapter_source {
    const struct kt_adapter_frame *frames; /* the outermost first */
    size_t frame_count;
    const char *lines;  /* "FILE:LINE" for all that the kernel was made from, separated by tabs */
    const char *module; /* NULL if it is not known */
    bool is_relative;   /* the module's path starts at the module that is running */
};

struct kt_adapter_api {
    bool wants_tensors, wants_blocks, wants_lifetimes, wants_triton_sources;
    /* Views, and the operators that a backward pass calls, are not worth their cost. */
    bool wants_few_operators;
    /* The program may never open the block that it is prepared for, so only the adapters that must
     * be there before anything is compiled may attach. */
    bool is_waiting;

    /* Prints a note, once. */
    void (*note)(const char *text);
    /* Prints a line that is of no use after the run, and so is not stored. */
    void (*log)(const char *text);
    /* Starts a program that the application cannot notice. Returns 0 or an errno value. */
    int (*spawn)(char *const arguments[]);
    /* Has the adapters started again soon, because a framework was still being imported. */
    void (*try_again)(void);
    /* Says that from now on a launch outside any backward pass is in a forward pass. */
    void (*follow_passes)(void);

    /* Returns the number of a module's path, or 0 if there is no room for it. */
    uint32_t (*number_module)(const char *path);
    /* 0 stands for the module around it. Returns whether there is none around it. */
    bool (*enter_module)(uint32_t number);
    void (*exit_module)(void);
    /* Begins a step. With `restart`, the steps so far were those of a smaller model. */
    void (*call_model)(bool restart);
    /* These are called from the Python function that runs a backward pass. */
    void (*enter_backward)(void);
    void (*exit_backward)(void);

    /* The name, which may be NULL, and the token stay valid until the exit. `next_node` is the
     * number that the thread's next autograd node would get. For an operator that makes none,
     * it may be UINT64_MAX here, or 0 at the exit. */
    void (*enter_operator)(const void *token, const char *name, unsigned flags, uint64_t next_node,
                           const struct kt_adapter_tensor *arguments, size_t count);
    /* `thread` is the framework's number for this thread. Returns whether the thread is still in
     * an operator. */
    bool (*exit_operator)(const void *token, uint64_t thread, uint64_t next_node,
                          const struct kt_adapter_tensor *results, size_t count);
    /* Says which autograd node the innermost operator runs. With a `node` of UINT64_MAX, it
     * finishes the work of the node before it. */
    void (*run_node)(uint64_t thread, uint64_t node);
    /* The first function tells whether a storage that an open operator has seen still exists. The
     * second tells whether an address is in a large storage that any operator has seen. */
    void (*set_storage_queries)(bool (*is_alive)(uint64_t identity),
                                bool (*is_in_known_storage)(uint64_t address));

    /* A `source` of NULL takes back what was said of that line. */
    void (*set_source)(const char *file, uint32_t line, const struct kt_adapter_source *source);

    /* `list` is called on a thread of its own, and gives each block to add_block(). */
    void (*set_block_lister)(void (*list)(void *request));
    void (*add_block)(void *request, uint64_t address, uint64_t size, bool is_free);
    /* With `wants_lifetimes`, it is told of each block. The size is the one that was asked for. */
    void (*change_block)(uint64_t address, uint64_t size, unsigned change);

    /* The text is that of common/format/triton_source.h, for a cubin that is yet to be loaded. */
    void (*add_triton_source)(const void *cubin, size_t size, const char *text);
};

#endif
