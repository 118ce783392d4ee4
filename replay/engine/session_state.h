/* The inside of a session, for the files that implement session.h, and for replay/recording/. */
#ifndef KT_SESSION_STATE_H
#define KT_SESSION_STATE_H

#include <stdatomic.h>

#include "replay/engine/arena.h"
#include "replay/engine/session_hooks.h"
#include "replay/engine/textures.h"

/* Pinned host memory. The GPU copies one slab while the host works on the other. */
struct kt_slab {
    unsigned char *bytes;
    CUevent copied;
};

/* The arguments of one launch, as the driver takes them. The second half of `bytes` stays zero. */
struct kt_argument_table {
    void *entries[KT_ARGUMENT_LIMIT];
    size_t used;
    unsigned char bytes[2 * KT_ARGUMENT_LIMIT];
};

struct kt_kept_module {
    const void *cubin;
    CUmodule module;
};

/* The values that other code than the recorded gives to variables which the application had not
 * set. They are saved before that code first runs, since linked code cannot be loaded afresh. */
struct kt_initial_values {
    const void *function;  /* the linked kernel that they belong to, or NULL */
    unsigned char **bytes; /* for each region, or NULL */
    bool saved;
};

/* What lasts from mounting a case until unmounting it. */
struct kt_mounted_case {
    const struct kt_replay *replay;
    struct kt_placement placement;
    struct kt_initial_values initial;
    uint64_t *verbatim_addresses; /* room for kt_match_query */

    /* The loaded code. */
    struct kt_code code;
    CUfunction linked;     /* from its find_function(), or NULL */
    CUfunction *functions; /* for each operation */
    CUmodule *modules;     /* a recording's, which stay loaded until it is unmounted */
    bool has_other_parameters;
    bool module_is_fresh; /* nothing has run in it, so its variables have their initial values */
    uint64_t patches;     /* since the last restore began */
};

struct kt_session {
    struct kt_session_hooks hooks;
    CUdevice device;
    uint32_t capability;
    struct kt_arena arena;
    bool has_addresses, bounds_tensors;

    CUstream stream;
    CUevent finished;
    CUresult error; /* of the run that faulted or hung */
    struct kt_argument_table *arguments;
    struct kt_slab slabs[2];
    size_t slab_size, next_slab;

    CUgraphExec conditional_graph; /* the last one that conditions.h has launched */
    bool has_limits;
    bool heap_is_used; /* so that the next run needs a new context */
    struct kt_texture_set textures;
    bool textures_are_tied; /* to a variable or to moved memory of the case that made them */
    KT_ARRAY(struct kt_kept_module) kept_modules; /* recorded cubins, which stay loaded */
    bool has_patched_modules; /* some of those were, and so may no longer run as fast */
    CUmodule fresh_module;    /* the last one that is not kept */
    CUfunction collector;     /* of replay/access/tracker.h, once this context has its patches */
    struct {
        CUevent start, end;
        atomic_bool queued;
        CUdeviceptr filler; /* writing it pushes the kernel's data out of L2 */
        size_t filler_size;
    } timer;

    struct kt_mounted_case mounted;
};

static inline bool kt_mounted_runs_other_code(const struct kt_mounted_case *mounted)
{
    return mounted->code.image != mounted->replay->cubin;
}

#endif
