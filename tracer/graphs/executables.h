/* The application's executable graphs, kept up to date through every call that changes one. */
#ifndef KT_EXECUTABLES_H
#define KT_EXECUTABLES_H

#include "common/util/map.h"
#include "tracer/graphs/graph_copy.h"

struct kt_executable {
    struct kt_graph *graph;
    struct kt_map by_origin;
    bool for_device; /* kernels may launch it, or ask which graph they are in */
    bool stale;      /* a change to it could not be followed */
    /* Its launches run one after another, whatever their streams; also those made node by node. */
    CUevent last_launch;
    const struct kt_context *context; /* the event's */
    bool last_was_stepped;
};

/* NULL when it could not be copied. */
struct kt_executable *kt_executables_find(CUgraphExec handle);

#endif
