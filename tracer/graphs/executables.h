/* The application's executable graphs, found by their handles. A lock guards only the table and not
 * the graphs in it, because CUDA forbids changing a graph while another thread uses it. */
#ifndef KT_EXECUTABLES_H
#define KT_EXECUTABLES_H

#include "common/util/map.h"
#include "tracer/graphs/relay.h"

struct kt_executable {
    CUgraphExec handle;
    struct kt_graph *graph;
    struct kt_map by_origin; /* from the handle of a source graph's node to its copy */
    bool for_device;         /* kernels may launch it, or ask which graph they are in */
    bool frees_on_launch;    /* a launch frees what the last one left allocated */
    bool stale;              /* a change to it could not be followed */
    /* The launches of one executable graph run one after another, whatever their streams. This
     * event keeps that order around a launch that is made node by node. */
    CUevent last_launch;
    const struct kt_context *context; /* the one that the event belongs to */
    bool last_was_stepped;
    uint32_t last_stream; /* the id of that of its latest launch in a recording, or 0 */

    /* These are only for graphs/driver_turn.h. Nodes can be disabled only while their source graph
     * exists, so if the application destroys that, it is kept until the executable is freed. */
    CUgraph source;
    bool owns_source;
    struct kt_relay *relay; /* NULL if there can be no head */
};

/* Copies the graph from which `handle` was just instantiated. The caller owns *out. */
int kt_executable_new(CUgraphExec handle, CUgraph source, CUcontext context,
                      struct kt_executable **out, struct kt_error *err);
void kt_executable_free(struct kt_executable *executable); /* NULL is accepted */
void kt_executable_keep_source(struct kt_executable *executable, CUgraph source);

/* Returns NULL for a graph that could not be copied. */
struct kt_executable *kt_executables_find(CUgraphExec handle);
/* Returns the executable that has this `source`, or NULL. */
struct kt_executable *kt_executables_find_source(CUgraph source);
/* Stores an executable under a handle, or removes the handle if it is NULL. The caller owns the
 * result, which is what the handle had before or, if memory runs out, `executable` itself. */
struct kt_executable *kt_executables_replace(CUgraphExec handle, struct kt_executable *executable);

#endif
